# Every shape of diff. The test lays out what each task finds under root.
- name: Shapes
  hosts: one
  gather_facts: false
  tasks:
    - name: Changed content
      copy: {dest: "{{ root }}/changed.txt", content: "a\nB\nc\n", mode: "0600"}
    - name: New file
      copy: {dest: "{{ root }}/new.txt", content: "no newline"}
    - name: Replace
      replace: {path: "{{ root }}/replace.txt", regexp: old, replace: new}
    - name: Line
      lineinfile: {path: "{{ root }}/line.txt", line: added}
    - name: Line already there
      lineinfile: {path: "{{ root }}/line.txt", line: first}
    - name: Mode only
      file: {path: "{{ root }}/mode.txt", mode: "0600"}
    - name: New folder
      file: {path: "{{ root }}/folder", state: directory, mode: 0750}
    - name: Remove folder
      file: {path: "{{ root }}/doomed", state: absent}
    - name: Prepared
      prepared:
    - name: Binary
      copy: {dest: "{{ root }}/binary.bin", content: "text\n"}
    - name: Too large
      copy: {dest: "{{ root }}/large.txt", content: "small\n"}
    - name: Longer than a scanner's line
      lineinfile: {path: "{{ root }}/large.txt", line: last}
    - name: Not UTF-8
      copy: {dest: "{{ root }}/latin1.txt", content: "café\n"}
    - name: Diff off
      copy: {dest: "{{ root }}/quiet.txt", content: "quiet\n"}
      diff: false
    - name: Folder copy
      copy: {src: tree/, dest: "{{ root }}/tree"}
    - name: Remote copy
      copy: {src: "{{ root }}/line.txt", dest: "{{ root }}/remote.txt", remote_src: true}
    - name: Loop
      copy: {dest: "{{ root }}/{{ item.name | default(item) }}.txt", content: "item\n"}
      loop: [{name: object}, 7]
    - name: Hidden
      copy: {dest: "{{ root }}/hidden.txt", content: "hidden-content\n"}
      no_log: true
