package ansible_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

func TestAPlanIsAppliedOnceAndOnAnyReplica(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one", "two")
	repo.Write("site.yml", playbook(writeFile, `name: Stamp, copy: {dest: "{{ root }}/stamp-{{ inventory_hostname }}", content: `+
		`"{{ now().isoformat() }} {{ now().timestamp() }} {{ playbook_dir }} /tmp/work.{{ 999999999 | random }}"}`))
	repo.Commit("Stamp")
	p, _ := h.checking("site.yml").plan()
	refused(t, h.as("agents", "second").applying(p).resolve(), "You have no plan")
	refused(t, h.as("other", "first").applying(p).resolve(), "You have no plan")
	refused(t, h.applying(&api.Plan{ID: "p-unknown"}).resolve(), "You have no plan")

	repo.Write("site.yml", "uncommitted")
	second := h.applying(p)
	must(t, second.resolve())
	replica := h.reloaded(func(h *hub) { h.opts.Dir = filepath.Join(t.TempDir(), "replica") })
	apply := replica.as(api.OperatorRoute, "root").applying(p)
	contains(t, apply.succeed(), "one: ok=2 changed=2", "Write on one, two: changed (planned: change)")
	if target := apply.Target; target.Preview.Summary != "apply site.yml" || target.Preview.Scope != "2 hosts  2 changes" ||
		target.Plan != p.ID || !target.Deadline.Equal(p.Expires) || target.Lane != "ansible" || target.Priority <= 0 || target.PreApproved != "" {
		t.Errorf("the target is %+v", target)
	}
	contains(t, apply.job.statuses[0], "nothing is applied yet")
	contains(t, apply.job.output(), "Applying plan "+p.ID+".\nPLAY [all]\nTASK [Write]\nchanged: [", "two: ok=2 changed=2")
	if used := h.stored(p.ID); repo.Read("two") != "new\n" || used.State != api.PlanUsed || used.Body.Actual.Outcome != api.Succeeded || apply.job.hosts[1].Changed != 2 {
		t.Errorf("the plan is %+v, and the hosts are %+v", used, apply.job.hosts)
	}

	_, err := second.call(t.Context())
	for _, err := range []error{err, second.recheck(), second.resolve()} {
		refused(t, err, "already applied, by job "+apply.job.id)
	}
}

func TestDriftIsRefusedAndPlannedAgain(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one", "two")
	repo.Put("one", "old\n")
	p, _ := h.checking("site.yml").plan()
	apply := h.applying(p)
	must(t, apply.resolve())
	repo.Put("one", "edited by hand\n")
	difference := refused(t, apply.recheck(), "no longer match what was reviewed", "Nothing was applied")
	contains(t, difference, `"Write" on one: the host's state has changed`, "-  -old\n+  -edited by hand")
	lacks(t, difference, "two")
	if h.stored(p.ID).State != api.PlanStale || repo.Read("two") != ansibletest.Absent {
		t.Error("the plan is not stale, or was applied")
	}

	planAgain := func(previous *api.Plan) *api.Plan {
		again := h.checking("site.yml")
		again.PreviousPlan = previous.ID
		made, _ := again.plan()
		return made
	}
	next := planAgain(p)
	if got := next.Body.Previous; got.Plan != p.ID || got.Identical || strings.Join(got.Lines, "\n") != difference {
		t.Errorf("compared as %+v", got)
	}
	repo.Write("site.yml", "# The tasks move down a line.\n"+playbook(writeFile))
	repo.Commit("Comment")
	last := planAgain(next)
	if !last.Body.Previous.Identical {
		t.Errorf("compared as %+v", last.Body.Previous)
	}
}

func TestAGuardThatFailsAppliesNothing(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one")
	repo.Write("site.yml", playbook(`name: Append, lineinfile: {path: "{{ root }}/one", line: x}`))
	repo.Commit("Append")
	repo.Put("one", "")
	p, _ := h.checking("site.yml").plan()
	must(t, os.Remove(filepath.Join(repo.Root, "one")))
	contains(t, refused(t, h.applying(p).recheck(), "the check before the apply gave no plan"), "Append: failed: [one]")
}

func TestUnguardedPlansGoStaleWhenTheirHostsAreTouched(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one", "two")
	h = h.reloaded(func(h *hub) { h.cfg.SkipDriftGuard = config.Globs{"site.yml"} })
	limited := func(limit string) *api.Plan {
		p, _ := h.request("ansible_check", map[string]any{"playbook": "site.yml", "limit": limit}).plan()
		return p
	}
	applied, overlapping, apart := limited("one"), limited("web"), limited("web:!o*")
	repo.Put("one", "drifted\n")
	apply := h.applying(applied)
	apply.succeed()
	contains(t, strings.Join(apply.Target.Preview.Warnings, "\n"), "drift guard is off")
	if repo.Read("one") != "new\n" || repo.Read("two") != ansibletest.Absent || !slices.Equal(apart.Hosts, []string{"two"}) {
		t.Errorf("the limits were not kept: %q", apart.Hosts)
	}
	refused(t, h.applying(overlapping).resolve(), "plan "+applied.ID+" was applied to one")
	must(t, h.applying(apart).resolve())
}

