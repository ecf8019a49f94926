package journal_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) { testenv.OnBothStores(m) }

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(t *testing.T) (*journal.Journal, *config.Config) {
	cfg := &config.Config{StateDir: t.TempDir()}
	if urlFile, keyFile := testenv.Store(t); urlFile != "" {
		cfg.Store = &config.Store{URLFile: urlFile, KeyFile: keyFile}
	}
	db, err := store.Open(t.Context(), cfg)
	check(t, err)
	j, err := journal.Open(t.Context(), db, slog.New(slog.DiscardHandler), func(*api.Event) {})
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(j.Close(), db.Close())) })
	return j, cfg
}

func flush(t *testing.T, j *journal.Journal) {
	t.Helper()
	check(t, j.Commit(func(*journal.Tx) error { return nil }))
}

// fill records events a second apart, up to now. Every fifth is an action.
func fill(t *testing.T, j *journal.Journal, count int, result string) {
	start := time.Now().Add(-time.Duration(count) * time.Second)
	for i := range count {
		event := &api.Event{
			Time: start.Add(time.Duration(i) * time.Second), Type: api.TypeCall, Chain: api.ChainReads, Result: result, Micros: int64(i%7) * 1000,
			Client: []string{"ana", "an_", "Ben\x00\xff\xff"}[i%3], Tool: fmt.Sprint("tool_", i%4), Outcome: []string{"ok", "error"}[i%2],
			Reason: []string{"Disk FULL", "100% über", `a "quote" and \`, "", "line\nbreak", "tool_1"}[i%6], Group: []string{"", "g"}[i%11/10],
		}
		if i%5 == 0 {
			event.Chain = api.ChainActions
		}
		j.Record(event)
	}
	flush(t, j)
}

func search(t *testing.T, j *journal.Journal, query api.EventQuery) (events []api.Event) {
	t.Helper()
	for more := true; more; {
		page, err := j.Search(t.Context(), query)
		check(t, err)
		events, query.Cursor, more = append(events, page.Events...), page.Next, page.More
	}
	return events
}

func numbers(events []api.Event) (seqs []int64) {
	for _, event := range events {
		seqs = append(seqs, event.Seq)
	}
	return seqs
}

func problem(t *testing.T, j *journal.Journal, anchor string) string {
	t.Helper()
	result, err := journal.Verify(t.Context(), j.DB(), anchor)
	check(t, err)
	return result.Problem
}

func TestSearchFindsExactlyWhatTheFilterMatches(t *testing.T) {
	j, _ := open(t)
	fill(t, j, 400, "")
	j.Record(&api.Event{Time: time.Now().Add(-time.Hour), Type: api.TypeHub, Reason: "after the clock jumped back"})
	fill(t, j, 100, "")
	all := search(t, j, api.EventQuery{Forward: true, Limit: 1000})
	terms := []string{
		"client:ana", "client:an_", "client:an?", "client:Ben*", "client:ana,an_", "tool:tool_1", "tool:*_2", "outcome:ok", "type:call,hub", "group:g",
		"chain:actions", "chain:reads", "since:90s", "since:5m", "slower:3ms", "disk", `"disk full"`, "100%", "ÜBER", `\`, "quote", "tool_1", "route:x", "seq",
	}
	testenv.Property(t, func(rt *rapid.T) {
		var words []string
		for _, term := range rapid.SliceOfN(rapid.SampledFrom(terms), 0, 3).Draw(rt, "terms") {
			words = append(words, rapid.SampledFrom([]string{"", "", "!"}).Draw(rt, "not")+term)
		}
		filter, err := api.ParseFilter(strings.Join(words, " "), time.Now())
		check(t, err)
		want := slices.DeleteFunc(slices.Clone(all), func(e api.Event) bool { return !filter.Match(&e) })
		query := api.EventQuery{Filter: filter, Forward: rapid.Bool().Draw(rt, "forward"), Limit: rapid.IntRange(30, 600).Draw(rt, "limit")}
		if !query.Forward {
			slices.Reverse(want)
		}
		if got := search(t, j, query); !slices.Equal(numbers(got), numbers(want)) {
			rt.Fatalf("%q finds %v, want %v", words, numbers(got), numbers(want))
		}
	})
}

func TestVerifyFindsTampering(t *testing.T) {
	for statement, want := range map[string]string{
		"UPDATE events SET body = replace(body, 'tool_3', 'tool_9') WHERE seq = 8":                                  "event 8 does not match",
		"UPDATE events SET client = 'other' WHERE seq = 8":                                                          "columns of event 8",
		"DELETE FROM events WHERE seq = 6":                                                                          "event 6 is missing",
		"DELETE FROM events WHERE seq = 1":                                                                          "event 1 is missing",
		"DELETE FROM events WHERE seq > 17":                                                                         "ends at event 17",
		"INSERT INTO pruned SELECT 'actions', seq, hash FROM events WHERE seq = 1;DELETE FROM events WHERE seq = 1": "no event records their pruning",
	} {
		j, _ := open(t)
		fill(t, j, 20, "")
		if got := problem(t, j, j.Anchor()); got != "" {
			t.Fatal(got)
		}
		check(t, j.Commit(func(tx *journal.Tx) error {
			for part := range strings.SplitSeq(statement, ";") {
				tx.Exec(part)
			}
			return nil
		}))
		if got := problem(t, j, ""); !strings.Contains(got, want) {
			t.Errorf("after %q the problem is %q, want %q", statement, got, want)
		}
	}
}

func TestStatusKeepsItsHeadWhenTheStoreCannotBeRead(t *testing.T) {
	j, _ := open(t)
	fill(t, j, 20, "")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if status := j.Status(ended); status.Head != 20 || status.Error == "" || status.Anchor != "" {
		t.Errorf("the status is %+v", status)
	}
}

func TestAnchorFindsARebuiltJournal(t *testing.T) {
	j, _ := open(t)
	fill(t, j, 20, "true")
	rebuilt, _ := open(t)
	fill(t, rebuilt, 20, "forged")
	if got := problem(t, rebuilt, j.Anchor()); !strings.Contains(got, "rewritten") {
		t.Errorf("the problem is %q", got)
	}
	if _, err := journal.Verify(t.Context(), j.DB(), "16:xyz"); err == nil {
		t.Error("a malformed head is accepted")
	}
}

func TestPruneByAgeKeepsTheChainsAndGivesSpaceBack(t *testing.T) {
	j, cfg := open(t)
	fill(t, j, 6000, strings.Repeat("x", 1000))
	size := func() int64 {
		check(t, j.DB().Shrink())
		info, _ := os.Stat(store.SQLitePath(cfg.StateDir))
		return info.Size()
	}
	var before int64
	if cfg.Store == nil {
		before = size()
	}
	retention := config.Retention{Reads: 500 * time.Second, ReadsSize: 1 << 30}
	pruned, err := j.Prune(t.Context(), retention)
	check(t, err)
	count := func(filter string) int {
		parsed, _ := api.ParseFilter(filter, time.Now())
		return len(search(t, j, api.EventQuery{Filter: parsed, Limit: 1000}))
	}
	if reads, actions := count("type:call chain:reads"), count("type:call chain:actions"); reads > 400 || reads < 300 || actions != 1200 {
		t.Errorf("%d reads and %d actions are left", reads, actions)
	}
	if cfg.Store == nil && size() > before/2 {
		t.Errorf("the file went from %d to %d bytes", before, size())
	}
	if batch, err := j.After(t.Context(), 0); err != nil || batch.Pruned == nil || *batch.Pruned != pruned {
		t.Errorf("a follower is told of %+v (%v), want %+v", batch.Pruned, err, pruned)
	}
	retention.Actions = 1000 * time.Second
	_, err = j.Prune(t.Context(), retention)
	check(t, err)
	if got := problem(t, j, j.Anchor()); got != "" || count("type:call chain:actions") > 200 {
		t.Errorf("after pruning actions, %d are left and the problem is %q", count("type:call chain:actions"), got)
	}
}

func TestFailedTransactionLosesNoEventAndCommitsNoChange(t *testing.T) {
	j, _ := open(t)
	j.Record(&api.Event{Type: api.TypeCall, Tool: "kept"})
	err := j.Commit(func(tx *journal.Tx) error {
		tx.Append(&api.Event{Type: api.TypeJob, Tool: "lost"})
		tx.Exec("INSERT INTO nowhere VALUES (1)")
		return nil
	})
	if !errors.Is(err, journal.ErrUnwritable) {
		t.Fatalf("got %v", err)
	}
	testenv.Eventually(t, "the journal to recover", func() bool { return j.Admit(t.Context()) == nil })
	if events := search(t, j, api.EventQuery{Limit: 10}); len(events) != 1 || events[0].Tool != "kept" || problem(t, j, "") != "" {
		t.Errorf("the journal holds %+v", events)
	}
}

func TestFollowersGetEveryEventOnceInOrder(t *testing.T) {
	j, _ := open(t)
	const writers, each = 4, 150
	var all sync.WaitGroup
	defer all.Wait()
	for range writers {
		all.Go(func() {
			for i := range each {
				event := &api.Event{Type: api.TypeCall, Result: strings.Repeat("x", 8000)}
				if i%10 > 0 {
					j.Record(event)
				} else if err := j.Commit(func(tx *journal.Tx) error { tx.Append(event); return nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := errors.New("done")
	// The second follower starts when memory no longer holds the first events.
	for range 2 {
		var last int64
		if err := j.Tail(t.Context(), 0, func(batch journal.Batch) error {
			for _, record := range batch.Records {
				if last++; record.Seq != last || batch.Pruned != nil {
					return fmt.Errorf("got event %d, want %d", record.Seq, last)
				}
			}
			if last == writers*each {
				return done
			}
			return nil
		}); !errors.Is(err, done) {
			t.Fatal(err)
		}
	}
}
