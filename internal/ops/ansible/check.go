package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/plan"
)

type checkArgs struct {
	Playbook string `json:"playbook" jsonschema:"a name that the playbooks_list tool gives"`
	Limit    string `json:"limit,omitempty" jsonschema:"hosts or groups of the inventory, separated by commas, as in web,db-1; * and ? match names, and !name leaves one out. Omit it for all hosts"`
}

// checked returns the arguments as Ansible is given them, or a refusal.
func (a *Ansible) checked(call *source.Call, args checkArgs) (checkArgs, error) {
	if !listed(a.cfg.Playbooks, args.Playbook) {
		return args, source.Refuse("The playbook %q is not on the allow-list (%s). The playbooks_list tool gives the names.",
			plan.Shorten(args.Playbook, maxPlaybookName), strings.Join(a.cfg.Playbooks, ", "))
	}
	// An empty limit is more likely a variable that was never set than a wish for all hosts.
	given, err := rawjson.Parse(call.Arguments())
	if err == nil && given.Get("limit") != nil {
		args.Limit, err = parseLimit(args.Limit)
	}
	return args, err
}

func (a *Ansible) resolveCheck(_ context.Context, call *source.Call, args checkArgs) (source.Target, error) {
	args, err := a.checked(call, args)
	if err != nil {
		return source.Target{}, err
	}
	return source.Target{
		Identity: fmt.Sprintf("%s %q %q", a.setup, args.Playbook, args.Limit),
		Lane:     lane, Shared: true, PreApproved: "the playbook is on the allow-list",
		Preview: api.Preview{
			Summary: "check " + path.Base(args.Playbook), Scope: plan.Shorten(cmp.Or(args.Limit, "all hosts"), 40),
			Facts: []api.Fact{{Label: "playbook", Value: args.Playbook}, {Label: "limit", Value: cmp.Or(args.Limit, "all hosts")}},
		},
	}, nil
}

