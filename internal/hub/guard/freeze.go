// Package guard stops clients that do too much: freezes and blocks, rate limits, daily budgets, loops.
package guard

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

// Freezes are the freezes in force, as last loaded.
type Freezes struct {
	journal *journal.Journal
	loading sync.Mutex
	inForce atomic.Pointer[InForce]
}

// InForce lists freezes.
type InForce []api.Freeze

// NewFreezes loads the stored freezes.
func NewFreezes(ctx context.Context, j *journal.Journal) (*Freezes, error) {
	f := &Freezes{journal: j}
	return f, f.Load(ctx)
}

// Load reads the freezes again, which another replica may have changed.
func (f *Freezes) Load(ctx context.Context) error {
	f.loading.Lock()
	defer f.loading.Unlock()
	var inForce InForce
	err := f.journal.DB().Read(ctx, func(s *store.Session) error { inForce = Stored(s); return nil })
	if err == nil {
		f.inForce.Store(&inForce)
	}
	return err
}

// Now returns the freezes as last loaded.
func (f *Freezes) Now() InForce { return *f.inForce.Load() }

// Stored reads the freezes. Inside a journal's transaction they cannot change meanwhile.
func Stored(s *store.Session) InForce {
	inForce := InForce{}
	for _, record := range store.Column[[]byte](s, "SELECT record FROM freezes ORDER BY caller") {
		var freeze api.Freeze
		s.Check(json.Unmarshal(record, &freeze, api.JSON))
		inForce = append(inForce, freeze)
	}
	return inForce
}

// Check returns a *source.Refusal if the client is blocked, or if writes are frozen and this is one.
func (f InForce) Check(route, client string, write bool) error {
	for _, freeze := range f {
		var what string
		switch {
		case freeze.Client == client && freeze.Route == route:
			what = "This client is blocked"
		case freeze.Client == "" && write:
			what = "All writes are frozen"
		default:
			continue
		}
		if what += " by the operator " + freeze.Operator; freeze.Reason != "" {
			what += fmt.Sprintf(" (%s)", freeze.Reason)
		}
		return source.Refuse("%s. Nothing was done, and nothing will be until an operator unfreezes.", what)
	}
	return nil
}

// Set puts a freeze in force, or lifts it. It does nothing if that is so already.
func (f *Freezes) Set(ctx context.Context, freeze api.Freeze, frozen bool) error {
	freeze.Since = time.Now().UTC()
	record, err := json.Marshal(freeze)
	if err != nil {
		return err
	}
	caller := store.Caller(freeze.Route, freeze.Client)
	err = f.journal.Commit(func(tx *journal.Tx) error {
		event := &api.Event{Type: api.TypeFreeze, Operator: freeze.Operator, Route: freeze.Route, Client: freeze.Client, Reason: freeze.Reason}
		switch {
		case frozen && tx.Exec("INSERT INTO freezes (caller, record) VALUES (?, ?) ON CONFLICT DO NOTHING", caller, string(record)) > 0:
			event.Outcome = api.OutcomeFrozen
		case !frozen && tx.Exec("DELETE FROM freezes WHERE caller = ?", caller) > 0:
			event.Outcome = api.OutcomeUnfrozen
		default:
			return nil
		}
		tx.Append(event)
		return nil
	})
	if err != nil {
		return err
	}
	return f.Load(context.WithoutCancel(ctx))
}
