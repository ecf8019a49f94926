package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"hubd/internal/hub/api"
)

// The routes in the sample config, and the scripted clients on them.
const (
	agentsRoute = "agents"
	readRoute   = "read"

	nightShift = "night_shift"
	assistant  = "assistant"
	observer   = "observer"
)

// request is a call that waits for the operator.
type request struct {
	job api.Job
	// told gets what the agent hears in the end.
	told chan answer
}

type requests struct{ apply, restart, question request }

// startAgents returns once all three requests are waiting, the plan's first.
func (d *demo) startAgents(ctx context.Context) (r requests, err error) {
	watcher, err := d.connect(ctx, readRoute, observer)
	if err != nil {
		return r, err
	}
	if d.Mode != Story { // its chatter would bury the story's own events
		d.background.Go(func() { observe(ctx, watcher) })
	}
	watcher.call(ctx, "monitor_restart_service", arguments{"host": "media-1", "name": "jellyfin"}) // on its route, no write exists
	if r.apply, err = d.raiseTheCache(ctx); err != nil {
		return r, err
	}
	a, err := d.connect(ctx, agentsRoute, assistant)
	if err != nil {
		return r, err
	}
	a.call(ctx, "monitor_restart_service", arguments{"host": "media-2", "name": "traefik"}) // a rule denies this
	a.call(ctx, "monitor_silence_alert", arguments{"host": "media-2", "name": "ollama"})    // and another allows this
	a.call(ctx, "monitor_query_logs", arguments{"host": "media-2"})
	restart := arguments{"host": "media-2", "name": "ollama", "reason": "it has stopped answering"}
	if r.restart, err = d.ask(ctx, a, "monitor_restart_service", restart); err != nil {
		return r, err
	}
	r.question, err = d.ask(ctx, a.newTrace(), "hub_ask", arguments{
		"question": "Will you try an agent of your own? The line that connects it is in " + d.path(connectFile),
		"options":  []string{"yes", "later"},
	})
	return r, err
}

func (d *demo) raiseTheCache(ctx context.Context) (request, error) {
	a, err := d.connect(ctx, agentsRoute, nightShift)
	if err != nil {
		return request{}, err
	}
	a.call(ctx, "monitor_query_logs", arguments{"host": "media-1"})
	a.call(ctx, "monitor_read_settings", arguments{"host": "media-1"})
	a.call(ctx, "ops_playbooks_list", arguments{})
	plan := a.call(ctx, "ops_ansible_check", arguments{"playbook": "setup-media.yml"})
	if plan.failed {
		return request{}, fmt.Errorf("the sample playbook's check failed: %s", plan.text)
	}
	return d.ask(ctx, a, "ops_ansible_apply", arguments{"plan_id": plan.fields["plan_id"], "reason": "the cache filled up twice tonight"})
}

// ask starts a call that needs the operator, and returns once it is waiting.
func (d *demo) ask(ctx context.Context, a agent, tool string, args arguments) (request, error) {
	r := request{told: make(chan answer, 1)}
	d.background.Go(func() { r.told <- a.call(ctx, tool, args) })
	var job api.Job
	err := waitFor(ctx, func() bool {
		// In any state: someone at another console may have been quick.
		jobs, _ := d.admin.Jobs(ctx, api.JobQuery{})
		if i := slices.IndexFunc(jobs, func(job api.Job) bool { return job.Tool == tool && job.TraceID == a.trace }); i >= 0 {
			job = jobs[i]
		}
		return job.ID != "" || len(r.told) > 0
	})
	if err == nil && job.ID == "" {
		err = fmt.Errorf("%s did not wait for an operator: %s", tool, (<-r.told).text)
	}
	return request{job: job, told: r.told}, err
}

// observe keeps the live views moving with rounds of reads, of which a few fail.
func observe(ctx context.Context, a agent) {
	for round := 1; pause(ctx, 2*time.Second) == nil; round++ {
		if round%10 == 0 {
			a = a.newTrace()
			a.call(ctx, "monitor_query_logs", arguments{"host": "media-3"})
		}
		host := arguments{"host": fmt.Sprint("media-", 1+round%2)}
		if a.call(ctx, "monitor_query_logs", host); round%3 == 0 {
			a.call(ctx, "monitor_read_settings", host)
		}
	}
}
