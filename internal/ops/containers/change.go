package containers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

const (
	prepareTimeout = 30 * time.Second
	// healthWait is how long a health check may stay "starting" before that is reported as it is.
	healthWait = 20 * time.Second
)

// change is a restart or a redeploy, ready to run on exactly what its target shows.
type change struct {
	target source.Target
	run    func(context.Context, *source.Call) (rawjson.Object, error)
}

type changeSpec[A any] struct {
	name, description string
	subject           func(A) (what lookup, host string)
	prepare           func(context.Context, candidate, A) (change, error)
}

// changeTool builds a write that is prepared anew at each step, and runs only while its target is the one that was shown.
func changeTool[A any](c *Containers, spec changeSpec[A]) source.Tool {
	with := func(ctx context.Context, call *source.Call, args A, use func(change) error) error {
		what, host := spec.subject(args)
		globs, all := c.protection.containers, c.allContainers
		if what.kind == "stack" {
			globs, all = c.protection.stacks, c.allStacks
		}
		if globs.Match(plain(what.name)) { // whether or not its host answers
			return refuseProtected(what.kind, plain(what.name), listed)
		}
		s, err := c.survey(ctx, pinnedHost(call, host), what.kind == "stack")
		if err != nil {
			return err
		}
		defer s.close()
		found, err := what.among(all(s), s.dead)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
		defer cancel()
		prepared, err := spec.prepare(ctx, found, args)
		if err != nil {
			return err
		}
		return use(prepared)
	}
	return source.NewTool(source.Spec[A]{
		Name: spec.name, Description: spec.description + c.hostList(),
		Resolve: func(ctx context.Context, call *source.Call, args A) (target source.Target, err error) {
			err = with(ctx, call, args, func(prepared change) error {
				target = prepared.target
				return nil
			})
			return target, err
		},
		Run: func(ctx context.Context, call *source.Call, args A) (result rawjson.Object, err error) {
			err = with(ctx, call, args, func(prepared change) (err error) {
				if err = call.Target.Compare(prepared.target); err == nil {
					result, err = prepared.run(ctx, call)
				}
				return err
			})
			return result, err
		},
	})
}

func status(call *source.Call, text string) {
	if call.Job != nil {
		call.Job.Status(text)
	}
}

// outcome is how a change ended; err is one of docker.Send's.
type outcome struct {
	found     candidate
	masker    *mask.Masker
	err       error
	act, done string
	affected  func(docker.Container) bool
	// before are a stack's containers as they were, to tell which are new.
	before []docker.Container
}

// conclude reports the state that a change has left, whether or not it worked.
func (c *Containers) conclude(ctx context.Context, call *source.Call, o outcome) (rawjson.Object, error) {
	if _, refused := errors.AsType[*source.Refusal](o.err); refused || errors.Is(o.err, source.ErrUnavailable) {
		return nil, undone(o.err, o.masker)
	}
	subject := o.found.name + " on " + o.found.host
	status(call, "Reading the state of "+subject)
	after, err := c.observe(ctx, o)
	state := o.describe(after)
	if err != nil {
		state = "Its state could not be read afterwards: " + shorten(o.masker.Text(err.Error()), 500)
	}
	if o.err != nil {
		reason := shorten(o.masker.Text(o.err.Error()), maxReason)
		if _, definite := errors.AsType[*docker.Failure](o.err); definite {
			return source.ErrorResult(fmt.Sprintf("The %s of %s failed: %s\n%s", o.act, subject, reason, state)), nil
		}
		return nil, fmt.Errorf("the %s of %s got no definite answer and may still be going on: %s\n%s", o.act, subject, reason, state)
	}
	if slices.ContainsFunc(after, o.ailing) {
		return source.ErrorResult(fmt.Sprintf("%s %s, but it is not well. Read the logs before trying again.\n%s", o.done, subject, state)), nil
	}
	return source.TextResult(fmt.Sprintf("%s %s.\n%s", o.done, subject, state)), nil
}

// observe reads the affected containers. After a success it first gives them time to crash or to become healthy.
func (c *Containers) observe(ctx context.Context, o outcome) ([]docker.Details, error) {
	ctx, cancel := context.WithTimeout(ctx, healthWait+c.hostTimeout)
	defer cancel()
	for start := time.Now(); ; {
		after, err := inspectAll(ctx, o.found.engine, o.affected)
		// The change may have restarted a proxy on the way to the host.
		unsettled := err != nil || slices.ContainsFunc(after, func(d docker.Details) bool { return d.Health == "starting" })
		if waited := time.Since(start); o.err != nil || waited >= healthWait || waited >= c.watch && !unsettled {
			return after, err
		}
		select {
		case <-ctx.Done():
			return after, err
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func inspectAll(ctx context.Context, engine *docker.Engine, match func(docker.Container) bool) (all []docker.Details, err error) {
	containers, err := engine.Containers(ctx)
	if err != nil {
		return nil, err
	}
	for _, container := range those(containers, match) {
		details, err := engine.Inspect(ctx, container)
		if err != nil {
			return nil, err
		}
		all = append(all, details)
	}
	return all, nil
}

// untouched reports whether a redeploy has left a container as it was.
func (o outcome) untouched(d docker.Details) bool {
	return slices.ContainsFunc(o.before, func(old docker.Container) bool { return old.ID == d.ID })
}

// ailing spares a job that has simply finished, and what the change did not touch.
func (o outcome) ailing(d docker.Details) bool {
	finished := d.State == "exited" && d.ExitCode == 0
	return !o.untouched(d) && (d.Health == "unhealthy" || d.Restarts > 0 || d.State != "running" && !finished)
}

func (o outcome) describe(after []docker.Details) string {
	if len(after) == 0 {
		return "It has no containers now."
	}
	var lines []string
	for _, d := range after {
		line := d.Name + ": " + condition(d)
		if o.untouched(d) {
			line += " (not recreated)"
		} else if o.act == "redeploy" {
			line += " (new container)"
		}
		lines = append(lines, line)
	}
	if o.err == nil && len(those(after, o.untouched)) == len(after) {
		lines = append(lines, "No container was recreated, as no image or setting had changed. To restart one, use the tool that restarts containers.")
	}
	return shorten(strings.Join(lines, "\n"), maxOutput-maxReason)
}

func condition(d docker.Details) string {
	parts := []string{d.State}
	if d.State == "exited" || d.State == "restarting" {
		parts = append(parts, fmt.Sprintf("exit code %d", d.ExitCode))
	}
	if d.OOMKilled {
		parts = append(parts, "killed for want of memory")
	}
	if d.Health == "starting" {
		parts = append(parts, "health check not yet passed")
	} else if d.Health != "" {
		parts = append(parts, d.Health)
	}
	if d.Restarts > 0 {
		parts = append(parts, "restarted by its policy "+count(d.Restarts, "time"))
	}
	return strings.Join(parts, ", ")
}
