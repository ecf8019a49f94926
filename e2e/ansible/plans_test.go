package ansible_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

func TestAPlanRunsOnceAfterApproval(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	if tools := l.Connect("read", "patient").ToolNames(); slices.Contains(tools, "ops_ansible_check") || !slices.Contains(tools, "ops_playbooks_list") {
		t.Errorf("the read-only route has %q", tools)
	}
	l.patient.Call("ops_playbooks_list", nil).OK(t, "site.yml")
	l.patient.Call("ops_ansible_check", args{"playbook": "site.yml", "limit": "@hosts.ini"}).Fails(t, "not a host, a group or a plain pattern")
	plan := l.patient.Call("ops_ansible_check", args{"playbook": "site.yml", "limit": "web"}).
		OK(t, "Raise the cache", `shell "Count" on media-1 could not be simulated`, "-CACHE_GB=20\n+CACHE_GB=60").Field("plan_id")
	l.other.Call("ops_ansible_apply", args{"plan_id": plan}).Fails(t, "You have no plan")

	result := l.patient.Go("ops_ansible_apply", args{"plan_id": plan})
	job := l.Pending()
	l.has("app.env", "CACHE_GB=20\n")
	if !job.Expires.Equal(l.plan(plan).Expires) {
		t.Errorf("the request expires at %s, after its plan", job.Expires)
	}
	l.Approve(job)
	result().OK(t, "media-1: ok=2 changed=2", "Count on media-1: changed (planned: unknown)")
	l.has("app.env", "CACHE_GB=60\n")
	output := harness.Must(l.Admin.Output(t.Context(), job.ID, 0))
	harness.Contains(t, strings.Join(output.Lines, "\n"), "Nothing is applied yet", "Applying plan "+plan, "TASK [Count]\nchanged: [media-1]")

	l.patient.Call("ops_ansible_apply", args{"plan_id": plan}).Fails(t, "already applied, by job "+job.ID)
	l.has("runs", "run\n")
	if !l.leftNothing() {
		t.Errorf("the workspace is left, or these: %q", l.processes())
	}
}

func TestAMovedBranchIsRefusedAtEachStep(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	unasked, job := l.check("site.yml"), l.ask(l.check("site.yml"))
	l.repo.Commit("Move on")
	l.hasty.Call("ops_ansible_apply", args{"plan_id": unasked}).Fails(t, "the branch moved", "Move on")
	if _, err := l.Admin.Approve(t.Context(), job.ID, api.Decision{Digest: job.Digest}); err == nil || !strings.Contains(err.Error(), "the branch moved") {
		t.Errorf("the approval gives %v", err)
	}
	l.outcome(job.ID).Fails(t, "the branch moved")

	// Nobody calls this time.
	job = l.ask(l.check("site.yml"))
	l.repo.Commit("Move again")
	harness.Contains(t, l.Await(job.ID, api.Stale).Reason, "Move again")
	l.has("runs", ansibletest.Absent)
}

// replacement waits for the request that plans a job again.
func (l *lab) replacement(old *api.Job) *api.Job {
	l.t.Helper()
	job := l.Pending()
	if job.Replaces != old.ID || job.Client != old.Client {
		l.t.Fatalf("the new request is %+v", job)
	}
	return job
}

func TestAnExpiredPlanIsRefusedAndPlannedAgain(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t), "plan_expires: 8s")
	plan := l.check("site.yml")
	job := l.ask(plan)
	l.Await(job.ID, api.Stale, api.Expired)
	l.hasty.Call("ops_ansible_apply", args{"plan_id": plan}).Fails(t, "expired")

	l.Reload(l.config())
	harness.Contains(t, l.Run("replan", job.ID).OK(t), "identical")
	again := l.replacement(job)
	l.Approve(again)
	l.Await(again.ID, api.Succeeded)
	l.hasty.Call("hub_jobs", nil).OK(t, again.ID, "succeeded")
	l.has("runs", "run\n")
}

