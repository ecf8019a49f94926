package harness

import (
	"context"
	"slices"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func ask[T any](h *Hub, question func(context.Context) (T, error)) T {
	h.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	answer, err := question(ctx)
	if err != nil {
		h.tb.Fatalf("ask the admin API: %v", err)
	}
	return answer
}

// Status asks the admin API.
func (h *Hub) Status() *api.Status { h.tb.Helper(); return ask(h, h.Admin.Status) }

// Job asks the admin API.
func (h *Hub) Job(id string) *api.Job {
	h.tb.Helper()
	return ask(h, func(ctx context.Context) (*api.Job, error) { return h.Admin.Job(ctx, id) })
}

// Jobs lists the newest thousand jobs in those states, or in any.
func (h *Hub) Jobs(states ...api.JobState) []api.Job {
	h.tb.Helper()
	return ask(h, func(ctx context.Context) ([]api.Job, error) {
		return h.Admin.Jobs(ctx, api.JobQuery{States: states, Limit: 1000})
	})
}

// Pending waits for a request, and returns the newest.
func (h *Hub) Pending() *api.Job {
	h.tb.Helper()
	var pending []api.Job
	testenv.Eventually(h.tb, "a pending request", func() bool { pending = h.Jobs(api.Pending); return len(pending) > 0 })
	return h.Job(pending[0].ID)
}

// Approve approves a request.
func (h *Hub) Approve(job *api.Job) {
	h.tb.Helper()
	ask(h, func(ctx context.Context) (*api.Job, error) {
		return h.Admin.Approve(ctx, job.ID, api.Decision{Digest: job.Digest})
	})
}

// Await waits until a job is in one of the states, and fails if it ends in another.
func (h *Hub) Await(id string, states ...api.JobState) (job *api.Job) {
	h.tb.Helper()
	testenv.Eventually(h.tb, "job "+id, func() bool {
		if job = h.Job(id); job.State.Ended() && !slices.Contains(states, job.State) {
			h.tb.Fatalf("job %s is %s (%s %s), not %v", id, job.State, job.Reason, job.Result, states)
		}
		return slices.Contains(states, job.State)
	})
	return job
}

// Events returns the stored events that match a filter, oldest first. Reads are stored a moment after they end.
func (h *Hub) Events(filter string) []api.Event { h.tb.Helper(); return h.eventsAfter(0, filter) }

func (h *Hub) eventsAfter(after int64, filter string) (events []api.Event) {
	h.tb.Helper()
	query := api.EventQuery{Filter: Must(api.ParseFilter(filter, time.Now())), Forward: true, Cursor: after, Limit: 1000}
	for more := true; more; {
		page := ask(h, func(ctx context.Context) (*api.EventPage, error) { return h.Admin.Events(ctx, query) })
		events, query.Cursor, more = append(events, page.Events...), page.Next, page.More
	}
	return events
}

// Event waits for an event that matches a filter, and returns the first.
func (h *Hub) Event(filter string) api.Event { h.tb.Helper(); return h.EventAfter(0, filter) }

// EventAfter is Event for those after a number.
func (h *Hub) EventAfter(after int64, filter string) api.Event {
	h.tb.Helper()
	var events []api.Event
	testenv.Eventually(h.tb, "an event with "+filter, func() bool { events = h.eventsAfter(after, filter); return len(events) > 0 })
	return events[0]
}
