package console

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/tui/keys"
	"hubd/internal/tui/pane"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

// Below minWidth by minHeight only a notice is drawn. A body lower than twoPanesFrom shows one pane.
const (
	minWidth, minHeight = 40, 12
	twoPanesFrom        = 12
)

// area is a range of the screen's rows.
type area struct{ top, height int }

func (m *model) tooSmall() bool { return m.width < minWidth || m.height < minHeight }

func (m *model) draw() tea.View {
	screen := tea.View{AltScreen: true, WindowTitle: "hubtui " + text.Escape(m.status.Name)}
	if n := len(m.waiting()); n > 0 {
		screen.WindowTitle = fmt.Sprintf("(%d) %s", n, screen.WindowTitle)
	}
	if m.Mouse {
		screen.MouseMode = tea.MouseModeCellMotion
	}
	m.current.base().shown, m.listArea = false, area{}
	var lines []text.Line
	if m.tooSmall() {
		lines = text.Warn.Off("The terminal is too small: hubtui needs %dx%d.", minWidth, minHeight).Wrap(m.width)
	} else {
		lines = append([]text.Line{m.header(), m.tabs()}, m.banner()...)
		footer, cursor := m.footer()
		footer = footer[max(len(footer)-(m.height-len(lines)-3), 0):]
		lines = append(lines, m.body(area{len(lines), m.height - len(lines) - len(footer)})...)
		if m.dialog == nil && m.notice.line.Empty() {
			footer[0] = m.hints() // they depend on what the body has shown
		}
		lines = append(lines, footer...)
		if cursor > 0 {
			screen.Cursor = tea.NewCursor(cursor, m.height-1)
		}
	}
	rendered := make([]string, min(len(lines), m.height))
	for i := range rendered {
		rendered[i] = lines[i].Clip(m.width).Render(m.Styles)
	}
	screen.Content = strings.Join(rendered, "\n")
	return screen
}

func (m *model) header() text.Line {
	status := m.status
	link := text.Good.Of("● live")
	if m.offline != nil {
		link = text.Bad.Of("○ offline, data " + report.Span(time.Since(m.heard)) + " old")
	}
	parts := []text.Line{text.Join(text.Strong.Of(" hubd "+status.Name).Clip(22), text.Spaces(1), link)}
	if m.offline == nil {
		up, role := 0, text.Plain
		for i := range status.Upstreams {
			if status.Upstreams[i].Up {
				up++
			} else {
				role = text.Bad
			}
		}
		if len(status.Upstreams) > 0 {
			parts = append(parts, role.Off("%d/%d", up, len(status.Upstreams)).Add(text.Dim, " upstreams"))
		}
		parts = append(parts, report.Sparkline(status.Traffic.History, 8).Add(text.Plain, " "+report.Rate(status.Traffic.Rate)),
			text.Join(text.Dim.Of("errors "), report.ErrorRate(status.Traffic.ErrorRate)))
	}
	var badge text.Line
	if n := len(m.waiting()); n > 0 {
		badge = text.Badge.Off(" %d waiting ", n)
	}
	for len(parts) > 1 && text.JoinWith("   ", parts...).Width()+badge.Width() >= m.width-1 {
		parts = parts[:len(parts)-1]
	}
	return text.Spread(text.JoinWith("   ", parts...), badge, m.width-1)
}

func (m *model) tabLabels() []text.Line {
	labels := make([]text.Line, len(m.views))
	for i, v := range m.views {
		key, title := m.Keys.Key(v.base().name), keys.Title(v.base().name)
		switch {
		case v == m.current:
			labels[i] = text.Tab.Of(" " + key + " " + title + " ")
		case m.width < 64:
			labels[i] = text.Dim.Of(" " + key + " ")
		default:
			labels[i] = text.Dim.Of(" "+key+" ").Add(text.Plain, title+" ")
		}
	}
	return labels
}

func (m *model) tabs() text.Line {
	tabs, you := text.JoinWith(" ", m.tabLabels()...), text.Dim.Of(m.status.You.Name)
	if m.readOnly() {
		you = text.Warn.Of("read-only")
	}
	return text.Spread(tabs, you.Clip(m.width-tabs.Width()-3), m.width-1)
}

// banner shows why the console is offline, or else the hub's worst problem.
func (m *model) banner() []text.Line {
	if m.offline != nil {
		return m.wrapped(text.Warn.Of("! Reconnecting; decisions are off. "+m.offline.Error()), min(m.height/8, 3))
	}
	problems := report.Problems(m.status)
	if m.jobs.err != nil {
		problems = append(problems, "The list of requests may be out of date: "+m.jobs.err.Error())
	}
	if len(problems) == 0 {
		return nil
	}
	more := "view " + m.Keys.Key(keys.Hub)
	if len(problems) > 1 {
		more = fmt.Sprintf("+%d in %s", len(problems)-1, more)
	}
	return []text.Line{text.Spread(text.Bad.Of(" ! "+problems[0]), text.Dim.Of(more), m.width-1)}
}

