package plan_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/plan"
)

func newBuilder() *plan.Builder {
	return plan.NewBuilder(plan.Options{
		Masker: mask.New(), Workspace: "/workspace", Digest: func(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) },
	})
}

// edit is one host's file, before and after.
type edit struct{ host, before, after string }

func feed(handle func(callback.Event), edits ...edit) {
	task := &callback.Task{ID: "1", Name: "Write", Module: "copy"}
	var hosts []string
	for _, e := range edits {
		hosts = append(hosts, e.host)
	}
	handle(callback.Event{Play: &callback.Play{Hosts: hosts}})
	handle(callback.Event{Task: task})
	for _, e := range edits {
		handle(callback.Event{Result: &callback.Result{
			Task: task, TaskID: task.ID, Host: e.host, Status: callback.OK, Changed: e.before != e.after,
			Diffs: []callback.Diff{{Path: "/etc/app", Before: e.before, After: e.after}},
		}})
	}
}

func build(t *testing.T, edits ...edit) *plan.Plan {
	t.Helper()
	builder := newBuilder()
	feed(builder.Handle, edits...)
	made, err := builder.Plan(nil)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

const filler = "1\n2\n3\n4\n"

func TestHostsWithEqualDiffsShareAChange(t *testing.T) {
	made := build(t, edit{"c", "x\n" + filler + "c\n", "y\n" + filler + "c\n"}, edit{"b", "other\n", "y\n"},
		edit{"a", "x\n" + filler + "a\n", "y\n" + filler + "a\n"}, edit{"d", "y\n", "y\n"})
	changes := made.Body.Changes
	if len(changes) != 2 || !slices.Equal(changes[0].Hosts, []string{"a", "c"}) || made.Changes() != 1 || len(made.Hosts) != 4 {
		t.Fatalf("got %+v", changes)
	}
}

func TestDifference(t *testing.T) {
	a, b := edit{"a", "x\n" + filler, "y\n" + filler}, edit{"b", "y\n", "y\n"}
	reviewed := build(t, a, b)
	for want, now := range map[string][]edit{
		"": {b, a},
		"on a: the host's state has changed @@\n   /etc/app\n   @@ -1,4 +1,4 @@\n-  -x\n+  -z": {{"a", "z\n" + filler, a.after}, b},
		"outside the lines that the plan shows":                                                {{"a", a.before + "5\n", a.after + "5\n"}, b},
		"on a: it would now do something else":                                                 {{"a", a.before, "w\n" + filler}, b},
		"on a: it has nothing to do any more":                                                  {{"a", a.after, a.after}, b},
		"on b: it had nothing to do before":                                                    {a, {"b", "x\n", "y\n"}},
		"the hosts differ @@\n-a, b\n+a, b, new":                                               {a, b, {"new", "y\n", "y\n"}},
	} {
		got := strings.Join(plan.Difference(reviewed, build(t, now...)), "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("want %q in\n%s", want, got)
		}
	}
}

func TestATimestampOnTheHostIsState(t *testing.T) {
	reviewed := build(t, edit{"a", "at 2027-01-01 10:00:00\n", "at 2027-01-02 10:00:00\n"})
	if lines := plan.Difference(reviewed, build(t, edit{"a", "at 2027-01-01 10:00:00\n", "at 2027-01-02 10:05:00\n"})); lines != nil {
		t.Errorf("a new timestamp raises an alarm: %q", lines)
	}
	if plan.Difference(reviewed, build(t, edit{"a", "at 2027-01-01 11:00:00\n", "at 2027-01-02 10:00:00\n"})) == nil {
		t.Error("a rewritten file raises no alarm")
	}
}

func TestTextIsBoundedAndSaysSo(t *testing.T) {
	var text plan.Text
	text.Body(build(t, edit{"a", "", strings.Repeat("line\n", 30_000) + strings.Repeat("é", 50_000)}).Body)
	if got := text.End("Next."); len(got) > 42_000 || !strings.Contains(got, "more lines left out") || !strings.HasSuffix(got, "Next.") {
		t.Fatalf("%d bytes end in %q", len(got), got[len(got)-200:])
	}
}

func TestAPlanTooLargeToReviewIsNoPlan(t *testing.T) {
	builder := newBuilder()
	task := &callback.Task{ID: "1", Module: "shell"}
	builder.Handle(callback.Event{Task: task})
	for i := range 17 {
		builder.Handle(callback.Event{Result: &callback.Result{
			Task: task, TaskID: "1", Host: fmt.Sprint(i), Status: callback.Skipped, Skip: callback.ByCheckMode, Command: strings.Repeat("x ", 1<<19),
		}})
	}
	if _, err := builder.Plan(nil); !errors.Is(err, plan.ErrTooLarge) {
		t.Fatal(err)
	}
}

// FuzzEvents takes any stream through the reader, a plan, a comparison and the record of an apply.
func FuzzEvents(f *testing.F) {
	f.Add(`{"play": {"hosts": ["a"]}}
{"task": {"id": "1", "module": "copy", "sets": ["r"], "lookups": ["pipe"]}}
{"begun": {"task": "1", "host": "a"}}
{"item": {"task": "1", "host": "a", "status": "ok", "changed": true, "diffs": [{"before": "a\nPASSWORD=b", "after": "[masked:x]\n", "prepared": "p"}]}}
{"result": {"task": "1", "host": "a", "status": "ok", "delegate": "b"}}
{"task": {"id": "2", "meta": "end_host", "conditions": ["ansible_check_mode"]}}
{"stats": {"hosts": [{"host": "a"}]}}`)
	f.Fuzz(func(t *testing.T, stream string) {
		builder := newBuilder()
		summary := callback.Read(strings.NewReader(stream), builder.Handle)
		made, err := builder.Plan(summary.Recap)
		if err != nil {
			t.Skip()
		}
		if lines := plan.Difference(made, made); lines != nil {
			t.Fatalf("a plan differs from itself: %q", lines)
		}
		plan.Difference(made, &plan.Plan{})
		recorder := plan.NewRecorder(made, mask.New())
		callback.Read(strings.NewReader(stream), recorder.Handle)
		recorder.Tasks()
	})
}

// BenchmarkPlan is the hub's own work for a check of 50 hosts by 40 tasks, with every file different.
func BenchmarkPlan(b *testing.B) {
	file := strings.Repeat("some_setting = some value 12345\n", 60)
	for b.Loop() {
		builder := newBuilder()
		for task := range 40 {
			var edits []edit
			for host := range 50 {
				own := fmt.Sprintf("%sid = %d.%d\n", file, task, host)
				edits = append(edits, edit{fmt.Sprint("host-", host), own, own + "added = yes\n"})
			}
			feed(builder.Handle, edits...)
		}
		if made, err := builder.Plan(nil); err != nil || made.Changes() != 40 {
			b.Fatal(err)
		}
	}
}
