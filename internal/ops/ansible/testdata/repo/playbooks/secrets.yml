# Every place where a vault value shows in Ansible's results.
- name: Secrets
  hosts: one
  gather_facts: false
  tasks:
    - name: Template
      template: {src: app.conf.j2, dest: "{{ root }}/app.conf"}
    - name: Encrypted source
      copy: {src: license.txt, dest: "{{ root }}/license.txt"}
    - name: Command
      shell: echo {{ vault_greeting | quote }}
    - name: Greet {{ inline_word }}
      copy: {dest: "{{ root }}/greeted.txt", content: "hello\n"}
      no_log: true
    - name: Loop
      file: {path: "{{ root }}/{{ item.login }}", state: touch}
      loop: "{{ vault_db.users }}"
      loop_control: {label: someone}
    - name: Failure
      fail: {msg: "no luck with {{ inline_word }}"}
      ignore_errors: true