// rule is a line across the screen, with a label at either end.
func (m *model) rule(left, right text.Line) text.Line {
	pad := func(label text.Line) text.Line {
		if label.Empty() {
			return label
		}
		return text.Join(text.Spaces(1), label, text.Spaces(1))
	}
	right = pad(right.Clip(m.width / 2))
	left = pad(left.Clip(m.width - right.Width() - 6))
	fill := strings.Repeat("─", max(m.width-left.Width()-right.Width()-2, 0))
	return text.Join(text.Border.Of("─"), left, text.Border.Of(fill), right, text.Border.Of("─"))
}

func more(arrow string, rows int) text.Line {
	if rows == 0 {
		return text.Line{}
	}
	return text.Dim.Off("%s %d more", arrow, rows)
}

func padded(lines []text.Line, height int) []text.Line {
	return append(lines, make([]text.Line, max(height-len(lines), 0))...)[:max(height, 0)]
}

// body fills the space between header and footer, with a rule at each end.
// The detail is under the list, not beside it, so that the terminal can scroll whole rows.
func (m *model) body(space area) []text.Line {
	p := m.current.base()
	if m.page != nil {
		return m.readerPane(&m.page.reader, text.Strong.Of(m.page.title), text.Line{}, space.height, true)
	}
	hasDetail := len(p.detail.Doc()) > 0
	// A dialog covers the detail, and does not change which panes there are.
	room := m.height - space.top - 1
	if p.focus == fullScreen || p.focus == onDetail && room < twoPanesFrom {
		p.shown = true
		return m.readerPane(&p.detail, text.Line{}, text.Line{}, space.height, true)
	}
	lines := m.away.banner(m)
	lines = append(lines[:min(len(lines), max(room-twoPanesFrom-1, 0))], m.rule(p.state, p.aside))
	if p.columns != nil && p.rows.Len > 0 {
		lines = append(lines, text.Join(text.Spaces(3), p.columns.Row(m.width-4, p.columns.Titles())))
	}
	height := max(space.height-len(lines)-1, 0)
	split := min(cmp.Or(p.wanted, p.rows.Len, 1), max((room-len(lines))*p.share/100, 3))
	if p.shown = hasDetail && room >= twoPanesFrom && height-split >= 2; p.shown {
		height = split
	}
	m.listArea = area{space.top + len(lines), height}
	rows, below := p.list.Draw(p.rows, m.width, height, p.focus == onList, p.tail)
	if p.rows.Len == 0 {
		rows = (&text.Block{Label: text.Spaces(3), Text: p.empty}).Rows(m.width - 1)
	}
	if lines = append(lines, padded(rows, height)...); !p.shown {
		return padded(append(lines, m.rule(more("↓", below), text.Line{})), space.height)
	}
	return append(lines, m.readerPane(&p.detail, text.Line{}, more("↓", below), space.height-len(lines), p.focus == onDetail)...)
}

func (m *model) readerPane(reader *pane.Reader, title, listBelow text.Line, height int, focused bool) []text.Line {
	reader.Resize(m.width, height-2)
	rows := padded(reader.Draw(focused), height-2)
	top := m.rule(text.Join(title, listBelow), more("↑", reader.Above()))
	return append(append([]text.Line{top}, rows...), m.rule(text.Line{}, more("↓", reader.Below())))
}

// footer returns the last rows, and the column of the cursor in the last of them, or 0 for none.
func (m *model) footer() ([]text.Line, int) {
	if m.dialog != nil {
		return m.dialog.draw(m)
	}
	return m.wrapped(m.notice.line, 4), 0
}

func (m *model) hints() text.Line {
	hint := func(o offer) text.Line { return text.Accent.Of(m.Keys.Key(o.action)).Add(text.Dim, " "+o.label) }
	help := hint(offer{action: keys.Help, label: "help"})
	var hints text.Line
	for _, o := range m.offers() {
		if o.label == "" || o.why != "" {
			continue
		}
		if longer := text.JoinWith("   ", hints, hint(o)); longer.Width()+help.Width()+5 <= m.width {
			hints = longer
		}
	}
	return text.Join(text.Spaces(1), text.JoinWith("   ", hints, help))
}

// wrapped lays a line out inside the margins, in at most that many rows.
func (m *model) wrapped(line text.Line, most int) []text.Line {
	rows := (&text.Block{Label: text.Spaces(1), Text: line.Clip(most * m.width)}).Rows(m.width - 1)
	if len(rows) > most {
		rows = append(rows[:most-1], text.Join(rows[most-1], rows[most]).Clip(rows[most-1].Width()))
	}
	return rows
}
