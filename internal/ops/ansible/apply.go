package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/plan"
	"hubd/internal/ops/ansible/runner"
)

const (
	// resolvePatience is how long a request waits to learn whether the branch has moved.
	resolvePatience = 10 * time.Second
	// retryPause keeps the hub's retries of a queued apply from hammering a git or Galaxy server.
	retryPause = 15 * time.Second
	// maxWarnings bounds a preview, which is in every list of jobs. The plan has them all.
	maxWarnings = 20
)

type outage struct {
	err error
	at  time.Time
}

type applyArgs struct {
	PlanID string `json:"plan_id" jsonschema:"the plan_id that the ansible_check tool gave you"`
	Reason string `json:"reason,omitempty" jsonschema:"why the change is needed, for the operator who decides"`
}

// applicable returns the caller's plan if it is ready and fits the config, or else a refusal.
func (a *Ansible) applicable(ctx context.Context, call *source.Call, id string) (stored, error) {
	s, err := a.load(ctx, id)
	if errors.Is(err, source.ErrNoPlan) || err == nil && call.Route != api.OperatorRoute && (s.Route != call.Route || s.Client != call.Client) {
		return s, source.Refuse("You have no plan %q. The ansible_check tool makes one, and gives its plan_id.", plan.Shorten(id, 40))
	}
	switch {
	case err != nil:
		return s, unavailable(err)
	case s.State != api.PlanReady:
		return s, notReady(s.Plan)
	case s.Setup != a.setup:
		return s, a.refuseStale(ctx, id, "the hub's repository or inventory settings have changed")
	case !listed(a.cfg.Playbooks, s.Playbook):
		return s, a.refuseStale(ctx, id, s.Playbook+" is no longer on the allow-list")
	}
	return s, nil
}

func notReady(p *api.Plan) error {
	switch p.State {
	case api.PlanUsed:
		return source.Refuse("Plan %s was already applied, by job %s, and a plan is applied only once. Run the check again for a new plan.", p.ID, p.ApplyJob)
	case api.PlanDiscarded:
		return source.Refuse("Plan %s was discarded (%s). Run the check again for a new plan.", p.ID, cmp.Or(p.Reason, "no reason was given"))
	}
	return staleRefusal(p.ID, p.Reason)
}

// onBranch refuses a plan whose commit is no longer the branch's. Otherwise that commit is now fetched.
func (a *Ansible) onBranch(ctx context.Context, s stored) error {
	head, err := a.head(ctx)
	if err != nil {
		return unavailable(err)
	}
	if reason := outdated(s.Plan, head); reason != "" {
		return a.refuseStale(ctx, s.ID, reason)
	}
	return nil
}

func (a *Ansible) resolveApply(ctx context.Context, call *source.Call, args applyArgs) (source.Target, error) {
	s, err := a.applicable(ctx, call, args.PlanID)
	if err != nil {
		return source.Target{}, err
	}
	if !time.Now().Before(s.Expires) {
		return source.Target{}, a.refuseStale(ctx, s.ID, "it expired at "+s.Expires.UTC().Format(time.RFC3339))
	}
	ctx, cancel := context.WithTimeout(ctx, resolvePatience)
	defer cancel()
	// A repository that is down need not stop a decision: the branch is fetched again before the run.
	if err := a.onBranch(ctx, s); err != nil && !errors.Is(err, source.ErrUnavailable) {
		return source.Target{}, err
	}
	return source.Target{
		Identity: s.ID + " " + s.Commit.Hash, Plan: s.ID, Deadline: s.Expires,
		Lane: lane, Priority: 1, Preview: preview(s.Plan),
	}, nil
}

