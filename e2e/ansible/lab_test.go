// Package ansible_test follows plans from check to apply, through the real binaries and real Ansible.
package ansible_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

type args = harness.Args

const (
	play = "- hosts: all\n  gather_facts: false\n  tasks:\n"
	// site counts its runs in the file "runs".
	site = play + `
    - {name: Write the settings, copy: {dest: "{{ root }}/app.env", content: "CACHE_GB=60\n"}}
    - {name: Count, shell: "echo run >> {{ root }}/runs"}
`
	// wait makes the file "begun", and goes on once there is a file "go".
	wait = `shell: "touch {{ root }}/begun; until test -e {{ root }}/go || ! test -d {{ root }}; do sleep 0.1; done"`
	slow = play + `
    - {name: Wait, ` + wait + `}
    - {name: Finish, copy: {src: hosts.ini, dest: "{{ root }}/finished"}}
`
	slowCheck = play + `
    - {name: Wait, ` + wait + `, check_mode: false}
`
)

// lab is a hub with a repository. The agent "patient" is held until its job ends; "hasty" and "other" get tickets.
type lab struct {
	*harness.Hub

	t                     *testing.T
	repo                  *ansibletest.Repo
	binDir                string
	patient, hasty, other *harness.Agent
}

// start takes more keys for ops.ansible.
func start(t *testing.T, binDir string, keys ...string) *lab {
	t.Helper()
	l := &lab{t: t, repo: ansibletest.NewRepo(t, "media-1"), binDir: binDir}
	l.repo.Write("site.yml", site)
	l.repo.Write("slow.yml", slow)
	l.repo.Write("slow-check.yml", slowCheck)
	l.repo.Commit("Raise the cache")
	l.repo.Put("app.env", "CACHE_GB=20\n")
	l.Hub = harness.Start(t, l.config(keys...))
	l.patient, l.hasty, l.other = l.Connect("main", "patient"), l.Connect("main", "hasty"), l.Connect("main", "other")
	return l
}

func (l *lab) config(keys ...string) string {
	return `
shutdown_grace: 200ms
routes:
  main:
    listen: $listen(main)
    clients:
      patient: {key_hash: $key(patient), hold: 5m}
      hasty: {key_hash: $key(hasty), hold: 50ms, rate_limit: off}
      other: {key_hash: $key(other), hold: 50ms, rate_limit: off}
    expose: {ops: all}
  read:
    listen: $listen(read)
    read_only: true
    clients: {patient: {key_hash: $key(patient)}}
    expose: {ops: all}
ops:
  ansible:
    repo: ` + l.repo.Dir + `
    bin_dir: ` + l.binDir + `
    inventory: hosts.ini
    playbooks: ["*.yml"]
    ` + strings.Join(keys, "\n    ")
}

// check returns the id of the plan that hasty makes.
func (l *lab) check(playbook string) string {
	l.t.Helper()
	return l.hasty.Finish(l.hasty.Call("ops_ansible_check", args{"playbook": playbook})).OK(l.t).Field("plan_id")
}

// ask has hasty ask to apply a plan, and returns the request.
func (l *lab) ask(plan string) *api.Job {
	l.t.Helper()
	id, _ := l.hasty.Call("ops_ansible_apply", args{"plan_id": plan, "reason": "the cache is full"}).Job()
	return l.Await(id, api.Pending)
}

// outcome is what hasty is told once a job has ended.
func (l *lab) outcome(job string) harness.Result {
	l.t.Helper()
	return l.hasty.Finish(l.hasty.Call("hub_wait", args{"job_id": job}))
}

func (l *lab) plan(id string) *api.Plan { return harness.Must(l.Admin.Plan(l.t.Context(), id)) }

// midApply returns the job that applies slow.yml, once its first task has begun.
func (l *lab) midApply() *api.Job {
	l.t.Helper()
	job := l.ask(l.check("slow.yml"))
	l.Approve(job)
	l.awaitTask()
	return job
}

func (l *lab) awaitTask() {
	l.t.Helper()
	testenv.Eventually(l.t, "the task to begin", func() bool { return l.repo.Read("begun") == "" })
	if len(l.processes()) < 3 {
		l.t.Fatalf("only these run: %q", l.processes())
	}
}

func (l *lab) workspace() string { return filepath.Join(l.Dir, "state", "ansible", "workspace") }

// processes are those of a run, which all have the workspace in their environment.
func (l *lab) processes() []string { return ansibletest.Processes(l.workspace()) }

func (l *lab) leftNothing() bool {
	_, err := os.Stat(l.workspace())
	return err != nil && l.processes() == nil
}

func (l *lab) has(file, want string) {
	l.t.Helper()
	if got := l.repo.Read(file); got != want {
		l.t.Fatalf("%s holds %q, not %q", file, got, want)
	}
}
