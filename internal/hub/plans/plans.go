// Package plans stores Ansible plans, each change of state in the same transaction as its event.
package plans

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

// Plans implements source.Plans.
type Plans struct{ journal *journal.Journal }

// New returns the store's plans.
func New(j *journal.Journal) *Plans { return &Plans{j} }

// Add implements source.Plans.
func (p *Plans) Add(_ context.Context, plan *api.Plan, private []byte) error {
	record, body, err := encode(plan)
	if err != nil {
		return err
	}
	return p.journal.Commit(func(tx *journal.Tx) error {
		seq := tx.Append(event(plan, plan.CheckJob, ""))
		tx.Exec("INSERT INTO plans (seq, id, state, record, body, private) VALUES (?, ?, ?, ?, ?, ?)", seq, plan.ID, string(plan.State), record, body, private)
		return nil
	})
}

func encode(plan *api.Plan) (record string, body []byte, err error) {
	header := *plan
	header.Body = nil
	encoded, err := json.Marshal(&header, api.JSON)
	if err == nil {
		body, err = json.Marshal(plan.Body, api.JSON)
	}
	return store.Text(string(encoded)), body, err
}

func event(plan *api.Plan, job, operator string) *api.Event {
	return &api.Event{
		Type: api.TypePlan, Outcome: string(plan.State), Plan: plan.ID, Job: job, Client: plan.Client, Route: plan.Route,
		Operator: operator, Reason: plan.Reason, Summary: fmt.Sprintf("%s at %.7s", plan.Playbook, plan.Commit.Hash),
	}
}

func load(s *store.Session, id string) (plan *api.Plan, private []byte, err error) {
	var record, body []byte
	if !s.Get("SELECT record, body, private FROM plans WHERE id = ?", store.Args{store.Text(id)}, &record, &body, &private) {
		return nil, nil, source.ErrNoPlan
	}
	if err = json.Unmarshal(record, &plan, api.JSON); err == nil {
		err = json.Unmarshal(body, &plan.Body, api.JSON)
	}
	return plan, private, err
}

// Get implements source.Plans.
func (p *Plans) Get(ctx context.Context, id string) (plan *api.Plan, private []byte, err error) {
	err = p.journal.DB().Read(ctx, func(s *store.Session) error {
		plan, private, err = load(s, id)
		// An apply that died with its hub has left no record of its own.
		if err == nil && plan.ApplyJob != "" && plan.Body != nil && plan.Body.Actual == nil &&
			s.Get("SELECT id FROM jobs WHERE id = ? AND state = 'interrupted'", store.Args{plan.ApplyJob}, new(string)) {
			plan.Body.Actual = &api.Actual{Outcome: api.Interrupted}
		}
		return err
	})
	return plan, private, err
}

func headers(s *store.Session, query string, args ...any) []*api.Plan {
	var plans []*api.Plan
	for _, record := range store.Column[[]byte](s, "SELECT record FROM plans "+query, args...) {
		plan := new(api.Plan)
		s.Check(json.Unmarshal(record, plan, api.JSON))
		plans = append(plans, plan)
	}
	return plans
}

const whereReady = "WHERE state = 'ready' ORDER BY seq DESC"

// Ready implements source.Plans.
func (p *Plans) Ready(ctx context.Context) (plans []*api.Plan, err error) {
	err = p.journal.DB().Read(ctx, func(s *store.Session) error { plans = headers(s, whereReady); return nil })
	return plans, err
}

// List returns plans without bodies, newest first, after the one named before.
func (p *Plans) List(ctx context.Context, before string, limit int) (plans []*api.Plan, err error) {
	err = p.journal.DB().Read(ctx, func(s *store.Session) error {
		seq := int64(math.MaxInt64)
		if before != "" && !s.Get("SELECT seq FROM plans WHERE id = ?", store.Args{store.Text(before)}, &seq) {
			return source.ErrNoPlan
		}
		plans = headers(s, "WHERE seq < ? ORDER BY seq DESC LIMIT ?", seq, limit)
		return nil
	})
	return plans, err
}

// Update implements source.Plans.
func (p *Plans) Update(_ context.Context, id string, change func(*api.Plan) error) error {
	return p.journal.Commit(func(tx *journal.Tx) error { return update(tx, id, "", change) })
}

func update(tx *journal.Tx, id, operator string, change func(*api.Plan) error) error {
	plan, _, err := load(tx.Session, id)
	if err != nil {
		return err
	}
	before := plan.State
	if err := change(plan); err != nil {
		return err
	}
	record, body, err := encode(plan)
	if err != nil {
		return err
	}
	tx.Exec("UPDATE plans SET state = ?, record = ?, body = ? WHERE id = ?", string(plan.State), record, body, id)
	if plan.State == before {
		return nil
	}
	tx.Append(event(plan, plan.ApplyJob, operator))
	jobs.MarkStaleWhere(tx, func(job *jobs.Job) string {
		switch {
		// A job that is being checked finds out by itself, and can say more.
		case job.Target.Plan != id || job.Owner != "" && operator == "":
			return ""
		case plan.State == api.PlanUsed:
			return fmt.Sprintf("the plan %s was already applied, by job %s", id, plan.ApplyJob)
		}
		return fmt.Sprintf("the plan %s is %s: %s", id, plan.State, plan.Reason)
	})
	return nil
}

// Discard ends a ready plan. For any other it returns a *source.Refusal.
func (p *Plans) Discard(id, operator, reason string) error {
	return p.journal.Commit(func(tx *journal.Tx) error {
		return update(tx, id, operator, func(plan *api.Plan) error {
			if plan.State != api.PlanReady {
				return source.Refuse("the plan %s is already %s", id, plan.State)
			}
			if plan.State, plan.Reason = api.PlanDiscarded, "the operator "+operator+" discarded it"; reason != "" {
				plan.Reason += " (" + reason + ")"
			}
			return nil
		})
	})
}

// overdue returns the ready plans that expired before an apply of them was approved.
func overdue(s *store.Session) (plans []*api.Plan) {
	for _, plan := range headers(s, whereReady) {
		if time.Now().After(plan.Expires) &&
			!s.Get("SELECT id FROM jobs WHERE open = 1 AND plan = ? AND state IN ('queued', 'running')", store.Args{plan.ID}, new(string)) {
			plans = append(plans, plan)
		}
	}
	return plans
}

// Expire marks the overdue plans stale.
func (p *Plans) Expire(ctx context.Context) error {
	var due bool
	if err := p.journal.DB().Read(ctx, func(s *store.Session) error { due = overdue(s) != nil; return nil }); err != nil || !due {
		return err
	}
	return p.journal.Commit(func(tx *journal.Tx) error {
		markStale(tx, overdue(tx.Session), "it expired before it was approved")
		return nil
	})
}

// MarkCopied ends the ready plans of a store that was restored from a copy.
func MarkCopied(tx *journal.Tx) {
	markStale(tx, headers(tx.Session, whereReady), "the store was restored from a copy, and the plan may have been applied since that was made")
}

func markStale(tx *journal.Tx, plans []*api.Plan, reason string) {
	for _, plan := range plans {
		tx.Check(update(tx, plan.ID, "", func(plan *api.Plan) error {
			plan.State, plan.Reason = api.PlanStale, reason
			return nil
		}))
	}
}

// Prune drops the ended plans that were made at or before that event.
func Prune(tx *journal.Tx, through int64) {
	tx.Exec("DELETE FROM plans WHERE seq <= ? AND state <> 'ready' AND id NOT IN (SELECT plan FROM jobs WHERE open = 1 AND plan IS NOT NULL)", through)
}
