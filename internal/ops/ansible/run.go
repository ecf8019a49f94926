package ansible

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/plan"
	"hubd/internal/ops/ansible/runner"
	"hubd/internal/ops/ansible/supervisor"
)

// maxStderr is how much of the end of Ansible's own errors is passed on.
const maxStderr = 4000

// errTimeout is in the cause of a context that check_timeout or apply_timeout has ended.
var errTimeout = errors.New("it timed out")

func withTimeout(ctx context.Context, key string, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s (ops.ansible.%s)", errTimeout, limit, key))
}

// failedError is a check that ran to its end and gives no plan. It is masked.
type failedError struct {
	// why completes "The check gives no plan:".
	why     string
	details []string
}

func (e *failedError) Error() string { return e.why }

// ran is a run that has ended, in whatever way.
type ran struct {
	runner.Report

	recap []api.Recap
	// failures are those of tasks, and errors are Ansible's own. Both are masked.
	failures, errors []string
}

// play runs a playbook and reports it to the job. It returns an error only if the run was cut short.
func play(ctx context.Context, workspace *runner.Workspace, job source.Job, run runner.Run) (ran, error) {
	progress, handle := newProgress(job, workspace.Masker, run.Check), run.Handle
	run.Handle = func(event callback.Event) {
		progress.handle(event)
		handle(event)
	}
	report, err := workspace.Playbook(ctx, run)
	result := ran{Report: report, recap: progress.finish(report.Summary), failures: progress.failures, errors: lastLines(workspace, report.Stderr)}
	for _, line := range result.errors {
		job.Print(line)
	}
	if err == nil && supervisor.Interrupted(report.Code) {
		err = fmt.Errorf("ansible-playbook was killed or crashed (exit code %d)", report.Code)
	}
	return result, err
}

// lastLines masks what Ansible printed on stderr, and then cuts it.
func lastLines(workspace *runner.Workspace, stderr string) []string {
	text := workspace.Masker.Text(stderr)
	if len(text) > maxStderr {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxStderr:], "")
	}
	if strings.Contains(text, "vault secrets") {
		text += "\nThe operator should check ops.ansible.vault_password_file in the hub's config."
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// simulate runs a check. It returns a *failedError for one that gives no plan.
func (a *Ansible) simulate(ctx context.Context, workspace *runner.Workspace, job source.Job, playbook, limit string) (*plan.Plan, error) {
	builder := plan.NewBuilder(plan.Options{Masker: workspace.Masker, Digest: a.opts.Digest, Workspace: a.runner.Root()})
	result, err := play(ctx, workspace, job, runner.Run{Playbook: playbook, Limit: limit, Check: true, Handle: builder.Handle})
	if err != nil {
		return nil, err
	}
	// Exit code 0 alone proves little: Ansible gives it for a play without hosts, and for a broken plugin.
	switch {
	case result.Code != 0:
		return nil, &failedError{fmt.Sprintf("it failed (exit code %d)", result.Code), append(result.errors, result.failures...)}
	case result.Err != nil:
		return nil, &failedError{"its record is incomplete", []string{workspace.Masker.Text(result.Err.Error())}}
	case !result.Started || !result.Finished:
		return nil, &failedError{"it ended before its recap", result.errors}
	case len(result.Recap) == 0:
		return nil, &failedError{"no task ran on any host; the playbook's plays and the limit may have no host in common", result.errors}
	}
	made, err := builder.Plan(result.recap)
	if err != nil {
		return nil, &failedError{why: err.Error()}
	}
	return made, nil
}

// inventory returns the hosts that a limit picks, or a *failedError. Without a limit
// there may be none, as for a playbook that runs only on the implicit localhost.
func inventory(ctx context.Context, workspace *runner.Workspace, limit string) ([]string, error) {
	hosts, err := workspace.Hosts(ctx, limit)
	if exit, ok := errors.AsType[*supervisor.ExitError](err); ok {
		if limit == "" {
			return nil, &failedError{"the inventory cannot be read", lastLines(workspace, exit.Stderr)}
		}
		return nil, &failedError{fmt.Sprintf("the inventory does not resolve %q", limit), append(lastLines(workspace, exit.Stderr), limitHelp)}
	}
	return hosts, err
}
