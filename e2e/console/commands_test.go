package console_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
)

func objects[T any](t *testing.T, output harness.Output) (all []T) {
	t.Helper()
	for line := range strings.Lines(output.OK(t)) {
		var object T
		if err := json.Unmarshal([]byte(line), &object, json.RejectUnknownMembers(true)); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		all = append(all, object)
	}
	return all
}

func TestDecisionsFromAScript(t *testing.T) {
	s := start(t)
	harness.Contains(t, s.Run("pending").OK(t), "Nothing is waiting")
	first, second := s.write("first"), s.write("second")
	question := s.request("hub_ask", harness.Args{"question": "Which?"})
	if pending := objects[api.Job](t, s.Run("pending", "--json")); len(pending) != 3 || pending[0].Digest != first.Digest {
		t.Fatalf("pending: %+v", pending)
	}
	s.Run("approve").Fails(t, "hubtui approve ID")
	s.Run("approve", first.ID).Fails(t, "--digest")
	s.Run("approve", first.ID, "--digest", second.Digest).Fails(t, "digest")
	harness.Contains(t, s.Run("approve", first.ID, "--digest", first.Digest, "--wait").OK(t), "succeeded", `"first"`)
	s.Run("reject", first.ID).Fails(t, "approved")
	harness.Contains(t, s.Run("cancel", second.ID).OK(t), "withdrawn")
	s.Run("answer", question.ID, "--digest", question.Digest, "that one").OK(t)
	if answer := s.Await(question.ID, api.Succeeded).Answer; answer != "that one" || len(s.upstream.Writes()) != 1 {
		t.Errorf("the answer is %q, and the writes are %v", answer, s.upstream.Writes())
	}
	if jobs := objects[api.Job](t, s.Run("jobs", "--state", "withdrawn", "--json")); len(jobs) != 1 || jobs[0].ID != second.ID {
		t.Errorf("withdrawn: %+v", jobs)
	}
	s.Run("show", "j-none").Fails(t, "no job or plan")
}

func TestLogPrintsOldestFirst(t *testing.T) {
	s := start(t)
	for _, word := range []string{"one", "two", "three"} {
		s.echo(word)
	}
	s.Event("three")
	harness.InOrder(t, s.Run("log", "tool:lab_*").OK(t), `"one"`, `"two"`, `"three"`)
	newest := objects[api.Event](t, s.Run("log", "-n", "2", "--json", "type:call"))
	if len(newest) != 2 || !strings.Contains(string(newest[0].Arguments), "two") {
		t.Errorf("the newest two: %+v", newest)
	}
	all := objects[api.Event](t, s.Run("log", "--after", "0", "--json"))
	if int64(len(all)) != s.Status().Journal.Head || all[0].Seq != 1 {
		t.Errorf("%d events, from %d", len(all), all[0].Seq)
	}
	s.Run("log", "slower:fast").Fails(t, "duration")
}

func TestTheHubsSubcommands(t *testing.T) {
	s := start(t, "$key(agents),", "$key(agents), max_result: 4KiB,")
	s.upstream.Add("echo", true, func(context.Context, string) string { return strings.Repeat("line\n", 3000) + "the end" })
	s.echo("long")
	harness.Contains(t, s.Run("result", s.Event("tool:lab_echo").ResultID).OK(t), "line\nthe end")
	harness.Contains(t, s.Run("status").OK(t), "ready", "lab", "agents")
	harness.Contains(t, s.Run("clients").OK(t), "assistant", "trusted")
	harness.Contains(t, s.Run("tools", "agents").OK(t), "lab_write", "ask")
	harness.Contains(t, s.Run("explain", "agents", "lab_write", "{}").OK(t), "ask: ")
	s.Run("explain", "agents", "lab_write", "name=x").Fails(t, "JSON object")
	harness.Contains(t, s.Run("freeze", "--reason", "backup").OK(t), "All writes are frozen", "backup")
	harness.Contains(t, s.Run("unfreeze").OK(t), "Nothing is frozen")
	harness.Contains(t, s.Run("verify").OK(t), "intact")
	harness.Contains(t, s.Run("prune").OK(t), "nothing was pruned")
	harness.Contains(t, s.Run("notify-test").OK(t), "No targets")
	harness.Contains(t, s.Run("__complete", "tools", "").OK(t), "main/agents\n")

	mask := s.Hubtui("mask")
	mask.Stdin = strings.NewReader("a\tb\r\nDB_PASSWORD=correct-horse-9\n")
	masked := harness.Run(t, mask).OK(t)
	harness.Contains(t, masked, "a\tb\r\nDB_PASSWORD=[masked")
	lacks(t, masked, "horse")
}

func TestManualPages(t *testing.T) {
	s := prepare(t)
	s.Run("man", s.Dir).OK(t)
	harness.Contains(t, harness.Run(t, exec.Command("cat", filepath.Join(s.Dir, "hubtui-approve.1"))).OK(t), "--digest", "EXAMPLE")
}
