package replicas_test

import (
	"fmt"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

// withAnsible gives the cluster a repository, with one playbook for each task.
func (c *cluster) withAnsible(tasks map[string]string) *ansibletest.Repo {
	repo := ansibletest.NewRepo(c.t, "media-1")
	for name, task := range tasks {
		repo.Write(name, "- hosts: all\n  gather_facts: false\n  tasks:\n    - "+task+"\n")
	}
	repo.Commit("Add the playbooks")
	c.config = strings.Replace(c.config, "{up: all}", "{up: all, ops: all}", 1) +
		fmt.Sprintf("ops: {ansible: {repo: %q, bin_dir: %q, inventory: hosts.ini, playbooks: ['*.yml']}}\n", repo.Dir, ansibletest.System(c.t))
	return repo
}

func check(h *harness.Hub, playbook string) (job string) {
	job, _ = h.Connect("main", workload.Hasty).Call("ops_ansible_check", args{"playbook": playbook}).Job()
	return job
}

func TestPlanOfOneReplicaIsAppliedByAnother(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	repo := c.withAnsible(map[string]string{"site.yml": `copy: {dest: "{{ root }}/app.env", content: "CACHE_GB=60"}`})
	maker := c.replica()
	plan := workload.Outcome(maker, check(maker, "site.yml")).OK(t).Field("plan_id")
	maker.Kill()

	second, third := c.replica(), c.replica()
	apply := func(h *harness.Hub) harness.Result {
		return h.Connect("main", workload.Hasty).Call("ops_ansible_apply", args{"plan_id": plan})
	}
	id, _ := apply(second).Job()
	third.Approve(third.Job(id))
	workload.Outcome(second, id).OK(t, "Applied plan "+plan)
	if got := repo.Read("app.env"); got != "CACHE_GB=60" {
		t.Errorf("the host has %q", got)
	}
	apply(third).Fails(t, "already applied")
}

// Every task takes one lock without waiting, so a run that overlaps another fails.
func TestOneAnsibleRunAtATime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2*shortLease)
	locked := func(script string) string {
		return `{check_mode: false, shell: "flock -n {{ root }}/lock sh -c '` + script + `'"}`
	}
	repo := c.withAnsible(map[string]string{
		"endless.yml": locked("touch {{ root }}/begun; while test -d {{ root }}; do sleep 0.2; done"),
		"a.yml":       locked("sleep 1; printf a >> {{ root }}/runs"), "b.yml": locked("sleep 1; printf b >> {{ root }}/runs"),
	})
	owner, link := c.linked()
	endless := check(owner, "endless.yml")
	testenv.Eventually(t, "the first run", func() bool { return repo.Read("begun") == "" })
	second, third := c.replica(), c.replica()
	a, b := check(second, "a.yml"), check(third, "b.yml")
	if output := harness.Must(second.Admin.Output(t.Context(), endless, 0)); len(output.Lines) > 0 || len(owner.Jobs(api.Queued)) != 2 {
		t.Errorf("another replica has the output %q, and %d jobs are queued", output.Lines, len(owner.Jobs(api.Queued)))
	}

	link.cut.Store(true)
	defer link.cut.Store(false)
	second.Await(endless, api.Interrupted)
	workload.Outcome(third, a).OK(t)
	workload.Outcome(second, b).OK(t)
	if runs := repo.Read("runs"); runs != "ab" {
		t.Errorf("the runs were %q", runs)
	}
}