func preview(p *api.Plan) api.Preview {
	var warnings []string
	for _, spot := range p.Body.BlindSpots {
		if len(warnings) < maxWarnings && len(spot.Text) <= maxPrinted {
			warnings = append(warnings, spot.Text)
		}
	}
	if more := len(p.Body.BlindSpots) - len(warnings); more > 0 {
		warnings = append(warnings, "The plan has "+plan.Count(more, "further blind spot"))
	}
	if p.Unguarded {
		warnings = append(warnings, "The drift guard is off for this playbook: the hosts are not checked again before the apply")
	}
	return api.Preview{
		Summary: "apply " + path.Base(p.Playbook), Scope: strings.Join(scope(p), "  "), Warnings: warnings,
		Facts: []api.Fact{
			{Label: "playbook", Value: p.Playbook}, {Label: "commit", Value: describeCommit(p.Commit)},
			{Label: "hosts", Value: plan.HostList(p.Hosts)},
		},
	}
}

// approved returns a plan that can be applied now. After its approval, expiry no longer matters.
func (a *Ansible) approved(ctx context.Context, call *source.Call, id string) (stored, error) {
	s, err := a.applicable(ctx, call, id)
	if err == nil {
		err = a.onBranch(ctx, s)
	}
	return s, err
}

// checkout returns an approved plan, and a clean checkout of its commit.
func (a *Ansible) checkout(ctx context.Context, call *source.Call, id string) (stored, *runner.Workspace, func(), error) {
	s, err := a.approved(ctx, call, id)
	if err != nil {
		return s, nil, nil, err
	}
	workspace, closeWorkspace, err := a.open(ctx, s.Commit.Hash)
	if err != nil {
		return s, nil, nil, unavailable(err)
	}
	return s, workspace, closeWorkspace, nil
}

// recheckApply is the drift guard.
func (a *Ansible) recheckApply(ctx context.Context, call *source.Call, args applyArgs) error {
	if last := a.outage.Load(); last != nil && time.Since(last.at) < retryPause {
		return last.err
	}
	call.Job.Status("checking that the hosts still match the plan; nothing is applied yet")
	limited, cancel := withTimeout(ctx, "check_timeout", a.cfg.CheckTimeout)
	defer cancel()
	s, workspace, closeWorkspace, err := a.checkout(limited, call, args.PlanID)
	if errors.Is(err, source.ErrUnavailable) && ctx.Err() == nil {
		a.outage.Store(&outage{err, time.Now()})
	}
	if err != nil {
		return err
	}
	defer closeWorkspace()
	difference, err := a.drift(limited, workspace, call.Job, s)
	reason := "the hosts no longer match what was reviewed"
	switch failed, isFailure := errors.AsType[*failedError](err); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isFailure:
		reason = "the check before the apply gave no plan: " + failed.why
		for _, detail := range failed.details[:min(len(failed.details), maxWarnings)] {
			difference = append(difference, " "+strings.ReplaceAll(detail, "\n", "\n "))
		}
	case err != nil:
		reason = "the check before the apply was interrupted: " + err.Error()
	case len(difference) == 0:
		// The check may have taken long enough for the branch to move.
		_, err := a.approved(ctx, call, s.ID)
		return err
	}
	refusal := a.refuseStale(ctx, s.ID, reason)
	refusal.Detail = strings.Join(difference, "\n")
	return refusal
}

// drift returns how the hosts now differ from the plan. Without the guard, it only
// makes sure that an inventory which is not in git still gives the same hosts.
func (a *Ansible) drift(ctx context.Context, workspace *runner.Workspace, job source.Job, s stored) ([]string, error) {
	if s.Unguarded && listed(a.cfg.SkipDriftGuard, s.Playbook) {
		hosts, err := inventory(ctx, workspace, s.Limit)
		if err != nil || slices.Equal(hosts, s.Inventory) {
			return nil, err
		}
		return plan.Difference(&plan.Plan{Hosts: s.Inventory}, &plan.Plan{Hosts: hosts}), nil
	}
	job.Print("Checking that the hosts still match plan " + s.ID + ". Nothing is applied yet.")
	now, err := a.simulate(ctx, workspace, job, s.Playbook, s.Limit)
	if err != nil {
		return nil, err
	}
	return plan.Difference(s.content(), now), nil
}

