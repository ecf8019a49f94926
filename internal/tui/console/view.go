package console

import (
	"hubd/internal/tui/keys"
	"hubd/internal/tui/pane"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// sideBySideFrom is the width at which diffs split by themselves.
const sideBySideFrom = 140

// view is one of the six screens: a list above, and the detail of its selection below.
type view interface {
	base() *panes
	// sync asks for the data that is missing, and brings the panes up to date.
	sync()
	// move moves the selection.
	move(by int)
	// offers are the view's own actions, in the order of the footer.
	offers() []offer
}

// offer is an action as it stands now.
type offer struct {
	action keys.Action
	// label is for the footer, which leaves out an offer without one.
	label string
	// why says why it cannot be done now, and is empty when it can.
	why string
	run func()
}

// unless returns why, unless ok.
func unless(ok bool, why string) string {
	if ok {
		return ""
	}
	return why
}

type focus int

const (
	onList focus = iota
	onDetail
	fullScreen
)

// panes is what every view has. The view's sync sets the fields from rows on.
type panes struct {
	m      *model
	name   keys.Action
	list   pane.List
	detail pane.Reader
	focus  focus

	rows    pane.Rows
	columns text.Columns
	// empty says what to do next when there are no rows.
	empty text.Line
	// state and aside are shown in the rule above the list.
	state, aside text.Line
	// share is the most that the list takes of the height, in percent, when there is a detail.
	share int
	// wanted is how many rows the list needs, if not all.
	wanted int
	// tail shows the list's end instead of its selection.
	tail bool
	// shown is set when the detail was on the last frame.
	shown bool
}

func (p *panes) base() *panes { return p }

func (p *panes) move(by int) { p.list.Move(p.rows, by) }

// show puts a document in the detail pane. It is built again when its stamp or the layout changes.
func (p *panes) show(id string, stamp any, build func() text.Doc) {
	p.detail.Show(id, [3]any{stamp, p.m.layout().SideBySide, p.m.offline == nil}, build)
}

func (p *panes) showNothing() { p.show("", nil, func() text.Doc { return nil }) }

func (m *model) layout() report.Layout {
	return report.Layout{Now: m.now(), SideBySide: (m.width >= sideBySideFrom) != m.flipSplit}
}

// row is a list's item or, without an id, a heading.
type row struct {
	id   string
	draw func(width int) text.Line
}

func headingRow(line text.Line) row { return row{draw: line.Clip} }

func cellsRow(id string, columns text.Columns, cells func() []text.Line) row {
	return row{id, func(width int) text.Line { return columns.Row(width, cells()) }}
}

func rowsOf(rows []row) pane.Rows {
	return pane.Rows{
		Len: len(rows), ID: func(i int) string { return rows[i].id },
		Draw: func(i, width int) text.Line { return rows[i].draw(width) },
	}
}
