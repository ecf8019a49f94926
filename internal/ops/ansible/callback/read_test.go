package callback_test

import (
	"strings"
	"testing"

	"hubd/internal/ops/ansible/callback"
)

const loopRun = `{"start": true}
{"play": {"name": "all", "hosts": ["a", "b"]}}
{"task": {"id": "1", "name": "Loop"}}
{"begun": {"task": "1", "host": "a"}}
{"item": {"task": "1", "host": "a", "status": "ok", "changed": true, "real": true}}
{"item": {"task": "1", "host": "b", "status": "failed", "message": "no"}}
{"item": {"task": "1", "host": "a", "status": "skipped"}}
{"result": {"task": "1", "host": "a", "status": "ok", "changed": true}}
{"result": {"task": "1", "host": "b", "status": "failed", "message": "One or more items failed"}}
{"stats": {"hosts": [{"host": "a", "ok": 1, "changed": 1}]}}
`

func TestItemsJoinTheirHostsResult(t *testing.T) {
	var results []*callback.Result
	summary := callback.Read(strings.NewReader(loopRun), func(event callback.Event) {
		if event.Result != nil {
			results = append(results, event.Result)
		}
	})
	if !summary.Started || !summary.Finished || summary.Err != nil || summary.Recap[0].Changed != 1 || len(results) != 2 {
		t.Fatalf("got %+v and %d results", summary, len(results))
	}
	if a, b := results[0], results[1]; len(a.Items) != 2 || a.Task.Name != "Loop" || a.Verdict(false) != "changed" || b.Failure() != "no" {
		t.Fatalf("got %+v and %+v", a, b)
	}
}

func TestFaultsAreReportedAndTheStreamIsDrained(t *testing.T) {
	for line, want := range map[string]string{
		`{"error": "v2_runner_on_ok: KeyError"}`:    "KeyError",
		`{"result": {"task": "9", "host": "a"}}`:    "belongs to no task",
		`{"result": {"message": "half a sec`:        "malformed",
		`{"error": "` + strings.Repeat("x", 65<<20): "too long",
	} {
		stream := strings.NewReader(line + "\n" + loopRun)
		summary := callback.Read(stream, func(callback.Event) {})
		if summary.Err == nil || !strings.Contains(summary.Err.Error(), want) || stream.Len() > 0 {
			t.Errorf("%.40s gives %v, with %d bytes unread", line, summary.Err, stream.Len())
		}
	}
}
