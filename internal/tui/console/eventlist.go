package console

import (
	"context"
	"slices"
	"strconv"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/report"
)

const (
	// windowSize bounds the entries in memory. The journal has the rest.
	windowSize = 1000
	searchPage = 200
	// pagesPerKey bounds the search for traces, in which one long session can fill many pages and one row.
	pagesPerKey = 5
	// keptText is as much of an event's arguments as a row can show.
	keptText = 400
)

// entry is a row of an eventList: an event, or a trace and its newest event.
type entry struct {
	id    string
	event api.Event
	trace report.Trace
	// superseded is set when the trace has a newer entry.
	superseded bool
}

// eventList is a window on the events that match a filter, oldest first. It grows
// at its end from the stream, and at either end by searching the journal.
type eventList struct {
	m      *model
	filter api.Filter
	// byTrace keeps one entry for each trace.
	byTrace bool
	// skip leaves out what a filter cannot express. It may be nil.
	skip func(*api.Event) bool

	entries []*entry
	traces  map[string]*entry
	started bool
	// The window has all matches from the number before up to through. Older says that more may lie below.
	before, through int64
	older           bool
	paused          bool
	// arrived counts the matches that came while it was paused.
	arrived int

	cancel   func()
	pages    int
	err      error
	failedAt time.Time
}

// restart empties the window, and puts it at the journal's head.
func (l *eventList) restart() {
	if l.cancel != nil {
		l.cancel()
	}
	*l = eventList{
		m: l.m, filter: l.filter, byTrace: l.byTrace, skip: l.skip, traces: map[string]*entry{}, started: true,
		before: l.m.head + 1, through: l.m.head, older: l.m.head > 0,
	}
}

// needsHub reports whether only the hub can match: the stream cuts the texts that free text looks in.
func (l *eventList) needsHub() bool {
	return slices.ContainsFunc(l.filter.Terms, func(term api.Term) bool { return term.Field == "" })
}

func (l *eventList) receive(batches [][]api.Event) {
	if !l.started || !l.paused && l.needsHub() {
		return
	}
	var matches []*api.Event
	for _, batch := range batches {
		for i := range batch {
			if batch[i].Seq > l.through && l.filter.Match(&batch[i]) && !l.skips(&batch[i]) {
				matches = append(matches, &batch[i])
			}
		}
	}
	if l.paused {
		l.arrived += len(matches)
		return
	}
	l.grow(matches)
	l.through = max(l.through, l.m.head)
}

func (l *eventList) skips(event *api.Event) bool { return l.skip != nil && l.skip(event) }

func (l *eventList) newEntry(event *api.Event) *entry {
	e := &entry{id: strconv.FormatInt(event.Seq, 10), event: report.Brief(event, keptText)}
	if l.byTrace {
		e.id = report.TraceOf(event)
		e.trace.Add(event)
	}
	return e
}

// grow adds newer events, given oldest first, and drops the oldest entries beyond the window.
func (l *eventList) grow(events []*api.Event) {
	if !l.byTrace { // one more than fits, so that the window is seen to overflow
		events = events[max(len(events)-windowSize-1, 0):]
	}
	for _, event := range events {
		e := l.newEntry(event)
		if known := l.traces[e.id]; known != nil {
			e.trace, known.superseded = known.trace, true
			e.trace.Add(event)
		}
		if l.entries = append(l.entries, e); l.byTrace {
			l.traces[e.id] = e
		}
	}
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool { return e.superseded })
	if extra := len(l.entries) - windowSize; extra > 0 {
		l.drop(0, extra)
		l.before, l.older = l.entries[0].event.Seq, true
	}
}

// extend adds older events, given newest first, and drops the newest entries beyond the window.
func (l *eventList) extend(events []api.Event) {
	var older []*entry
	for i := range events {
		e := l.newEntry(&events[i])
		if known := l.traces[e.id]; known != nil {
			known.trace.Add(&events[i])
			continue
		}
		if older = append(older, e); l.byTrace {
			l.traces[e.id] = e
		}
	}
	slices.Reverse(older)
	if l.entries = append(older, l.entries...); len(l.entries) > windowSize {
		l.drop(windowSize, len(l.entries))
		l.through, l.paused = l.entries[windowSize-1].event.Seq, true
	}
}

func (l *eventList) drop(from, to int) {
	for _, e := range l.entries[from:to] {
		delete(l.traces, e.id)
	}
	l.entries = slices.Delete(l.entries, from, to)
}

// search takes one step through the journal, unless one is under way. Each step shows its matches as it ends.
func (l *eventList) search(forward bool) {
	m, hub, head := l.m, l.m.Hub, l.m.head
	m.failed = m.failed || l.err != nil
	if l.cancel != nil || m.offline != nil || l.err != nil && time.Since(l.failedAt) < retryAfter {
		return
	}
	query := api.EventQuery{Filter: l.filter, Forward: forward, Cursor: l.before, Limit: searchPage}
	if forward {
		query.Cursor = l.through
	}
	l.cancel = ask(m, askTimeout, func(ctx context.Context) (*api.EventPage, error) { return hub.Events(ctx, query) }, func(page *api.EventPage, err error) {
		if l.cancel, l.err, l.failedAt = nil, err, time.Now(); err != nil {
			return
		}
		page.Events = slices.DeleteFunc(page.Events, func(event api.Event) bool { return l.skips(&event) })
		switch {
		case forward && query.Cursor == l.through:
			l.takeNewer(page, head)
		case !forward && query.Cursor == l.before: // else the window has moved on
			l.before, l.older = page.Next, page.More
			if l.extend(page.Events); l.byTrace && len(page.Events) > 0 {
				l.pages++
			}
		}
	})
}

func (l *eventList) takeNewer(page *api.EventPage, head int64) {
	events := make([]*api.Event, len(page.Events))
	for i := range events {
		events[i] = &page.Events[i]
	}
	l.grow(events)
	l.through, l.arrived = max(l.through, page.Next), max(l.arrived-len(events), 0)
	if !page.More {
		l.through, l.arrived = max(l.through, head), 0
	}
}

// resume follows again, from the head if the window has fallen behind.
func (l *eventList) resume() {
	if l.paused = false; l.through < l.m.head {
		l.restart()
	}
}
