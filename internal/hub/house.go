package hub

import (
	"context"
	"errors"
	"time"

	"hubd/internal/hub/jobs"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/plans"
)

const (
	pruneEvery = 10 * time.Minute
	// pruneFirstAfter keeps pruning out of the way of the start.
	pruneFirstAfter = 10 * time.Second
)

// keepHouse does what falls due with time. What fails is tried again; the journal reports the cause.
func (h *Hub) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	nextPrune := time.Now().Add(pruneFirstAfter)
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			h.refusals.flushIfDue(h.Journal)
			if h.Journal.Err() != nil {
				continue
			}
			_ = h.plans.Expire(ctx)
			if (now.After(nextPrune) || h.Journal.Oversize(h.Config().Retention)) && h.Prune(ctx) == nil {
				nextPrune = now.Add(pruneEvery)
			}
		}
	}
}

// Prune applies the retention limits, and gives the freed space back.
func (h *Hub) Prune(ctx context.Context) error {
	pruned, err := h.Journal.Prune(ctx, h.Config().Retention)
	if err != nil {
		return err
	}
	return errors.Join(h.Journal.Commit(func(tx *journal.Tx) error {
		jobs.Prune(tx, pruned.Actions)
		plans.Prune(tx, pruned.Actions)
		h.shelf.Prune(tx)
		return nil
	}), h.Journal.DB().Shrink())
}