func TestAnUnguardedPlanGainsNoHost(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one")
	repo.Write("dynamic.sh", "#!/bin/sh\necho '{\"all\": ['$(cat "+repo.Root+"/names)'], \"_meta\": {\"hostvars\": {}}}'\n")
	must(t, os.Chmod(filepath.Join(repo.Dir, "dynamic.sh"), 0o755))
	repo.Write("site.yml", playbook("debug: {}"))
	repo.Commit("Dynamic")
	h = h.reloaded(func(h *hub) { h.cfg.Inventory, h.cfg.SkipDriftGuard = "dynamic.sh", config.Globs{"*"} })
	repo.Put("names", `"localhost"`)
	p, _ := h.checking("site.yml").plan()
	repo.Put("names", `"localhost", "new"`)
	contains(t, refused(t, h.applying(p).recheck()), "+localhost, new")
}

func TestAPlaybookForLocalhostNeedsNoInventory(t *testing.T) {
	t.Parallel()
	repo, h := simple(t)
	repo.Write("site.yml", strings.Replace(playbook(`copy: {dest: `+repo.Root+`/file, content: new}`), "all", "localhost", 1))
	repo.Commit("Local")
	h = h.reloaded(func(h *hub) { h.cfg.Inventory, h.cfg.SkipDriftGuard = "", config.Globs{"*"} })
	p, _ := h.checking("site.yml").plan()
	if h.applying(p).succeed(); repo.Read("file") != "new" {
		t.Error("the file was not written")
	}
}

func TestIdenticalChecksAreJoined(t *testing.T) {
	t.Parallel()
	_, h := simple(t, "one")
	first, joined, afterApply := h.checking("site.yml"), h.as("agents", "second").checking("site.yml"), h.checking("site.yml")
	original, _ := first.plan()
	later := h.checking("site.yml")
	duplicate, _ := joined.plan()
	if len(joined.job.tasks) > 0 || duplicate.ID == original.ID || duplicate.Client != "second" || duplicate.Changes != 1 || !duplicate.Expires.Equal(original.Expires) {
		t.Errorf("ran %q and made %+v", joined.job.tasks, duplicate)
	}
	if !first.Target.Shared || first.Target.PreApproved == "" || first.Target.Lane != "ansible" {
		t.Errorf("the target is %+v", first.Target)
	}
	if later.plan(); len(later.job.tasks) == 0 {
		t.Error("a check that was asked for after the first had ended got a copy")
	}
	joined.hub.applying(duplicate).succeed()
	if p, _ := afterApply.plan(); p.Changes != 0 {
		t.Error("a check got a copy from before an apply")
	}
}

func TestPlansThatCanNoLongerBeApplied(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one")
	// One run serves all: the other checks are joined to it.
	var checks []*request
	for range 6 {
		checks = append(checks, h.checking("site.yml"))
	}
	var made []*api.Plan
	for _, check := range checks {
		p, _ := check.plan()
		made = append(made, p)
	}
	discarded, expired, unlisted, reconfigured, moved, watched := made[0], made[1], made[2], made[3], made[4], made[5]

	must(t, h.plans.Discard(discarded.ID, "root", "not today"))
	refused(t, h.applying(discarded).resolve(), "discarded", "not today")
	refused(t, h.reloaded(func(h *hub) { h.cfg.Playbooks = config.Globs{"other.yml"} }).applying(unlisted).resolve(), "no longer on the allow-list")
	refused(t, h.reloaded(func(h *hub) { h.cfg.Inventory = "production.ini" }).applying(reconfigured).resolve(), "settings have changed")

	must(t, h.plans.Update(t.Context(), expired.ID, func(p *api.Plan) error { p.Expires = time.Now(); return nil }))
	must(t, h.applying(expired).recheck()) // An approved plan may wait in the queue past its expiry.
	refused(t, h.applying(expired).resolve(), "it expired at")

	must(t, os.Rename(repo.Dir, repo.Dir+"-away"))
	must(t, h.applying(moved).resolve())
	if err := h.applying(moved).recheck(); !errors.Is(err, source.ErrUnavailable) {
		t.Errorf("without its repository, the guard gives %v", err)
	}
	must(t, os.Rename(repo.Dir+"-away", repo.Dir))
	if err := h.applying(moved).recheck(); !errors.Is(err, source.ErrUnavailable) {
		t.Errorf("the repository is asked again at once, and the guard gives %v", err)
	}
	repo.Commit("Move on")
	_, err := h.applying(moved).call(t.Context())
	refused(t, err, "the branch moved", `"Move on"`)

	watcher, err := ansible.NewWatchingEvery(&h.cfg, h.opts, 10*time.Millisecond)
	must(t, err)
	defer watcher.Close()
	testenv.Eventually(t, "the moved branch to be noticed", func() bool { return strings.Contains(h.stored(watched.ID).Reason, "the branch moved") })
	for _, p := range made[1:] {
		if state := h.stored(p.ID).State; state != api.PlanStale {
			t.Errorf("%s is %s", p.ID, state)
		}
	}
	if repo.Read("one") != ansibletest.Absent {
		t.Error("a plan was applied")
	}
}

func TestAFailedApplySaysWhatWasDone(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one")
	repo.Write("site.yml", playbook(writeFile, "name: Break, shell: echo because >&2; exit 3", `name: Later, file: {path: "{{ root }}/later", state: touch}`))
	repo.Commit("Break")
	p, _ := h.checking("site.yml").plan()
	got := h.applying(p).run()
	contains(t, got.text(), "failed (exit code 2)", "because", "failed=1")
	p = h.stored(p.ID)
	equal(t, actual(p), map[string]string{"Write": "change → changed", "Break": "unknown → failed", "Later": "change → not reached"})
	if !got.IsError || p.Body.Actual.Outcome != api.Failed {
		t.Errorf("got %+v and %+v", got, p.Body.Actual)
	}
}
