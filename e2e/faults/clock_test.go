package faults_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
)

// jump moves every time that is stored with a job the other way. To a running hub, whose timers go by the
// monotonic clock, that is what a step of the wall clock looks like. Events keep their times, which are hashed.
func jump(t *testing.T, h *harness.Hub, by time.Duration) {
	tx := harness.Must(openStore(t, h).Begin())
	for _, job := range h.Jobs() {
		var text []byte
		var record map[string]json.RawMessage
		check(t, tx.QueryRow("SELECT record FROM jobs WHERE id = ?", job.ID).Scan(&text))
		check(t, json.Unmarshal(text, &record))
		for _, name := range []string{"created", "expires", "decided", "started", "ended"} {
			var at time.Time
			if json.Unmarshal(record[name], &at) == nil {
				record[name] = harness.Must(json.Marshal(at.Add(-by)))
			}
		}
		harness.Must(tx.Exec("UPDATE jobs SET record = ?, expires = expires - ? WHERE id = ?", string(harness.Must(json.Marshal(record))), by.Milliseconds(), job.ID))
	}
	check(t, tx.Commit())
}

func TestClockJumpsForward(t *testing.T) {
	t.Parallel()
	h, up := start(t)
	running := workload.Running(t, h, up, args{"n": "running"})
	held := h.Connect("main", workload.Patient).Go("up_write", args{"n": "held"})
	pending := h.Pending()
	jump(t, h, 24*time.Hour)

	// Whether or not a sweep has come first, the request can no longer be approved.
	h.Run("approve", pending.ID, "--digest", pending.Digest).Fails(t, "expired")
	held().Fails(t, "Nothing was done", "expired")
	unattended := workload.Request(t, h, args{"n": "unattended"})
	jump(t, h, time.Hour)
	h.Await(unattended.ID, api.Expired)

	up.Release()
	workload.Outcome(h, running.ID).OK(t, "running")
	workload.WantWrites(t, up, `{"n":"running"}`)
	workload.Verify(t, h)
}

func TestClockJumpsBack(t *testing.T) {
	t.Parallel()
	h, up := start(t)
	expired := workload.Request(t, h, args{"n": "expired"})
	jump(t, h, time.Hour)
	h.Await(expired.ID, api.Expired)
	pending, rejected := workload.Request(t, h, args{"n": "pending"}), workload.Request(t, h, args{"n": "rejected"})
	jump(t, h, -24*time.Hour)

	h.Run("approve", expired.ID, "--digest", expired.Digest).Fails(t, "already expired")
	h.Connect("main", workload.Hasty).Call("hub_wait", args{"job_id": pending.ID}).OK(t, "Nothing has run yet") // the hold is no longer
	h.Run("reject", rejected.ID, "--reason", "no").OK(t)
	h.Approve(pending)
	workload.Outcome(h, pending.ID).OK(t, "pending")
	workload.WantWrites(t, up, `{"n":"pending"}`)
	for _, event := range h.Events("type:job") {
		if event.Micros < 0 || slices.ContainsFunc(event.Spans, func(span api.Span) bool { return span.Micros < 0 || span.Offset < 0 }) {
			t.Errorf("time runs backwards in %+v", event)
		}
	}
	workload.Verify(t, h)
}

// This one runs in process, since only there can events be given the times of a clock that jumps.
func TestJournalOutlivesAJumpingClock(t *testing.T) {
	t.Parallel()
	db := harness.Must(store.Open(t.Context(), &config.Config{StateDir: t.TempDir()}))
	defer db.Close()
	j := harness.Must(journal.Open(t.Context(), db, slog.New(slog.DiscardHandler), func(*api.Event) {}))
	defer j.Close()
	const day = 24 * time.Hour
	for _, offset := range []time.Duration{-40 * day, 0, 400 * day, 0, -40 * day, 0} {
		j.Record(&api.Event{Type: api.TypeCall, Chain: api.ChainReads, Time: time.Now().Add(offset)})
	}
	check(t, j.Commit(func(*journal.Tx) error { return nil }))
	want := func(filter, want string) {
		t.Helper()
		var found []int64
		query := api.EventQuery{Filter: harness.Must(api.ParseFilter(filter, time.Now())), Forward: true, Limit: 100}
		for page := (&api.EventPage{More: true}); page.More; query.Cursor = page.Next {
			page = harness.Must(j.Search(t.Context(), query))
			for _, event := range page.Events {
				found = append(found, event.Seq)
			}
		}
		if fmt.Sprint(found) != want {
			t.Errorf("%q finds %v, want %s", filter, found, want)
		}
	}
	want("since:1h", "[2 3 4 6]")
	want("since:1000h", "[1 2 3 4 5 6]")
	harness.Must(j.Prune(t.Context(), config.Retention{Reads: 30 * day, ReadsSize: 1 << 20}))
	want("type:call", "[2 3 4 5 6]") // an event that only looks old takes no newer one with it
	if result := harness.Must(j.Verify(t.Context())); !result.OK {
		t.Error(result.Problem)
	}
}
