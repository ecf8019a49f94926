// Package ansible offers the tools that check a playbook and apply the plan that the check made.
//
// The hub owns approvals, the queue and the store of plans. All that an apply needs is in
// that store or in git, so any replica can run it; the local folder is only a cache.
package ansible

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/runner"
	"hubd/internal/ops/ansible/supervisor"
)

// lane lets one check or apply run at a time.
const lane = "ansible"

// Options are what the hub lends to the tools.
type Options struct {
	// Dir is a private folder in state_dir.
	Dir    string
	Plans  source.Plans
	Masker *mask.Masker
	// Digest is keyed, and the same on every replica.
	Digest func([]byte) string
	Log    *slog.Logger
}

// Ansible is safe for concurrent use, also beside an instance of an earlier config.
type Ansible struct {
	cfg    *config.Ansible
	opts   Options
	runner *runner.Runner
	// setup is the digest of the settings that decide what a plan means.
	setup string

	// listing holds the last one. Whoever takes it out may renew it, and puts it back.
	listing chan listing
	// outage is the last reason for which the drift guard could not start.
	outage atomic.Pointer[outage]

	stop    context.CancelFunc
	stopped chan struct{}
}

// New removes what a crash left behind, and starts to watch the branch. It uses no network itself.
func New(cfg *config.Ansible, opts Options) (*Ansible, error) {
	return newAnsible(cfg, opts, watchInterval)
}

func newAnsible(cfg *config.Ansible, opts Options, watchEvery time.Duration) (*Ansible, error) {
	ctx, stop := context.WithCancel(context.Background())
	a := &Ansible{
		cfg: cfg, opts: opts, runner: runner.New(cfg, opts.Dir, opts.Masker), stop: stop, stopped: make(chan struct{}),
		listing: make(chan listing, 1),
		setup:   opts.Digest(fmt.Appendf(nil, "%q", []string{cfg.Repo, cfg.Ref, cfg.Dir, cfg.Inventory, cfg.Requirements})),
	}
	a.listing <- listing{}
	if err := a.runner.Tidy(); err != nil {
		stop()
		return nil, fmt.Errorf("clear Ansible's workspace: %w", err)
	}
	go a.watch(ctx, watchEvery)
	return a, nil
}

// Close stops watching the branch. Calls go on until their own contexts end.
func (a *Ansible) Close() {
	a.stop()
	<-a.stopped
}

// Supervise must be the first call in main. It returns at once, unless this
// process was started to supervise a run: then it never returns.
func Supervise() { supervisor.Main() }

// Tools returns playbooks_list, ansible_check and ansible_apply.
func (a *Ansible) Tools() []source.Tool {
	return []source.Tool{
		source.NewTool(source.Spec[struct{}]{
			Name: "playbooks_list",
			Description: "List the Ansible playbooks that may be checked and applied, as they are on the branch now. " +
				"Pass one of the names to the ansible_check tool.",
			Run: a.listPlaybooks,
		}),
		source.NewTool(source.Spec[checkArgs]{
			Name: "ansible_check",
			Description: "Run a playbook with --check --diff at the branch's newest commit, and store the result as a plan. " +
				"Returns plan_id, what the check could not show, and the diff of each task (secrets masked, cut near 40 kB). " +
				"It applies nothing, but tasks marked check_mode: false do run. A failed check gives no plan. " +
				"Runs queue, one at a time, and may take minutes: if you get a ticket, call hub_wait. " +
				"To make the changes, pass plan_id to the ansible_apply tool within " + a.cfg.PlanExpires.String() + ".",
			Resolve: a.resolveCheck, Run: a.check,
		}),
		source.NewTool(source.Spec[applyArgs]{
			Name: "ansible_apply",
			Description: "Apply a plan that you made with the ansible_check tool: its commit, playbook and limit, once. " +
				"An operator usually has to approve it first, so give a reason; if you get a ticket, call hub_wait. " +
				"It is refused when the plan has expired, the branch has moved or the hosts have changed since: then check again. " +
				"Returns the recap, and what was planned against what was done.",
			Resolve: a.resolveApply, Recheck: a.recheckApply, Run: a.apply,
		}),
	}
}

// open returns a clean checkout, and the function that removes it.
func (a *Ansible) open(ctx context.Context, commit string) (*runner.Workspace, func(), error) {
	workspace, err := a.runner.Open(ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	return workspace, func() {
		if err := workspace.Close(); err != nil {
			a.opts.Log.Warn("Ansible's workspace was not removed", "error", err)
		}
	}, nil
}

// unavailable marks an error after which nothing was done, and trying again may work.
func unavailable(err error) error { return fmt.Errorf("%w: %w", source.ErrUnavailable, err) }
