package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv/terminal"
)

func (s *scene) env() string {
	return string(harness.Must(os.ReadFile(filepath.Join(s.Dir, "jellyfin.env"))))
}

func (s *scene) requestApply() *api.Job {
	s.t.Helper()
	plan := s.agent.Finish(s.agent.Call("ops_ansible_check", harness.Args{"playbook": "media.yml"})).OK(s.t).Field("plan_id")
	return s.request("ops_ansible_apply", harness.Args{"plan_id": plan, "reason": "the cache filled up"})
}

func TestAnAgentsPlanIsReviewedApprovedAndApplied(t *testing.T) {
	s := startWithAnsible(t)
	tail := terminal.Start(t, s.Hubtui("tail", "--after", "0", "type:job", "tool:*apply"), 200, 50)
	screen := s.open()
	screen.Wait("Nothing is waiting")
	request := s.requestApply()

	shown := screen.Wait("1 waiting", "- CACHE_GB=20", "+ CACHE_GB=60", "Raise the transcode cache", "m left")
	harness.InOrder(t, shown, "Reindex the library", "The agent says: the cache filled up", "Before asking it called:", "ops_ansible_check", "Write jellyfin.env")
	harness.Contains(t, s.env(), "CACHE_GB=20")
	harness.Contains(t, s.Run("show", request.ID).OK(t), "+ CACHE_GB=60", "Reindex the library", request.Digest)

	screen.Resize(160, 40)
	screen.Wait("2 - CACHE_GB=20", "│    2 + CACHE_GB=60")
	screen.Resize(80, 24)
	screen.WaitGone("2 + CACHE_GB=60")

	hold := s.WriteFile("hold", "")
	screen.Confirm("a")
	screen.Wait("running", "UNREACHABLE", "media-1", "TASK [Reindex the library]")
	if err := os.Remove(hold); err != nil {
		t.Fatal(err)
	}
	screen.Wait("succeeded, approved by", "Planned against actual")
	harness.Contains(t, s.env(), "CACHE_GB=60")
	s.agent.Call("hub_wait", harness.Args{"job_id": request.ID}).OK(t, "media-1")
	harness.InOrder(t, tail.Wait("succeeded"), "pending", "queued", "running", "succeeded")

	screen.Press("t")
	screen.Wait("Trace ", "job apply media.yml", "waiting for a human", "Write jellyfin.env")
	screen.Press(terminal.Escape, "O")
	screen.Wait("Output of apply media.yml", "TASK [Write jellyfin.env]")
}

func TestAStaleRequestIsPlannedAgainWithOneKey(t *testing.T) {
	s := startWithAnsible(t)
	request := s.requestApply()
	screen := s.open()
	screen.Wait("+ CACHE_GB=60")
	s.WriteFile("jellyfin.env", "TZ=UTC\nCACHE_GB=33\n")
	screen.Confirm("a")
	screen.Wait("; stale", "What differs from the reviewed plan", "p plan again")
	s.WriteFile("jellyfin.env", "TZ=UTC\nCACHE_GB=20\n")
	screen.Press("p")
	screen.Wait("identical to plan", "a approve")
	again := s.Pending()
	if again.Replaces != request.ID {
		t.Fatalf("the new request replaces %q", again.Replaces)
	}

	s.git("commit", "--allow-empty", "-m", "Move the branch")
	screen.Confirm("a")
	s.Await(again.ID, api.Stale)
	harness.Contains(t, s.Run("replan", again.ID).OK(t), "it differs from plan", "Move the branch", "To approve: hubtui approve")
	harness.Contains(t, s.env(), "CACHE_GB=20")
}

func TestAnOperatorChecksDiscardsAppliesAndCancels(t *testing.T) {
	s := startWithAnsible(t)
	harness.Contains(t, s.Run("check", "media.yml", "--limit", "media-1").OK(t), "+ CACHE_GB=60")
	s.Run("check", "other.yml").Fails(t, "media.yml")
	screen := s.open()
	screen.Press("4")
	screen.Wait("ready", "+ CACHE_GB=60")
	screen.Confirm("d")
	screen.Wait("discarded", "+ CACHE_GB=60")

	screen.Press("c")
	screen.Wait("Playbook:")
	screen.Press(terminal.Enter)
	screen.Wait("Limit:")
	screen.Confirm(terminal.Enter)
	screen.Wait("a apply", "ready, ")
	screen.Press("a")
	screen.Wait("a approve", "at a console")
	request := s.Pending()

	s.WriteFile("hold", "")
	screen.Confirm("a")
	s.Await(request.ID, api.Running)
	screen.Wait("x cancel", "; running")
	screen.Press("O")
	screen.Until("the apply's last task, after the drift guard's", func(shown string) bool { return strings.Count(shown, "TASK [Reindex") == 2 })
	screen.Press(terminal.Escape)
	screen.Confirm("x")
	s.Await(request.ID, api.Interrupted)
	screen.Wait("The outcome is unknown")
	harness.Contains(t, s.Run("plans").OK(t), "used", "discarded")
}
