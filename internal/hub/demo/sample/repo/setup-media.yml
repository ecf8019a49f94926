- name: Set up the media servers
  hosts: media
  gather_facts: false
  environment: {TMPDIR: "{{ servers_dir }}"} # so that an interrupted run leaves nothing elsewhere
  tasks:
    - name: Write jellyfin.env
      ansible.builtin.template:
        src: jellyfin.env.j2
        dest: "{{ root }}/jellyfin.env"
      notify: Restart jellyfin

    # Check mode cannot simulate a shell command, so the plan warns of it.
    - name: Reindex the library
      ansible.builtin.shell:
        cmd: date > library.index
        chdir: "{{ root }}"

  handlers:
    # A file stands in for the service.
    - name: Restart jellyfin
      ansible.builtin.copy:
        dest: "{{ root }}/jellyfin.status"
        content: "running with a cache of {{ cache_gb }} GB\n"
