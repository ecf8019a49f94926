package guard

import (
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

const (
	secondsPerDay = 24 * 60 * 60
	// A client is in a loop when it makes one call loopCalls times within a minute.
	loopCalls = 20
	// loopFlagFor is how long the flag stays after the last such minute, and so the least time between alerts.
	loopFlagFor     = 10 * time.Minute
	maxCallsTracked = 1024
	// A client's requests for approval may hold askedPerDay bytes, each counted as leastAsked or more.
	// They are kept for ever, and nobody need agree to one, so they could otherwise fill the disk.
	askedPerDay = 128 << 20
	leastAsked  = 4 << 10
)

// Limits is one client's use. It outlives config reloads, so each method takes the limits that hold now.
type Limits struct {
	journal       *journal.Journal
	route, client string
	seed          maphash.Seed

	mu      sync.Mutex
	rate    config.Rate
	limiter *rate.Limiter

	asked *rate.Limiter

	minute      time.Time
	repeats     map[uint64]int
	loopingTill time.Time

	day           int64
	used, unsaved usage
	saving        bool
}

type usage struct{ calls, bytes int64 }

// NewLimits starts counting for a client.
func NewLimits(j *journal.Journal, route, client string) *Limits {
	return &Limits{
		journal: j, route: route, client: client, seed: maphash.MakeSeed(), repeats: map[uint64]int{},
		asked: rate.NewLimiter(askedPerDay/rate.Limit(secondsPerDay), askedPerDay),
	}
}

// Allow takes one request from the client's rate, or says when to try again.
func (l *Limits) Allow(limit config.Rate) (wait time.Duration, err error) {
	if limit.Calls == 0 {
		return 0, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rate != limit {
		l.rate, l.limiter = limit, rate.NewLimiter(rate.Limit(float64(limit.Calls)/limit.Per.Seconds()), limit.Calls)
	}
	if l.limiter.Allow() {
		return 0, nil
	}
	seconds := max(1, math.Ceil((1-l.limiter.Tokens())/float64(l.limiter.Limit())))
	return time.Duration(seconds) * time.Second, fmt.Errorf("this client's rate_limit of %d requests in %v is used up: try again in %.0f s", limit.Calls, limit.Per, seconds)
}

// MayAsk returns a *source.Refusal while the client's requests for approval have used up their room.
func (l *Limits) MayAsk(now time.Time) error {
	if missing := -l.asked.TokensAt(now); missing > 0 {
		return source.Refuse("This client's requests for approval have reached the limit of %d MiB a day. Nothing was done. Try again in %.0f s.",
			askedPerDay>>20, math.Ceil(missing/float64(l.asked.Limit())))
	}
	return nil
}

// Asked counts a request for approval that was stored.
func (l *Limits) Asked(now time.Time, size int) {
	l.asked.ReserveN(now, min(max(size, leastAsked), askedPerDay))
}

// Notice flags a client that keeps making one call. It refuses nothing.
func (l *Limits) Notice(now time.Time, tool string, arguments []byte) {
	call := maphash.String(l.seed, tool) ^ maphash.Bytes(l.seed, arguments)
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.minute) > time.Minute || len(l.repeats) > maxCallsTracked {
		l.minute = now
		clear(l.repeats)
	}
	if l.repeats[call]++; l.repeats[call] < loopCalls {
		return
	}
	if now.After(l.loopingTill) {
		l.journal.Record(&api.Event{
			Type: api.TypeAlert, Outcome: api.OutcomeLoop, Route: l.route, Client: l.client, Tool: tool,
			Reason: fmt.Sprintf("it called %s with the same arguments %d times within a minute", tool, loopCalls),
		})
	}
	l.loopingTill = now.Add(loopFlagFor)
}

// Looping reports whether the client is flagged.
func (l *Limits) Looping() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.loopingTill)
}

