package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/pane"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const (
	maxInFlightShown = 5
	// typingPause lets a filter's word be finished before the journal is searched for it.
	typingPause = 60 * time.Millisecond
)

// journalView is a live list of events with a filter: what Calls, Traces and Audit share.
type journalView struct {
	panes

	events eventList
	// scope is the part of the filter that makes the view what it is.
	scope   []api.Term
	typed   string
	cells   func(*entry, time.Time) []text.Line
	nothing string
	// inFlight follow the entries. Their ids are not numbers.
	inFlight []*entry
	whole    remote[[]api.Event]
}

func newJournalView(m *model, name keys.Action, scope ...api.Term) journalView {
	return journalView{panes: panes{m: m, name: name, share: 40}, scope: scope, events: eventList{m: m, filter: api.Filter{Terms: scope}}}
}

func (v *journalView) journal() *eventList { return &v.events }

func (v *journalView) at(i int) *entry {
	if i < len(v.events.entries) {
		return v.events.entries[i]
	}
	return v.inFlight[i-len(v.events.entries)]
}

// selected returns the selection, which is the newest entry while the list follows, or nil.
func (v *journalView) selected() *entry {
	if i := v.list.Index(v.rows); i >= 0 {
		return v.at(i)
	}
	return nil
}

func (v *journalView) syncList() {
	m, l := v.m, &v.events
	if !l.started {
		l.restart()
	}
	now := m.now()
	v.rows = pane.Rows{
		Len: len(l.entries) + len(v.inFlight), ID: func(i int) string { return v.at(i).id },
		Draw: func(i, width int) text.Line { return v.columns.Row(width, v.cells(v.at(i), now)) },
	}
	if l.paused = l.paused || v.focus != onList; !l.paused {
		v.list.Selected = ""
		if n := len(l.entries); v.rows.Len > 0 {
			v.list.Selected = v.at(max(n-1, 0)).id
		}
	}
	v.tail = !l.paused
	if l.older && v.list.Index(v.rows) < m.height && l.pages < pagesPerKey {
		l.search(false)
	}
	if !l.paused && l.through < m.head {
		l.search(true)
	}
	v.state, v.empty = v.describe(), text.Dim.Of(v.nothing)
	switch {
	case l.older:
		v.empty = text.Dim.Of("Searching the journal…")
	case v.typed != "":
		v.empty = text.Dim.Of("Nothing in the journal matches. " + m.Keys.Key(keys.Find) + " changes the filter, and " + m.Keys.Key(keys.Back) + " clears it.")
	}
}

func (v *journalView) describe() text.Line {
	l := &v.events
	state := text.Good.Of("following")
	if l.paused {
		state = text.Warn.Of("paused")
	}
	if l.arrived > 0 {
		state = state.Add(text.Warn, fmt.Sprintf(", %d new", l.arrived))
	}
	if v.typed != "" {
		count := strconv.Itoa(len(l.entries)) + unless(!l.older, "+") + " found"
		state = text.JoinWith("  ", state, text.Accent.Of("/"+v.typed), text.Dim.Of(count))
	}
	switch {
	case l.err != nil:
		return text.JoinWith("  ", state, text.Bad.Of(l.err.Error()))
	case l.cancel != nil && l.older && v.typed != "":
		return text.JoinWith("  ", state, text.Dim.Off("searching, at event %d", l.before))
	}
	return state
}

// showEvent shows the selection once the list is paused. While it follows, a new row costs only itself.
func (v *journalView) showEvent() {
	m, hub, e := v.m, v.m.Hub, v.selected()
	if e == nil || !v.events.paused {
		v.whole.want(m, "", nil, nil)
		if !v.events.paused || v.focus == onList {
			v.showNothing()
		}
		return
	}
	seq := e.event.Seq
	v.whole.want(m, unless(seq == 0, e.id), nil, func(ctx context.Context) ([]api.Event, error) { return feed.Event(ctx, hub, seq) })
	v.show(e.id, v.whole.loads, func() text.Doc {
		if len(v.whole.value) > 0 {
			return report.Event(&v.whole.value[0])
		}
		return report.Event(&e.event)
	})
}

func (v *journalView) move(by int) {
	l := &v.events
	l.pages = 0
	atEnd := v.list.Index(v.rows)+by >= v.rows.Len
	switch {
	case by == farthest || by > 0 && (!l.paused || atEnd && l.through >= v.m.head):
		l.resume()
	case !l.paused && by == -1:
		l.paused = true // the first step up lands on the newest row
	default:
		l.paused = true
		if v.list.Move(v.rows, by); by > 0 && atEnd {
			l.search(true)
		}
	}
}

func (v *journalView) offers() []offer {
	m, l := v.m, &v.events
	if v.focus != onList {
		return v.eventOffers()
	}
	none := unless(v.rows.Len > 0, "There is nothing to open yet")
	offers := []offer{
		{keys.Find, "filter", "", v.editFilter},
		{keys.Follow, "pause", "", func() { l.paused = true }},
		{keys.Open, "open", none, func() { v.focus = fullScreen }},
		{keys.Pane, "", none, func() { v.focus = onDetail }},
	}
	if l.paused {
		offers[1] = offer{keys.Follow, "follow", "", l.resume}
	}
	switch {
	case v.typed != "":
		offers = append(offers, offer{keys.Back, "clear filter", "", func() { v.setFilter("", api.Filter{}) }})
	case l.paused && !v.detail.Searching():
		offers = append(offers, offer{keys.Back, "", "", func() { m.back(); l.resume() }})
	}
	return append(offers, v.eventOffers()...)
}

func (v *journalView) eventOffers() []offer {
	if v.events.byTrace {
		return nil
	}
	m, hub, event := v.m, v.m.Hub, cmp.Or(v.selected(), new(entry)).event
	return []offer{
		m.traceOffer(event),
		{keys.Result, "whole result", unless(event.ResultID != "" && v.name == keys.Calls, "This result was not cut for the agent, so the hub keeps no more of it"), func() {
			openRemote(m, "Result "+event.ResultID, func() any { return nil }, func() question[string] {
				return func(ctx context.Context) (string, error) { return hub.Result(ctx, event.ResultID) }
			}, func(result string) text.Doc { return text.Paragraphs(text.Plain, result) })
		}},
	}
}

func (v *journalView) setFilter(typed string, filter api.Filter) {
	v.typed, v.events.filter = typed, api.Filter{Terms: slices.Concat(v.scope, filter.Terms)}
	v.events.restart()
}

func (v *journalView) editFilter() {
	m, edits := v.m, 0
	apply := func(typed string) {
		if filter, err := api.ParseFilter(typed, m.now()); err == nil && typed != v.typed {
			v.setFilter(typed, filter)
		}
	}
	m.prompt(&prompt{
		title: text.Dim.Of("client: tool: route: outcome: since:15m slower:2s  free text  ! negates"), label: "Filter", initial: v.typed,
		submit: func(typed string) { edits++; apply(typed) },
		cancel: func() { edits++; apply("") },
		change: func(typed string) string {
			edits++
			edit := edits
			m.after(typingPause, func() {
				if edit == edits {
					apply(typed)
				}
			})
			if _, err := api.ParseFilter(typed, m.now()); err != nil {
				return err.Error()
			}
			return ""
		},
	})
}
