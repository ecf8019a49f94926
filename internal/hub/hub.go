// Package hub is the call pipeline: it decides each call, holds it as a job if it must,
// runs it, masks the result and records it. It knows nothing of HTTP or protocol eras.
//
// A call goes through these files in order:
//
//	access.go   who the caller is, and what it is given
//	call.go     Do: exposure, then a read runs at once
//	decide.go   freeze, rules, trust
//	submit.go   anything else becomes a stored job
//	wait.go     the caller is held, and gets the result or a ticket
//	execute.go  the job is checked again, and runs
//	reply.go    the answer is masked and cut
//	record.go   the call's event
package hub

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/pins"
	"hubd/internal/hub/plans"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
	"hubd/internal/hub/traffic"
)

// Options are what a hub stands on.
type Options struct {
	Journal *journal.Journal
	Leases  *journal.Leases
	Masker  *mask.Masker
	Log     *slog.Logger
	// Tracing reports whether the hub's spans are exported, so that upstreams can hang theirs under them.
	Tracing func() bool
}

// Hub is safe for concurrent use.
type Hub struct {
	Options

	jobs    *jobs.Jobs
	plans   *plans.Plans
	shelf   *results.Shelf
	freezes *guard.Freezes
	own     source.Source
	started time.Time
	// followed is the journal's head from before anything was loaded.
	followed int64

	state atomic.Pointer[state]
	// building guards pins and offers, and orders the states.
	building    sync.Mutex
	pins        *pins.Pins
	offers      map[string]maskedCatalog
	refresh     chan struct{}
	pinsChanged atomic.Bool

	clients, upstreams sync.Map
	traffic            traffic.Meter
	inFlight           inFlight
	refusals           refusals

	// draining closes when no more jobs start, and drained when none runs.
	draining, drained chan struct{}
}

// New opens a hub on the journal's store. It takes calls after Configure, and runs jobs during Run.
func New(ctx context.Context, opts Options) (*Hub, error) {
	h := &Hub{
		Options: opts, started: time.Now(), plans: plans.New(opts.Journal), shelf: results.NewShelf(opts.Journal),
		pins: pins.New(opts.Journal, opts.Masker), offers: map[string]maskedCatalog{}, own: ownTools(opts.Masker),
		refresh: make(chan struct{}, 1), draining: make(chan struct{}), drained: make(chan struct{}),
	}
	h.jobs = jobs.New(opts.Journal, opts.Leases, executor{h}, opts.Log)
	h.followed, _ = opts.Journal.Head()
	var err error
	if h.freezes, err = guard.NewFreezes(ctx, opts.Journal); err == nil {
		err = h.pins.Load(ctx)
	}
	if err == nil {
		err = h.jobs.Recover(plans.MarkCopied)
	}
	if err != nil {
		return nil, fmt.Errorf("open the hub's state: %w", err)
	}
	return h, nil
}

// Plans is the store's plans.
func (h *Hub) Plans() *plans.Plans { return h.plans }

// Run works until ctx ends. Callers of waiting jobs then get their tickets, running
// jobs get the config's shutdown_grace, and Run returns once none is left.
func (h *Hub) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { close(h.draining) })()
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	helpers.Go(func() { h.follow(background) })
	helpers.Go(func() { h.keepFresh(background) })
	helpers.Go(func() { h.keepHouse(background) })
	h.jobs.Work(ctx, func() time.Duration { return h.Config().ShutdownGrace })
	close(h.drained)
	stop()
	helpers.Wait()
}

// Settle waits, until ctx ends, for the calls in flight to hand their events to the journal. No request may come after it.
func (h *Hub) Settle(ctx context.Context) {
	for !h.inFlight.empty() && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	h.refusals.flush(h.Journal)
}

// Ready reports whether the hub takes calls. An upstream that is down does not count.
func (h *Hub) Ready() bool {
	select {
	case <-h.draining:
		return false
	default:
		return h.Journal.Err() == nil
	}
}

// follow acts on what any replica has committed.
func (h *Hub) follow(ctx context.Context) {
	_ = h.Journal.Tail(ctx, h.followed, func(batch journal.Batch) error { // it ends only with ctx
		for _, record := range batch.Records {
			switch record.Type {
			case api.TypeFreeze:
				for h.freezes.Load(ctx) != nil && ctx.Err() == nil {
					time.Sleep(time.Second / 4)
				}
				h.Refresh() // open streams look again at who may listen
			case api.TypePin:
				h.pinsChanged.Store(true)
				h.Refresh()
			default:
				h.jobs.Notice(record)
			}
		}
		return nil
	})
}
