package console

import (
	"cmp"
	"context"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const awayEvents = 2000

// away is what happened since the user last watched, or in the last day on a first visit.
// It stands above the first screen until a key is pressed.
type away struct {
	doc       text.Doc
	dismissed bool
}

func (a *away) load(m *model) {
	hub, now, head, firstVisit := m.Hub, m.now(), m.head, m.LastSeen.IsZero()
	since := cmp.Or(m.LastSeen, now.Add(-24*time.Hour))
	ask(m, askTimeout, func(ctx context.Context) (text.Doc, error) {
		tally := report.Away{Since: since, Now: now, FirstVisit: firstVisit}
		more, err := feed.Search(ctx, hub, api.EventQuery{Filter: tally.Filter(), Cursor: head + 1, Limit: awayEvents}, func(page *api.EventPage) error {
			tally.Count(page.Events)
			return nil
		})
		return tally.Doc(more), err
	}, func(doc text.Doc, err error) {
		if a.doc = doc; err != nil {
			a.doc = text.Doc{{Text: text.Warn.Of("What happened while you were away could not be read: " + err.Error())}}
		}
	})
}

func (a *away) banner(m *model) []text.Line {
	if a.dismissed || len(a.doc) == 0 {
		return nil
	}
	lines := append([]text.Line{m.rule(text.Line{}, text.Line{})}, m.wrapped(a.doc[0].Text, 2)...)
	for _, block := range a.doc[1:min(len(a.doc), 3)] {
		lines = append(lines, text.Join(text.Spaces(3), block.Label, block.Text))
	}
	return lines
}

func (a *away) open(m *model) {
	if len(a.doc) == 0 {
		m.tell("Nothing of note happened while you were away")
		return
	}
	m.openPage("While you were away", a.doc)
}
