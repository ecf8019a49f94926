# Each server is a folder on this machine. The demo writes servers_dir into all.yml.
root: "{{ servers_dir }}/{{ inventory_hostname }}"
ansible_connection: local
ansible_python_interpreter: "{{ ansible_playbook_python }}"
ansible_remote_tmp: "{{ servers_dir }}/.ansible"

cache_gb: 60
jellyfin_api_key: demo-4f7c1d9e8b2a6053
