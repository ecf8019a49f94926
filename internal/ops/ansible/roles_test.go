package ansible_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"hubd/internal/ops/ansible/ansibletest"
)

// The files are saved with Windows line endings.
var roleFiles = map[string]string{
	"ansible.cfg": "[defaults]\nroles_path = roles\n",
	"group_vars/web.yml": `dry_run: "{{ ansible_check_mode }}"
stamp: "{{ lookup('pipe', 'echo same') }}"
`,
	"site.yml": `- hosts: one
  gather_facts: false
  vars_files: [["{{ ansible_os_family | default('none') }}.yml", group_vars/web.yml]]
  pre_tasks:
    - {name: Sort the hosts, group_by: {key: sorted}, tags: always}
  roles:
    - {role: app, tags: [app]}
    - {role: unused, when: false}
`,
	"roles/unused/tasks/main.yml": "- {name: Unused, command: 'false'}\n",
	"roles/app/defaults/main.yml": "release: '{{ version.stdout }}'\nshown: 'v{{ release }}'\n",
	"roles/app/handlers/main.yml": "- {name: Reload, listen: app changed, command: 'true'}\n",
	"roles/app/templates/app.j2":  "version = {{ shown }}\n",
	"roles/app/templates/sets.j2": "{{ 'a b c d e f g h'.split() | union('i j k l'.split()) | join(' ') }}\n",
	"roles/app/tasks/main.yml": `- {name: Version, command: echo 2, register: version}
- {name: From a template, template: {src: "{{ item }}p.j2", dest: "{{ root }}/app"}, loop: [ap], notify: app changed}
- {name: From a set, template: {src: sets.j2, dest: "{{ root }}/sets"}}
- {name: Through a variable, command: "true", when: not dry_run}
- {name: Through hostvars, command: "true", when: "hostvars['one']['version'].stdout == '2'"}
- {name: Lookup in a variable, debug: {msg: "{{ stamp }}"}}
- {name: Once, command: echo made, args: {creates: "{{ root }}/never"}, register: once}
- {name: After once, command: "true", when: once.stdout == 'made'}
- include_tasks: files.yml
`,
	"roles/app/tasks/files.yml": `- {name: Quiet change, copy: {dest: "{{ root }}/quiet", content: "new\n"}, changed_when: false}
- {name: Quiet and the same, copy: {dest: "{{ root }}/same", content: "same\n"}, changed_when: false}
- {name: Quiet without a diff, copy: {dest: "{{ root }}/blind", content: "new\n"}, changed_when: false, diff: false}
- {name: Quiet read, stat: {path: "{{ root }}"}, changed_when: false}
- {name: Touch the log, file: {path: "{{ root }}/log", state: touch}}
- {check_mode: true, block: [{name: Group, group: {name: hubd-test-never-made, state: present}}, {name: Trial, copy: {dest: "{{ root }}/trial", content: x}}]}
- {name: Excused, lineinfile: {path: "{{ root }}/app", line: more}, failed_when: false}
- {name: Needs no excuse, lineinfile: {path: "{{ root }}/same", line: same}, failed_when: false}
- {name: Link, file: {src: same, dest: "{{ root }}/link", state: link}}
- name: Settings
  lineinfile: {path: "{{ root }}/settings", regexp: "^{{ item.key }} ", line: "{{ item.key }} = {{ item.value }}"}
  loop: [{key: port, value: 81}, {key: word, value: "{{ inline_word }}"}]
`,
}

func TestAnOrdinaryRole(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, h := sample(t, binDir)
		for name, content := range roleFiles {
			repo.Write(name, strings.ReplaceAll(content, "\n", "\r\n"))
		}
		repo.Commit("First")
		for name, content := range map[string]string{"quiet": "old\n", "same": "same\n", "log": "", "settings": "port = 80\nword = rotated-badger\n"} {
			repo.Put(name, content)
		}
		p, text := h.checking("site.yml").plan()
		equal(t, spots(p, repo.Root), map[string]string{
			"app : Version": "not_simulated: echo 2", "app : Reload": "not_simulated: true", "app : Once": "no_diff: echo made",
			"app : From a template": "may_run", "app : Through a variable": "may_run: true",
			"app : Through hostvars": "may_run: true", "app : After once": "may_run: true",
			"app : Lookup in a variable": "really_ran", "app : Quiet without a diff": "hidden",
			"app : Group": "no_diff: name=hubd-test-never-made state=present", "app : Excused": "not_simulated",
		})
		contains(t, text, "quiet (changed_when keeps Ansible from reporting it)\n@@ -1,1 +1,1 @@\n-old\n+new", "+port = 81\n word = [masked]\n")
		contains(t, text, "link (link to same)", "trial (new file, check_mode: true", "app does not exist")
		lacks(t, text, "Sort the hosts", "Quiet and the same", "rotated-badger")

		// Neither a log that is in use nor the order of a set is drift.
		must(t, os.Chtimes(repo.Root+"/log", time.Now(), time.Unix(1e9, 0)))
		lacks(t, h.applying(p).succeed(), "Sort the hosts")
		contains(t, text, "+"+strings.TrimSpace(repo.Read("sets")))
	})
}
