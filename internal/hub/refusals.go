package hub

import (
	"net"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
)

const (
	refusalWindow = 5 * time.Second
	// maxRefusalKinds bounds the events of one window, whatever a flood varies.
	maxRefusalKinds = 50
)

// refusals records the first of each kind at once, and counts the rest of its window.
type refusals struct {
	mu     sync.Mutex
	since  time.Time
	counts map[refusalKind]int
}

type refusalKind struct{ route, remote, client, operator, job, reason string }

// Refused records a request that was turned away before it named a tool, or an operator's refused action.
// It takes Route, Remote, Client, Operator, Job and Reason.
func (h *Hub) Refused(event api.Event) {
	if host, _, err := net.SplitHostPort(event.Remote); err == nil {
		event.Remote = host
	}
	kind := refusalKind{event.Route, event.Remote, event.Client, event.Operator, h.label(event.Job, maxLabel), h.label(event.Reason, maxReason)}
	r := &h.refusals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts, r.since = map[refusalKind]int{}, time.Now()
	}
	_, seen := r.counts[kind]
	switch {
	case !seen && len(r.counts) >= maxRefusalKinds:
		r.counts[refusalKind{route: kind.route, reason: "refusals of many kinds or from many addresses"}]++
	case !seen && h.Journal.Err() == nil:
		r.counts[kind] = 0
		h.Journal.Record(kind.event(1))
	default:
		r.counts[kind]++
	}
}

func (k refusalKind) event(count int) *api.Event {
	return &api.Event{
		Type: api.TypeRefusal, Outcome: api.OutcomeRefused, Chain: api.ChainReads, Count: count,
		Route: k.route, Remote: k.remote, Client: k.client, Operator: k.operator, Job: k.job, Reason: k.reason,
	}
}

func (r *refusals) flushIfDue(j *journal.Journal) {
	r.mu.Lock()
	due := time.Since(r.since) >= refusalWindow
	r.mu.Unlock()
	if due && j.Err() == nil {
		r.flush(j)
	}
}

func (r *refusals) flush(j *journal.Journal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for kind, count := range r.counts {
		if count > 0 {
			j.Record(kind.event(count))
		}
	}
	r.counts = nil
}
