package console

import (
	"context"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// inFlightAfter keeps quick calls from flickering through the rows of those in flight.
const inFlightAfter = 300 * time.Millisecond

func ofTypes(types ...api.EventType) api.Term {
	term := api.Term{Field: "type"}
	for _, name := range types {
		term.Values = append(term.Values, string(name))
	}
	return term
}

// callsView lists finished calls, then those in flight.
type callsView struct{ journalView }

func newCallsView(m *model) *callsView {
	v := &callsView{newJournalView(m, keys.Calls, ofTypes(api.TypeCall, api.TypeRequest))}
	v.columns, v.nothing = report.CallColumns(), "No calls yet. They appear here as soon as an agent uses one of the hub's routes."
	v.cells = func(e *entry, now time.Time) []text.Line { return report.CallCells(&e.event, now) }
	return v
}

func (v *callsView) sync() {
	if !v.events.paused {
		v.syncInFlight()
	}
	v.syncList()
	v.showEvent()
}

func (v *callsView) syncInFlight() {
	v.inFlight, v.aside = nil, text.Line{}
	count, now := 0, v.m.now()
	for i := range v.m.live.Calls {
		call := &v.m.live.Calls[i]
		if v.m.offline != nil || now.Sub(call.Time) <= inFlightAfter || !v.events.filter.Match(call) {
			continue
		}
		if count++; count <= maxInFlightShown {
			v.inFlight = append(v.inFlight, &entry{id: call.Client + " " + call.Time.String(), event: *call})
		}
	}
	if count > maxInFlightShown {
		v.aside = text.Accent.Off("the oldest %d of %d in flight", maxInFlightShown, count)
	}
}

// tracesView lists traces by their last activity, with the selected one's waterfall.
type tracesView struct {
	journalView

	trace remote[[]api.Event]
}

func newTracesView(m *model) *tracesView {
	traced := api.Term{Field: "trace", Values: []string{"?*"}}
	v := &tracesView{journalView: newJournalView(m, keys.Traces, ofTypes(api.TypeCall, api.TypeRequest, api.TypeJob), traced)}
	v.columns, v.nothing = report.TraceColumns(), "No traces yet. Calls are grouped here by their trace, or else by their client's session."
	v.events.byTrace, v.share = true, 30
	v.cells = func(e *entry, now time.Time) []text.Line { return e.trace.Cells(&e.event, v.events.older, now) }
	return v
}

func (v *tracesView) sync() {
	v.syncList()
	m, e := v.m, v.selected()
	if v.tail = false; e == nil {
		v.showNothing()
		return
	}
	v.trace.want(m, e.id, e.event.Seq, m.askTrace(e.event))
	if !v.trace.have && v.trace.err == nil && !v.events.paused && len(v.detail.Doc()) > 0 {
		return // the last waterfall stays until the next has come, or a busy hub would flicker
	}
	v.show(e.id, [2]int{v.trace.loads, m.width}, func() text.Doc {
		if !v.trace.have {
			return v.trace.absent(m)
		}
		return m.waterfall(v.trace.value)
	})
}

// move differs from a live list's in that the newest row is already marked.
func (v *tracesView) move(by int) {
	v.events.paused = v.events.paused || by < 0
	v.journalView.move(by)
}

// auditView lists actions, decisions and refusals, under the state of the chain.
type auditView struct {
	journalView

	verifying bool
}

func newAuditView(m *model) *auditView {
	// Of calls only the refused are listed, since a write has its job's events. The hub leaves out most others.
	passed := api.Term{Field: "outcome", Not: true, Values: []string{api.OutcomeOK, api.OutcomeError, api.OutcomeTicket}}
	v := &auditView{journalView: newJournalView(m, keys.Audit, passed)}
	v.events.skip = func(event *api.Event) bool {
		return (event.Type == api.TypeCall || event.Type == api.TypeRequest) && event.Outcome != api.OutcomeRefused
	}
	v.columns, v.nothing = report.AuditColumns(), "Nothing is on record yet. Actions, decisions and refusals appear here."
	v.cells = func(e *entry, now time.Time) []text.Line { return report.AuditCells(&e.event, now) }
	return v
}

func (v *auditView) sync() {
	v.syncList()
	v.showEvent()
	journal := v.m.status.Journal
	v.aside = text.Dim.Off("chain at %.16s, not verified", journal.Anchor)
	switch verified := journal.Verified; {
	case v.verifying:
		v.aside = text.Accent.Of("verifying the chain…")
	case verified != nil && verified.OK:
		v.aside = text.Good.Off("chain intact to event %d", verified.Head).Add(text.Dim, ", "+report.Ago(verified.Time, v.m.now()))
	case verified != nil:
		v.aside = text.Bad.Of("chain broken")
	}
}

func (v *auditView) offers() []offer {
	m, hub := v.m, v.m.Hub
	verify := offer{keys.Verify, "verify", unless(!v.verifying, "The chain is being verified"), func() {
		v.verifying = true
		ask(m, actTimeout, func(ctx context.Context) (*api.Verification, error) { return hub.Verify(ctx) }, func(result *api.Verification, err error) {
			v.verifying = false
			if m.refresh(); err != nil {
				m.warn("%v", err)
			} else {
				m.notice = notice{line: report.Verification(result)}
			}
		})
	}}
	return append(v.journalView.offers(), verify)
}
