package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
)

const (
	// terminalBudget is the bytes a second that new events may cost the terminal.
	terminalBudget = 36_000
	recentJobs     = 100
)

// hubState is what the console knows of the hub, whatever the view.
type hubState struct {
	status *api.Status
	// skew is how far the hub's clock is ahead of ours.
	skew     time.Duration
	statusAt time.Time
	polled   remote[*api.Status]
	jobs     remote[[]api.Job]
	live     api.Live
	// head is the newest event that the model has had.
	head int64

	offline error
	heard   time.Time
	links   int
	// failed is set when a request has to be tried again.
	failed bool

	// The versions count the changes that make fetched data old.
	statusVersion, jobsVersion, plansVersion, hubVersion int
	calledSinceStatus                                    bool
}

func (m *model) now() time.Time { return time.Now().Add(m.skew) }

func (m *model) setStatus(status *api.Status) {
	m.status, m.statusAt, m.skew, m.calledSinceStatus = status, time.Now(), time.Until(status.Now), false
	m.heard = cmp.Or(m.heard, m.statusAt)
}

// refresh makes all fetched data old.
func (m *model) refresh() { m.statusVersion++; m.jobsVersion++; m.plansVersion++; m.hubVersion++ }

// statusEvery is short only while the figures on the screen can change.
func (m *model) statusEvery() time.Duration {
	if m.calledSinceStatus || m.status.Traffic.Rate > 0 || m.current.base().name == keys.Hub {
		return 5 * time.Second
	}
	return 20 * time.Second
}

func (m *model) syncHub() {
	if m.polled.cancel == nil && m.polled.err == nil && time.Since(m.statusAt) >= m.statusEvery() {
		m.statusVersion++
	}
	if m.polled.have && m.polled.value != m.status {
		m.setStatus(m.polled.value)
	}
	m.polled.want(m, "status", m.statusVersion, m.Hub.Status)
	hub := m.Hub
	m.jobs.want(m, "jobs", m.jobsVersion, func(ctx context.Context) ([]api.Job, error) { return loadJobs(ctx, hub) })
}

// loadJobs returns the requests, oldest first, then the other unfinished jobs, then the newest that have ended.
func loadJobs(ctx context.Context, hub *api.Client) ([]api.Job, error) {
	open, err := feed.Jobs(ctx, hub, api.Pending, api.Queued, api.Running)
	if err != nil {
		return nil, err
	}
	jobs, err := hub.Jobs(ctx, api.JobQuery{Limit: recentJobs})
	known := map[string]bool{}
	jobs = slices.DeleteFunc(append(jobs, open...), func(job api.Job) bool {
		repeated := known[job.ID]
		known[job.ID] = true
		return repeated
	})
	slices.SortFunc(jobs, func(a, b api.Job) int {
		return cmp.Or(cmp.Compare(stage(&a), stage(&b)), b.Ended.Compare(a.Ended), cmp.Compare(a.Seq, b.Seq))
	})
	return jobs, err
}

// stage is 0 for a request, 1 for a job under way and 2 for one that has ended.
func stage(job *api.Job) int {
	switch {
	case job.State == api.Pending:
		return 0
	case job.State.Ended():
		return 2
	}
	return 1
}

// waiting returns the requests, oldest first.
func (m *model) waiting() (requests []*api.Job) {
	for i := 0; i < len(m.jobs.value) && m.jobs.value[i].State == api.Pending; i++ {
		requests = append(requests, &m.jobs.value[i])
	}
	return requests
}

// listed returns a job from the list, or nil.
func (m *model) listed(id string) *api.Job {
	return first(m.jobs.value, func(job *api.Job) bool { return job.ID == id })
}

func (m *model) run(job string) *api.Run {
	return first(m.live.Runs, func(run *api.Run) bool { return run.Job == job })
}

func first[T any](items []T, wanted func(*T) bool) *T {
	for i := range items {
		if wanted(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// listen takes the next delivery after a pause.
func (m *model) listen(pause time.Duration) {
	ctx, in := m.ctx, m.inbox
	m.do(func() tea.Msg {
		time.Sleep(pause)
		d := in.take(ctx)
		return applied(func() { m.receive(d) })
	})
}

func (m *model) receive(d delivery) {
	m.offline, m.links = d.broken, d.links
	if !d.heard.IsZero() {
		m.heard = d.heard
	}
	if d.live != nil {
		if d.live.JournalError != m.live.JournalError {
			m.statusVersion++
		}
		m.live = *d.live
	}
	if d.pruned != nil {
		m.warn("While the console was away, %s", report.Pruned(*d.pruned))
	}
	m.receiveEvents(d)
	// A new row scrolls a live list. Anywhere else, one event can change the whole screen.
	rows := m.height
	if name := m.current.base().name; (name == keys.Calls || name == keys.Audit) && d.live == nil {
		rows = min(d.count+1, rows)
	}
	pause := time.Duration(rows*(m.width+40)) * time.Second / terminalBudget
	if d.count >= inboxSize {
		pause /= 4 // catching up
	}
	m.listen(max(pause, 30*time.Millisecond))
}

func (m *model) receiveEvents(d delivery) {
	arrived := false
	for _, batch := range d.batches {
		for i := range batch {
			arrived = m.note(&batch[i]) || arrived
			m.head = batch[i].Seq
		}
	}
	if arrived && m.Bell {
		m.do(tea.Raw("\a"))
	}
	rewound := d.rewound && d.broken == nil
	if rewound {
		m.head = d.through
		m.warn("%v: it is shorter than before", feed.ErrRewound)
	}
	for _, v := range m.views {
		if live, ok := v.(interface{ journal() *eventList }); ok && rewound {
			live.journal().restart()
		} else if ok {
			live.journal().receive(d.batches)
		}
	}
}

// note marks what an event makes old, and reports whether it is a new request.
func (m *model) note(event *api.Event) bool {
	switch event.Type {
	case api.TypeCall, api.TypeRequest, api.TypeRefusal:
		m.calledSinceStatus = true
	case api.TypeJob:
		m.jobsVersion++
		return event.Outcome == string(api.Pending)
	case api.TypePlan:
		m.plansVersion++
	default:
		m.statusVersion++
		m.hubVersion++
	}
	return false
}