func (a *Ansible) apply(ctx context.Context, call *source.Call, args applyArgs) (rawjson.Object, error) {
	ctx, cancel := withTimeout(ctx, "apply_timeout", a.cfg.ApplyTimeout)
	defer cancel()
	s, workspace, closeWorkspace, err := a.checkout(ctx, call, args.PlanID)
	if err != nil {
		return nil, err
	}
	defer closeWorkspace()
	if err := a.claim(ctx, s, call.Job.ID()); err != nil {
		return nil, err
	}
	call.Job.Status(fmt.Sprintf("applying %s at %.7s", s.Playbook, s.Commit.Hash))
	call.Job.Print("Applying plan " + s.ID + ".")
	recorder := plan.NewRecorder(s.content(), workspace.Masker)
	result, err := play(ctx, workspace, call.Job, runner.Run{Playbook: s.Playbook, Limit: s.Limit, Handle: recorder.Handle})
	actual := &api.Actual{Outcome: api.Succeeded, Recap: result.recap, Tasks: recorder.Tasks()}
	if err != nil {
		actual.Outcome = api.Interrupted
	} else if result.Code != 0 {
		actual.Outcome = api.Failed
	}
	a.record(context.WithoutCancel(ctx), s.ID, actual)
	if err != nil {
		return nil, fmt.Errorf("the apply of plan %s was interrupted: %w. The host state is unknown: some tasks may have run, "+
			"and one may still be running on a host. Run a check to see what is left to do", s.ID, err)
	}
	return describeApply(s.Plan, actual, result)
}

// claim marks the plan used. Of two applies, only one gets past it.
func (a *Ansible) claim(ctx context.Context, s stored, job string) error {
	err := a.overtake(ctx, s)
	if err == nil {
		err = a.opts.Plans.Update(ctx, s.ID, func(p *api.Plan) error {
			if p.State != api.PlanReady {
				return notReady(p)
			}
			p.State, p.ApplyJob = api.PlanUsed, job
			return nil
		})
	}
	if _, refused := errors.AsType[*source.Refusal](err); err != nil && !refused {
		return unavailable(err)
	}
	return err
}

func (a *Ansible) record(ctx context.Context, id string, actual *api.Actual) {
	err := a.opts.Plans.Update(ctx, id, func(p *api.Plan) error {
		p.Body.Actual = actual
		return nil
	})
	if err != nil {
		// The job's own result still says what was done.
		a.opts.Log.Error("what an apply did was not stored with its plan", "plan", id, "error", err)
	}
}

func describeApply(p *api.Plan, actual *api.Actual, result ran) (rawjson.Object, error) {
	var text plan.Text
	last := "The plan is now used. For more changes, run a new check."
	if actual.Outcome == api.Succeeded {
		text.Line("Applied plan %s: %s at %s.", p.ID, p.Playbook, describeCommit(p.Commit))
	} else {
		text.Line("The apply of plan %s failed (exit code %d): %s at %s.", p.ID, result.Code, p.Playbook, describeCommit(p.Commit))
		for _, line := range append(result.errors, result.failures[:min(len(result.failures), maxWarnings)]...) {
			text.Line("%s", line)
		}
		last = "What changed before the failure stays changed. Run a new check to see what is left to do."
	}
	if result.Err != nil || result.Started && !result.Finished {
		text.Line("Some of Ansible's events were lost, so what follows is incomplete.")
	}
	text.Actual(actual)
	reply, err := source.StructuredResult(text.End(last), map[string]any{"plan_id": p.ID, "outcome": actual.Outcome, "recap": actual.Recap})
	if actual.Outcome != api.Succeeded {
		reply = reply.With("isError", []byte("true"))
	}
	return reply, err
}