func (u usage) reaches(budget config.Budget) string {
	switch {
	case budget.Calls > 0 && u.calls >= budget.Calls:
		return fmt.Sprintf("%d calls", budget.Calls)
	case budget.Bytes > 0 && u.bytes >= int64(budget.Bytes):
		return fmt.Sprintf("%d returned bytes", budget.Bytes)
	}
	return ""
}

func today() int64 { return time.Now().Unix() / secondsPerDay }

// todayLocked starts a day from what is stored for it.
func (l *Limits) todayLocked(ctx context.Context) error {
	day := today()
	if day == l.day {
		return nil
	}
	var used usage
	err := l.journal.DB().Read(ctx, func(s *store.Session) error {
		s.Get("SELECT calls, bytes FROM usage WHERE day = ? AND caller = ?", store.Args{day, store.Caller(l.route, l.client)}, &used.calls, &used.bytes)
		return nil
	})
	if err == nil {
		l.day, l.used, l.unsaved = day, used, usage{}
	}
	return err
}

// Budget returns today's use, or nil for a client without a budget.
func (l *Limits) Budget(ctx context.Context, budget config.Budget) *api.Budget {
	l.mu.Lock()
	defer l.mu.Unlock()
	if budget == (config.Budget{}) || l.todayLocked(ctx) != nil {
		return nil
	}
	return &api.Budget{Calls: l.used.calls, MaxCalls: budget.Calls, Bytes: l.used.bytes, MaxBytes: int64(budget.Bytes)}
}

// Spend takes calls from today's budget before they run, or returns a *source.Refusal once that is reached.
// With no calls it only asks.
func (l *Limits) Spend(ctx context.Context, budget config.Budget, calls int64) error {
	if budget == (config.Budget{}) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.todayLocked(ctx); err != nil {
		return fmt.Errorf("read the client's budget: %w", err)
	}
	if reached := l.used.reaches(budget); reached != "" {
		return source.Refuse("This client's daily budget of %s is used up. Nothing was done. It starts again at midnight UTC.", reached)
	}
	if calls > 0 {
		l.addLocked(budget, usage{calls: calls})
	}
	return nil
}

// Returned counts a reply's bytes, from the day's first Spend on. It never waits for the store.
func (l *Limits) Returned(budget config.Budget, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if budget != (config.Budget{}) && l.day == today() {
		l.addLocked(budget, usage{bytes: int64(bytes)})
	}
}

func (l *Limits) addLocked(budget config.Budget, more usage) {
	l.used = usage{l.used.calls + more.calls, l.used.bytes + more.bytes}
	l.unsaved = usage{l.unsaved.calls + more.calls, l.unsaved.bytes + more.bytes}
	if !l.saving {
		l.saving = true
		l.journal.Later(func(tx *journal.Tx) { l.save(tx, budget) })
	}
}

// save adds this replica's use to the stored sum and learns the others'. Whoever's share crosses the budget reports it.
func (l *Limits) save(tx *journal.Tx, budget config.Budget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saving = false
	var total usage
	caller := store.Caller(l.route, l.client)
	tx.Exec("DELETE FROM usage WHERE day < ?", l.day)
	if !tx.Get(`INSERT INTO usage (day, caller, calls, bytes) VALUES (?, ?, ?, ?) ON CONFLICT (day, caller)
		DO UPDATE SET calls = usage.calls + excluded.calls, bytes = usage.bytes + excluded.bytes RETURNING calls, bytes`,
		store.Args{l.day, caller, l.unsaved.calls, l.unsaved.bytes}, &total.calls, &total.bytes) {
		return
	}
	before := usage{total.calls - l.unsaved.calls, total.bytes - l.unsaved.bytes}
	if reached := total.reaches(budget); reached != "" && before.reaches(budget) == "" {
		tx.Append(&api.Event{
			Type: api.TypeAlert, Outcome: api.OutcomeBudget, Route: l.route, Client: l.client,
			Reason: "it reached its daily budget of " + reached + ", and is refused until midnight UTC",
		})
	}
	l.used, l.unsaved = total, usage{}
}
