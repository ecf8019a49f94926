package runner

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/supervisor"
)

// Run is one run of ansible-playbook.
type Run struct {
	Playbook string
	// Limit is a checked list of patterns; empty for all hosts.
	Limit string
	Check bool
	// Handle takes each event, one at a time.
	Handle func(callback.Event)
}

// Report is how a run ended.
type Report struct {
	callback.Summary

	Code int
	// Stderr is the end of what Ansible printed there. It is not masked.
	Stderr string
}

// Playbook runs a playbook. The report is valid even with an error, which means that ctx ended or nothing could start.
func (w *Workspace) Playbook(ctx context.Context, run Run) (Report, error) {
	args := w.inventory()
	if run.Check {
		args = append(args, "--check", "--diff")
	}
	if run.Limit != "" {
		args = append(args, "--limit="+run.Limit)
	}
	// As a path, the name can be neither an option nor a playbook of a collection.
	command, err := w.command("ansible-playbook", append(args, "./"+run.Playbook)...)
	if err != nil {
		return Report{}, err
	}
	var report Report
	var stderr supervisor.Tail
	command.Outputs[1] = stderr.Collect
	command.Outputs[2] = func(events io.Reader) { report.Summary = callback.Read(events, run.Handle) }
	code, err := command.Run(ctx)
	report.Code, report.Stderr = code, stderr.String()
	return report, err
}

// Hosts lists the inventory's hosts that a checked limit picks, or all of them. It fails with a
// *supervisor.ExitError if one of its patterns matches nothing, which a playbook run would ignore.
func (w *Workspace) Hosts(ctx context.Context, limit string) ([]string, error) {
	args := append(w.inventory(), "--list-hosts")
	if limit != "" {
		// Without this option, Ansible lists no host and does not say which pattern is at fault.
		args = append(args, "--limit="+limit)
	}
	command, err := w.command("ansible", append(args, "--", cmp.Or(limit, "all"))...)
	if err != nil {
		return nil, err
	}
	command.Env = append(command.Env, "ANSIBLE_HOST_PATTERN_MISMATCH=error")
	out, err := command.Output(ctx)
	if err != nil {
		return nil, err
	}
	// The names follow a line that reads "hosts (N):".
	_, names, _ := strings.Cut(string(out), "):\n")
	return slices.Sorted(strings.FieldsSeq(names)), nil
}

func (w *Workspace) inventory() []string {
	if w.runner.cfg.Inventory == "" {
		return nil
	}
	return []string{"--inventory=" + w.runner.cfg.Inventory}
}

// command has three outputs, the last for events, and then the vault password twice: see environment.
func (w *Workspace) command(name string, args ...string) (supervisor.Command, error) {
	program, err := w.runner.Program(name)
	return supervisor.Command{
		Args: append([]string{program}, args...), Dir: w.Dir, Env: w.environment(),
		Outputs: make([]func(io.Reader), 3), Inputs: [][]byte{w.password, w.password},
		Lock: w.lock, Helpers: w.sockets, Scratch: []string{w.runner.Root(), w.sockets},
	}, err
}
