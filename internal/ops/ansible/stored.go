package ansible

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/plan"
)

// watchInterval is how often the branch is fetched while plans are ready.
const watchInterval = 15 * time.Second

// private is the part of a plan that is stored and never shown.
type private struct {
	// Setup is Ansible.setup at the time of the check.
	Setup string `json:"setup"`
	// Checked is when the check ended. A copied plan keeps it.
	Checked time.Time   `json:"checked"`
	Steps   []plan.Step `json:"steps"`
	// Inventory holds the hosts that the limit picked, for a plan without the drift guard.
	Inventory []string `json:"inventory,omitempty"`
}

// stored is a whole plan as the hub keeps it.
type stored struct {
	*api.Plan
	private
}

func (s stored) content() *plan.Plan { return &plan.Plan{Body: s.Body, Hosts: s.Hosts, Steps: s.Steps} }

func (a *Ansible) load(ctx context.Context, id string) (stored, error) {
	public, data, err := a.opts.Plans.Get(ctx, id)
	if err != nil {
		return stored{}, err
	}
	s := stored{Plan: public}
	return s, json.Unmarshal(data, &s.private)
}

func (a *Ansible) store(ctx context.Context, s stored) error {
	data, err := json.Marshal(s.private)
	if err != nil {
		return err
	}
	return a.opts.Plans.Add(ctx, s.Plan, data)
}

// errNotReady leaves a plan alone that someone else has ended first.
var errNotReady = errors.New("the plan is no longer ready")

func (a *Ansible) updateReady(ctx context.Context, id string, change func(*api.Plan)) error {
	err := a.opts.Plans.Update(ctx, id, func(p *api.Plan) error {
		if p.State != api.PlanReady {
			return errNotReady
		}
		change(p)
		return nil
	})
	if errors.Is(err, errNotReady) {
		return nil
	}
	return err
}

func (a *Ansible) markStale(ctx context.Context, id, reason string) error {
	return a.updateReady(ctx, id, func(p *api.Plan) { p.State, p.Reason = api.PlanStale, reason })
}

// refuseStale marks a plan stale, and returns the refusal that says so.
func (a *Ansible) refuseStale(ctx context.Context, id, reason string) *source.Refusal {
	if err := a.markStale(ctx, id, reason); err != nil {
		// It is refused again for the same cause, marked or not.
		a.opts.Log.Warn("a plan was not marked stale", "plan", id, "error", err)
	}
	return staleRefusal(id, reason)
}

func staleRefusal(id, reason string) *source.Refusal {
	return &source.Refusal{Reason: fmt.Sprintf("Plan %s is stale: %s. Nothing was applied. Run the check again for a new plan.", id, reason)}
}

// outdated says how the branch has moved since a plan was made, if it has.
func outdated(p *api.Plan, head api.Commit) string {
	if p.Commit.Hash == head.Hash {
		return ""
	}
	return fmt.Sprintf("the branch moved from %.7s to %s", p.Commit.Hash, describeCommit(head))
}

func describeCommit(commit api.Commit) string {
	return fmt.Sprintf("%.7s %q by %s", commit.Hash, commit.Subject, commit.Author)
}

// head returns the branch's commit, masked.
func (a *Ansible) head(ctx context.Context) (api.Commit, error) {
	head, err := a.runner.Repo.Fetch(ctx)
	head.Subject = plan.Shorten(a.opts.Masker.Text(head.Subject), 200)
	return head, err
}

// fetch returns the branch's commit, and marks the plans of any other commit stale.
func (a *Ansible) fetch(ctx context.Context) (api.Commit, error) {
	// Listed after the fetch, a plan could be of a newer commit than the one fetched.
	ready, err := a.opts.Plans.Ready(ctx)
	if err != nil {
		return api.Commit{}, err
	}
	head, err := a.head(ctx)
	if err != nil {
		return head, err
	}
	for _, p := range ready {
		if reason := outdated(p, head); reason != "" {
			err = errors.Join(err, a.markStale(ctx, p.ID, reason))
		}
	}
	return head, err
}

// watch takes a request off the operator's screen soon after its branch has moved.
func (a *Ansible) watch(ctx context.Context, interval time.Duration) {
	defer close(a.stopped)
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		ready, err := a.opts.Plans.Ready(ctx)
		if len(ready) > 0 {
			_, err = a.fetch(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			a.opts.Log.Warn("cannot tell whether the playbook branch has moved", "error", a.opts.Masker.Text(err.Error()))
		}
		failing = err != nil
	}
}

// overtake tells the other ready plans that an apply is about to change hosts. One
// without the drift guard would not notice, so it goes stale if they share a host.
func (a *Ansible) overtake(ctx context.Context, applied stored) error {
	ready, err := a.opts.Plans.Ready(ctx)
	if err != nil {
		return err
	}
	touched := applied.content().Touches()
	for _, p := range ready {
		if p.ID == applied.ID {
			continue
		}
		shared, err := a.unguardedHosts(ctx, p, touched)
		switch {
		case err != nil:
		case len(shared) > 0:
			err = a.markStale(ctx, p.ID, fmt.Sprintf("plan %s was applied to %s since the check", applied.ID, plan.HostList(shared)))
		case !p.Overtaken:
			err = a.updateReady(ctx, p.ID, func(p *api.Plan) { p.Overtaken = true })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unguardedHosts returns those of the sorted hosts that p would act on without checking them again.
func (a *Ansible) unguardedHosts(ctx context.Context, p *api.Plan, hosts []string) ([]string, error) {
	if !p.Unguarded {
		return nil, nil
	}
	s, err := a.load(ctx, p.ID)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.content().Touches(), func(host string) bool {
		_, shared := slices.BinarySearch(hosts, host)
		return !shared
	}), nil
}