func (a *Ansible) check(ctx context.Context, call *source.Call, args checkArgs) (rawjson.Object, error) {
	args, err := a.checked(call, args)
	if err != nil {
		return nil, err
	}
	ctx, cancel := withTimeout(ctx, "check_timeout", a.cfg.CheckTimeout)
	defer cancel()
	call.Job.Status("fetching the playbook repository")
	head, err := a.fetch(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	made, joined := a.joinable(ctx, call.Job, args, head)
	if !joined {
		made, err = a.makePlan(ctx, call.Job, args, head)
	}
	if failed, ok := errors.AsType[*failedError](err); ok {
		var text plan.Text
		text.Line("The check of %s at %s gives no plan: %s.\n", args.Playbook, describeCommit(head), failed.why)
		for _, detail := range failed.details {
			text.Line("%s", detail)
		}
		return source.ErrorResult(text.End("There is nothing to apply. Correct the cause, and check again.")), nil
	} else if err != nil {
		return nil, err
	}
	return a.publish(ctx, call, made)
}

// joinable finds the plan of an identical check that ended after this job was asked for, with no apply since.
func (a *Ansible) joinable(ctx context.Context, job source.Job, args checkArgs, head api.Commit) (stored, bool) {
	ready, _ := a.opts.Plans.Ready(ctx) // Without the list, the check simply runs.
	for _, p := range ready {
		if p.Playbook != args.Playbook || p.Limit != args.Limit || p.Commit.Hash != head.Hash || p.Overtaken ||
			p.Unguarded != listed(a.cfg.SkipDriftGuard, p.Playbook) || !time.Now().Before(p.Expires) {
			continue
		}
		if s, err := a.load(ctx, p.ID); err == nil && s.State == api.PlanReady && s.Setup == a.setup && s.Checked.After(job.Created()) {
			job.Print("An identical check has just ended. This plan is a copy of its result.")
			return s, true
		}
	}
	return stored{}, false
}

func (a *Ansible) makePlan(ctx context.Context, job source.Job, args checkArgs, head api.Commit) (stored, error) {
	workspace, closeWorkspace, err := a.open(ctx, head.Hash)
	if err != nil {
		return stored{}, unavailable(err)
	}
	defer closeWorkspace()
	if info, err := os.Stat(filepath.Join(workspace.Dir, args.Playbook)); err != nil || info.IsDir() {
		return stored{}, &failedError{why: "that commit has no such playbook; the playbooks_list tool gives the names"}
	}
	head.Subject = workspace.Masker.Text(head.Subject)
	s := stored{
		Plan:    &api.Plan{Playbook: args.Playbook, Limit: args.Limit, Commit: head, Unguarded: listed(a.cfg.SkipDriftGuard, args.Playbook)},
		private: private{Setup: a.setup},
	}
	job.Status(fmt.Sprintf("checking %s at %.7s", args.Playbook, head.Hash))
	if args.Limit != "" || s.Unguarded {
		if s.Inventory, err = inventory(ctx, workspace, args.Limit); err != nil {
			return stored{}, err
		}
	}
	made, err := a.simulate(ctx, workspace, job, args.Playbook, args.Limit)
	if err != nil {
		return stored{}, fmt.Errorf("the check was interrupted, and gives no plan: %w. Tasks with check_mode: false may have run, so the host state is unknown", err)
	}
	s.Body, s.Hosts, s.Steps, s.Changes = made.Body, made.Hosts, made.Steps, made.Changes()
	s.Checked = time.Now()
	s.Expires = s.Checked.Add(a.cfg.PlanExpires)
	return s, nil
}

// publish stores a plan as the caller's own.
func (a *Ansible) publish(ctx context.Context, call *source.Call, s stored) (rawjson.Object, error) {
	own, body := *s.Plan, *s.Body
	s.Plan, own.Body = &own, &body
	s.ID, s.State, s.Created = source.NewID("p"), api.PlanReady, time.Now()
	s.Route, s.Client, s.CheckJob = call.Route, call.Client, call.Job.ID()
	var err error
	if body.Previous, err = a.compare(ctx, call.PreviousPlan, s); err == nil {
		err = a.store(ctx, s)
	}
	if err != nil {
		return source.ErrorResult(fmt.Sprintf("The check ran, but its plan could not be stored: %v. Check again.", err)), nil
	}
	call.Job.Made(s.ID)
	return source.StructuredResult(describePlan(s.Plan), map[string]any{
		"plan_id": s.ID, "playbook": s.Playbook, "commit": s.Commit, "expires": s.Expires.UTC().Truncate(time.Second),
		"hosts": len(s.Hosts), "changes": s.Changes, "blind_spots": len(body.BlindSpots),
	})
}

func (a *Ansible) compare(ctx context.Context, previous string, now stored) (*api.Comparison, error) {
	if previous == "" {
		return nil, nil
	}
	was, err := a.load(ctx, previous)
	if err != nil {
		return nil, fmt.Errorf("read plan %s: %w", previous, err)
	}
	lines := plan.Difference(was.content(), now.content())
	if was.Commit.Hash != now.Commit.Hash && len(now.Body.BlindSpots) > 0 {
		lines = slices.Insert(lines, 0, "@@ the commit differs, so what the check cannot show may differ too @@",
			"-"+describeCommit(was.Commit), "+"+describeCommit(now.Commit))
	}
	return &api.Comparison{Plan: previous, Identical: len(lines) == 0, Lines: lines}, nil
}

func describePlan(p *api.Plan) string {
	var text plan.Text
	text.Line("Plan %s: %s at %s, on %s.", p.ID, p.Playbook, describeCommit(p.Commit), plan.HostList(p.Hosts))
	if p.Changes == 0 && len(p.Body.BlindSpots) == 0 {
		return text.End("No changes: every task was simulated, and the hosts already match. There is nothing to apply.")
	}
	text.Line("%s.", strings.Join(scope(p), ", "))
	text.Body(p.Body)
	return text.End(fmt.Sprintf("Nothing is applied yet. To apply it, call the ansible_apply tool with plan_id %q and a reason, before %s.",
		p.ID, p.Expires.UTC().Format(time.RFC3339)))
}

// scope never says "0 changes" of a plan with blind spots.
func scope(p *api.Plan) []string {
	parts := []string{plan.Count(len(p.Hosts), "host")}
	blind := len(p.Body.BlindSpots)
	if p.Changes > 0 || blind == 0 {
		parts = append(parts, plan.Count(p.Changes, "change"))
	}
	if blind > 0 {
		parts = append(parts, plan.Count(blind, "blind spot"))
	}
	return parts
}
