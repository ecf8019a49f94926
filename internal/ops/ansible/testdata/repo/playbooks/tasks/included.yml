- name: Included
  copy: {dest: "{{ root }}/included.txt", content: "included\n"}
