# Everything that a check cannot show, or really does.
- name: Blind spots
  hosts: one
  gather_facts: false
  tasks:
    - name: Shell
      shell: echo ran >> {{ root }}/shell.log; echo go
      register: answer
      changed_when: true
      notify: Unseen handler
    - name: Command loop
      command: touch "{{ root }}/{{ item }}"
      loop: [a b, skipped]
      when: item != 'skipped'
    - name: Raw
      raw: "true"
    - name: Script
      script: script.sh {{ inventory_hostname }}
    - name: Request
      uri: {url: "{{ service }}", use_proxy: false}
    - name: Creates
      shell: touch {{ root }}/created
      args: {creates: "{{ root }}/created"}
    - name: Plain condition
      command: "false"
      when: inventory_hostname == 'answer'
    - name: Empty loop
      command: "false"
      loop: []
    - name: Only for real
      copy: {dest: "{{ root }}/real.txt", content: "real\n"}
      when: not ansible_check_mode
    - name: Pass the answer on
      set_fact: {said: "{{ answer.stdout }}"}
    - name: Flips
      copy: {dest: "{{ root }}/flipped.txt", content: "flipped\n"}
      when: said == 'go'
    - name: Writes the answer
      copy: {dest: "{{ root }}/answer.txt", content: "answer={{ answer.stdout }}\n"}
      notify: Seen handler
    - name: Skipped include
      include_tasks: tasks/included.yml
      when: not ansible_check_mode
    - name: Hidden skip
      command: "true"
      no_log: true
    - name: Fails only in a check
      lineinfile: {path: "{{ root }}/real.txt", line: more}
      ignore_errors: "{{ ansible_check_mode }}"
    - check_mode: "{{ 1 == 2 }}"
      block:
        - name: Looks harmless
          shell: echo {{ item }} >> {{ root }}/really.log
          loop: [ran]
          changed_when: false
    - name: Hidden and real
      command: "true"
      check_mode: false
      no_log: true
    - name: Lookup
      debug: {msg: "{{ lookup('pipe', 'touch ' ~ root ~ '/piped') }}"}
    - name: Password
      set_fact: {made: "{{ lookup('ansible.builtin.password', root ~ '/made') }}"}
    - name: Never real
      copy: {dest: "{{ root }}/never.txt", content: "never\n"}
      check_mode: true
    - name: Elsewhere
      copy: {dest: "{{ root }}/elsewhere.txt", content: "elsewhere\n"}
      delegate_to: "{{ 'two' }}"
    - name: Prompt
      pause: {prompt: Continue?}
    - meta: flush_handlers
    - name: Stop early
      meta: end_host
      when: ansible_check_mode
    - name: After the end
      copy: {dest: "{{ root }}/after.txt", content: "after\n"}
  handlers:
    - name: Seen handler
      copy: {dest: "{{ root }}/seen.txt", content: "seen\n"}
    - name: Unseen handler
      copy: {dest: "{{ root }}/unseen.txt", content: "unseen\n"}
