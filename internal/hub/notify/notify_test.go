package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

// bench stands in for journal and service, so that hours of pacing pass on a fake clock.
// The tests in e2e/observe use the real journal and HTTP.
type bench struct {
	service

	mu      sync.Mutex
	events  []api.Event
	grown   chan struct{}
	cursors map[string]int64
	answer  func() error
	tries   []time.Time
	sent    []*message
}

func (b *bench) record(event api.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	event.Seq, event.Time = int64(len(b.events)+1), time.Now()
	b.events = append(b.events, event)
	close(b.grown)
	b.grown = make(chan struct{})
}

func (b *bench) Follow(ctx context.Context, after int64, want func(api.EventType, string) bool, each func([]api.Event, int64) error) error {
	for {
		b.mu.Lock()
		batch, grown := slices.Clone(b.events[after:]), b.grown
		b.mu.Unlock()
		after += int64(len(batch))
		if err := each(slices.DeleteFunc(batch, func(e api.Event) bool { return !want(e.Type, e.Outcome) }), after); err != nil {
			return err
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (*bench) Cursor(context.Context, string) (int64, error) { return 0, nil }
func (*bench) Anchor() string                                { return "9:" + strings.Repeat("f", 64) }

func (b *bench) SaveCursor(_ context.Context, name string, seq int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cursors[name[strings.LastIndex(name, "/")+1:]] = seq
	return nil
}

func (b *bench) send(_ context.Context, _ string, m *message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tries = append(b.tries, time.Now())
	err := b.answer()
	if err == nil {
		b.sent = append(b.sent, m)
	}
	return err
}

// withTelegram runs a story under Telegram's limits, lets two hours pass, and returns what happened.
func withTelegram(t *testing.T, answer func() error, story func(*bench)) *bench {
	b := &bench{service: telegram{}, cursors: map[string]int64{}, answer: answer}
	synctest.Test(t, func(t *testing.T) {
		b.grown = make(chan struct{})
		n := New([]config.Notify{{Telegram: "1", On: kinds}}, Options{Journal: b, Masker: mask.New(), Log: slog.New(slog.DiscardHandler), HubName: "home"})
		n.targets[0].service = b
		go n.Run(t.Context())
		story(b)
		time.Sleep(2 * time.Hour)
	})
	return b
}

func accept() error { return nil }

func job(id string, state api.JobState) api.Event {
	return api.Event{Type: api.TypeJob, Outcome: string(state), Write: true, Job: id, Route: "main", Client: "agents", Summary: "restart " + id}
}

func (b *bench) told(kind string) (count int) {
	for _, m := range b.sent {
		count += m.Counts[kind]
	}
	return count
}

func TestStormKeepsToTheLimitAndHidesNoRequest(t *testing.T) {
	b := withTelegram(t, accept, func(b *bench) {
		for n := range 3000 {
			if b.record(job(fmt.Sprint(n), api.Succeeded)); n == 1500 {
				b.record(job("j-urgent", api.Pending))
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	for i := 1; i < len(b.tries); i++ {
		if gap := b.tries[i].Sub(b.tries[i-1]); gap < 3*time.Second-time.Millisecond {
			t.Errorf("two messages went %s apart", gap)
		}
	}
	shown := slices.ContainsFunc(b.sent, func(m *message) bool { return strings.Contains(m.Text, "hubtui show j-urgent") })
	if b.told(kindAction) != 3000 || !shown || b.cursors["jobs"] != 3001 {
		t.Errorf("told of %d actions, showed the request: %t, and saved %v", b.told(kindAction), shown, b.cursors)
	}
}

func TestWrongKeysNeitherFloodThePhoneNorDelayARequest(t *testing.T) {
	var asked time.Time
	b := withTelegram(t, accept, func(b *bench) {
		for n := range 720 {
			if b.record(api.Event{Type: api.TypeRefusal, Outcome: api.OutcomeRefused, Count: 9}); n == 400 {
				asked = time.Now()
				b.record(job("j-1", api.Pending))
			}
			time.Sleep(5 * time.Second)
		}
	})
	request := slices.IndexFunc(b.sent, func(m *message) bool { return m.Kind == kindWaiting })
	if len(b.sent) > 18 || b.told(kindRefusal) != 720 || b.tries[request].Sub(asked) > 3*time.Second {
		t.Errorf("%d messages told of %d refusals; the request took %s", len(b.sent), b.told(kindRefusal), b.tries[request].Sub(asked))
	}
}

func TestRetries(t *testing.T) {
	for name, test := range map[string]struct {
		failures int
		err      error
		gaps     string
		told     int
	}{
		"away":      {7, errors.New("refused"), "3s 3s 4s 8s 16s 32s 1m0s ", 1},
		"too fast":  {1, &refusal{status: 429, retryAfter: 90 * time.Second}, "1m30s ", 1},
		"malformed": {9, &refusal{status: 400}, "3s 3s ", 0},
	} {
		answer := func() error {
			if test.failures--; test.failures >= 0 {
				return test.err
			}
			return nil
		}
		b := withTelegram(t, answer, func(b *bench) { b.record(job("j-1", api.Failed)) })
		gaps := ""
		for i := 1; i < len(b.tries); i++ {
			gaps += b.tries[i].Sub(b.tries[i-1]).Round(time.Second).String() + " "
		}
		if gaps != test.gaps || b.told(kindFailure) != test.told || b.cursors["jobs"] != 1 {
			t.Errorf("%s: pauses of %s, %d told, cursors %v", name, gaps, b.told(kindFailure), b.cursors)
		}
	}
}

func TestOnlyChangesOfHealthAreTold(t *testing.T) {
	b := withTelegram(t, accept, func(b *bench) {
		for _, outcome := range []string{"up", "down", "down", "up", "up"} {
			b.record(api.Event{Type: api.TypeUpstream, Upstream: "n8n", Outcome: outcome})
		}
	})
	if len(b.sent) != 2 || !strings.Contains(b.sent[0].Text, "n8n is down") || !strings.Contains(b.sent[1].Text, "n8n is up again") {
		t.Errorf("sent %v", b.sent)
	}
}

func TestRecoveryIsToldThoughTheOutageCameBeforeAReload(t *testing.T) {
	b := withTelegram(t, accept, func(b *bench) {
		for range 2 { // each replica records it
			b.record(api.Event{Type: api.TypeUpstream, Upstream: "n8n", Outcome: api.OutcomeUp, Reason: "it answers again, after 5m0s"})
		}
	})
	if len(b.sent) != 1 || !strings.Contains(b.sent[0].Text, "n8n is up again") {
		t.Errorf("sent %v", b.sent)
	}
}

func TestRequestIsToldByWhatItIs(t *testing.T) {
	long := strings.Repeat("x", 2*maxArguments)
	for want, request := range map[string]api.Event{
		"The agent says: it is stale": {Write: true, Arguments: []byte(`{"dashboard":"` + long + `","reason":"it is stale"}`)},
		`Options: ["a","b"]`:          {Upstream: config.HubName, Arguments: []byte(`{"question":"` + long + `","options":["a","b"]}`)},
		"Waiting: /: wiki_search":     {Upstream: "wiki", Tool: "wiki_search", Arguments: []byte(`{"question":"May I?"}`)},
	} {
		request.Type, request.Outcome = api.TypeJob, string(api.Pending)
		if b := withTelegram(t, accept, func(b *bench) { b.record(request) }); !strings.Contains(b.sent[0].Text, want) {
			t.Errorf("%q is missing from %s", want, b.sent[0].Text)
		}
	}
}

func TestDigestDoesNotCallASettledRequestWaiting(t *testing.T) {
	back := time.Time{}
	answer := func() error {
		if time.Now().Before(back) {
			return errors.New("away")
		}
		return nil
	}
	b := withTelegram(t, answer, func(b *bench) {
		back = time.Now().Add(time.Minute)
		for _, id := range []string{"j-1", "j-2"} {
			b.record(job(id, api.Pending))
			b.record(job(id, api.Succeeded))
		}
	})
	if m := b.sent[0]; m.Kind != kindAction || !strings.HasPrefix(m.Text, "[home] 2 actions\n") || m.Count != 4 {
		t.Errorf("a digest of the kind %s for %d events: %s", m.Kind, m.Count, m.Text)
	}
}

func TestHugeTextsFitAndKeepTheirLines(t *testing.T) {
	huge := strings.Repeat("😀\n\x00", 5000)
	request := job("j-1", api.Pending)
	request.Summary, request.Warnings = huge, slices.Repeat([]string{huge}, 30)
	request.Arguments = rawjson.Object{{Name: "reason", Value: rawjson.Quote(huge[:600])}, {Name: "text", Value: rawjson.Quote(huge[:600])}}.JSON()
	for _, count := range []int{1, 200} {
		b := withTelegram(t, accept, func(b *bench) {
			for range count {
				request.Expires = time.Now().Add(30 * time.Minute)
				b.record(request)
			}
		})
		for _, m := range b.sent {
			if len(m.Text) > 4096 || strings.Count(m.Text, "\n") > 13 || len(m.Events) > maxKept ||
				!strings.Contains(m.Text, "! and 26 more") || !strings.Contains(m.Text, "hubtui show j-1") || !strings.HasSuffix(m.Text, b.Anchor()) {
				t.Errorf("%d bytes for %d events:\n%s", len(m.Text), len(m.Events), m.Text)
			}
		}
	}
}

func TestAnswersOfTelegram(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.Contains(string(body), `"busy"`):
			http.Error(w, `{"ok":false,"description":"Too Many Requests","parameters":{"retry_after":7}}`, http.StatusTooManyRequests)
		case strings.Contains(string(body), `"unknown"`):
			http.Error(w, `{"ok":false,"description":"Bad Request: chat not found"}`, http.StatusBadRequest)
		case strings.Contains(string(body), `"moved"`):
			http.Error(w, `{"ok":false,"parameters":{"migrate_to_chat_id":-1009876543210}}`, http.StatusBadRequest)
		case !strings.Contains(string(body), `"-1009876543210"`):
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	send := func(chat string) error {
		return telegram{chat: chat, api: server.URL}.send(t.Context(), "t", testMessage())
	}
	if answer, ok := errors.AsType[*refusal](send("busy")); !ok || answer.retryAfter != 7*time.Second {
		t.Errorf("a busy chat gave %v", answer)
	}
	if answer, ok := errors.AsType[*refusal](send("unknown")); !ok || answer.malformed() {
		t.Errorf("a chat that the bot has yet to join gave %v, for which the message is dropped", answer)
	}
	if err := send("moved"); err != nil {
		t.Errorf("a group that has moved gave %v", err)
	}
	if err := send("other"); err == nil || !strings.Contains(err.Error(), "redirects are not followed") {
		t.Errorf("a redirect gave %v", err)
	}
}