func TestDriftIsRefusedAndPlannedAgain(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	// The reason is stored masked, and the second request takes it over.
	id, _ := l.hasty.Call("ops_ansible_apply", args{"plan_id": l.check("site.yml"), "reason": "it needs password=" + "h7Gk2pQ9xw"}).Job()
	job := l.Await(id, api.Pending)
	l.repo.Put("app.env", "CACHE_GB=35\n")
	l.Approve(job)
	l.outcome(job.ID).Fails(t, "no longer match what was reviewed", "-CACHE_GB=35")
	harness.Contains(t, l.Run("show", job.ID).OK(t), "stale", "the host's state has changed", "-CACHE_GB=35")
	l.has("runs", ansibletest.Absent)

	harness.Contains(t, l.Run("replan", job.ID).OK(t), "differs", "-CACHE_GB=35")
	again := l.replacement(job)
	l.Approve(again)
	l.outcome(again.ID).OK(t, "changed=2")
	l.has("app.env", "CACHE_GB=60\n")
}

func TestAnOperatorChecksDiscardsAndApplies(t *testing.T) {
	t.Parallel()
	l := start(t, ansibletest.System(t))
	l.Run("check", "unlisted.yaml").Fails(t, "not on the allow-list")
	l.Run("check", "site.yml", "--limit", "").Fails(t, "--limit is empty")
	typo := l.Run("check", "site.yml", "--limit", "typo")
	typo.Fails(t, "failed")
	harness.Contains(t, typo.Stdout, `the inventory does not resolve "typo"`)
	harness.Contains(t, l.Run("check", "site.yml", "--limit", "media-*").OK(t), `! shell "Count" on media-1 could not be simulated`, "CACHE_GB=60")
	own := harness.Must(l.Admin.Plans(t.Context(), "", 1))[0].ID

	agents := l.ask(l.check("site.yml"))
	l.Run("discard", agents.Plan, "--reason", "mine is better").OK(t)
	l.outcome(agents.ID).Fails(t, "mine is better")
	l.Run("apply", agents.Plan).Fails(t, "discarded")

	l.Run("apply", own).OK(t)
	job := l.Pending()
	l.has("runs", ansibletest.Absent)
	l.Run("approve", job.ID, "--digest", job.Digest).OK(t)
	l.Await(job.ID, api.Succeeded)
	harness.Contains(t, l.Run("show", own).OK(t), "Planned against actual", "succeeded")
	l.Run("apply", own).Fails(t, "already applied")
	l.has("runs", "run\n")
}

func TestVaultValuesAreNeverOnRecord(t *testing.T) {
	t.Parallel()
	const samples = "../../internal/ops/ansible/testdata/"
	l := start(t, ansibletest.Newest(t), "vault_password_file: "+harness.Must(filepath.Abs(samples+"vault-password")))
	if err := os.CopyFS(l.repo.Dir, os.DirFS(samples+"repo")); err != nil {
		t.Fatal(err)
	}
	l.repo.Write("site.yml", "- import_playbook: playbooks/secrets.yml\n")
	l.repo.Write("hosts.ini", l.repo.Inventory("ansible_connection=local", "one"))
	l.repo.Commit("Add secrets")
	job := l.ask(l.check("site.yml"))
	shown := l.Run("show", job.ID).OK(t)
	harness.Contains(t, shown, "[masked:vault_greeting]", "[masked:inline_word]")
	l.Approve(job)
	everything := shown + l.outcome(job.ID).OK(t).Text() + l.Log()
	testenv.Eventually(t, "the workspace to be removed", l.leftNothing)
	for _, file := range harness.Must(filepath.Glob(filepath.Join(l.Dir, "state", "*"))) {
		content, _ := os.ReadFile(file) // The socket and the folders cannot be read.
		everything += string(content)
	}
	harness.Contains(t, everything, "Greet [masked:inline_word]", "SQLite format")
	for _, secret := range []string{"heron", "saffron-ibis", "marble-otter", "amber-walrus", "test-vault-password"} {
		if strings.Contains(everything, secret) {
			t.Errorf("%q is on record", secret)
		}
	}
}
