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

// interrupted checks what an apply of slow.yml that was stopped has left.
func (l *lab) interrupted(job *api.Job, reasons ...string) {
	l.t.Helper()
	harness.Contains(l.t, l.Await(job.ID, api.Interrupted).Reason, reasons...)
	if !l.leftNothing() {
		l.t.Errorf("the workspace is left, or these: %q", l.processes())
	}
	plan := l.plan(job.Plan)
	if plan.State != api.PlanUsed || plan.Body.Actual == nil || plan.Body.Actual.Outcome != api.Interrupted {
		l.t.Errorf("the plan is %s, and its record is %+v", plan.State, plan.Body.Actual)
	}
	l.has("finished", ansibletest.Absent)
}

func TestAnOperatorCancelsAnApply(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.Newest(t))
	job := l.midApply()
	l.Run("cancel", job.ID, "--reason", "wrong night").OK(t)
	l.interrupted(job, "wrong night", "host state is unknown")
	l.outcome(job.ID).Fails(t, "host state is unknown")
}

func TestTimeOuts(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.Newest(t), "apply_timeout: 8s")
	job := l.ask(l.check("slow.yml"))
	l.Approve(job)
	l.interrupted(job, "timed out after 8s (ops.ansible.apply_timeout)", "host state is unknown")

	l.Reload(l.config("check_timeout: 8s"))
	l.patient.Call("ops_ansible_check", args{"playbook": "slow-check.yml"}).Fails(t, "ops.ansible.check_timeout", "gives no plan")
	if !l.leftNothing() {
		t.Errorf("the workspace is left, or these: %q", l.processes())
	}
}

func TestKillInMidApply(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		l := start(t, binDir)
		job := l.midApply()
		queued, _ := l.other.Call("ops_ansible_check", args{"playbook": "site.yml"}).Job()
		l.Kill()
		testenv.Eventually(t, "the run's processes and files to be gone", l.leftNothing)
		l.repo.Put("go", "")
		l.Start()
		// No lock has outlived the crash.
		l.Await(queued, api.Succeeded)
		l.interrupted(job, "unknown")
	})
}

func TestShutdownInMidApply(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.Newest(t))
	job := l.midApply()
	l.Stop()
	if !l.leftNothing() {
		t.Errorf("the workspace is left, or these: %q", l.processes())
	}
	l.Start()
	l.interrupted(job, "host state is unknown")
}

func TestReloadInMidApply(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	job := l.midApply()
	if event := l.Reload(l.config("plan_expires: 1h")); event.Outcome != "reloaded" {
		t.Fatalf("%+v", event)
	}
	l.patient.Call("ops_playbooks_list", nil).OK(t, "slow.yml")
	l.repo.Put("go", "")
	l.outcome(job.ID).OK(t, "Finish on media-1: changed")
	harness.Contains(t, l.repo.Read("finished"), "[web]")
}

// midGuard returns an approved job whose drift guard is in the first task of slow-check.yml.
func (l *lab) midGuard() *api.Job {
	l.t.Helper()
	l.repo.Put("go", "")
	job := l.ask(l.check("slow-check.yml"))
	for _, file := range []string{"go", "begun"} {
		if err := os.Remove(filepath.Join(l.repo.Root, file)); err != nil {
			l.t.Fatal(err)
		}
	}
	l.Approve(job)
	l.awaitTask()
	return job
}

func TestABranchThatMovesDuringTheGuard(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	job := l.midGuard()
	l.repo.Commit("Move on")
	l.repo.Put("go", "")
	harness.Contains(t, l.Await(job.ID, api.Stale).Reason, "the branch moved")
}

func TestTheGuardSaysThatNothingIsApplied(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	job := l.midGuard()
	ticket := l.hasty.Call("hub_wait", args{"job_id": job.ID}).OK(t, "nothing is applied yet")
	if _, state := ticket.Job(); state != api.Queued {
		t.Errorf("the job is %s", state)
	}
	l.Run("cancel", job.ID).OK(t)
	l.Await(job.ID, api.Withdrawn)
	testenv.Eventually(t, "the guard's check to be stopped", l.leftNothing)
	if state := l.plan(job.Plan).State; state != api.PlanReady {
		t.Errorf("the plan is %s", state)
	}
}

func TestAppliesGoFirstAndIdenticalChecksAreJoined(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	apply := l.ask(l.check("site.yml"))
	queue := func(agent *harness.Agent, playbook string) string {
		id, _ := agent.Call("ops_ansible_check", args{"playbook": playbook}).Job()
		return id
	}
	blocker := queue(l.other, "slow-check.yml")
	l.awaitTask()
	first, second, repeat := queue(l.hasty, "site.yml"), queue(l.other, "site.yml"), queue(l.hasty, "site.yml")
	l.Approve(apply)
	if queued := l.Jobs(api.Queued); len(queued) != 3 || repeat != first {
		t.Fatalf("the queue is %+v", queued)
	}
	l.repo.Put("go", "")

	var previous *api.Job
	for _, id := range []string{blocker, apply.ID, first, second} {
		job := l.Await(id, api.Succeeded)
		if previous != nil && job.Started.Before(previous.Ended) {
			t.Errorf("%q started before %q had ended", job.Preview.Summary, previous.Preview.Summary)
		}
		previous = job
	}
	output := harness.Must(l.Admin.Output(t.Context(), second, 0))
	if copied := l.plan(previous.Plan); copied.Client != "other" || copied.Changes != 0 || strings.Contains(strings.Join(output.Lines, "\n"), "TASK") {
		t.Errorf("the second check printed %q and made %+v", output.Lines, copied)
	}
}
