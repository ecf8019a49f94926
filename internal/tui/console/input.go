package console

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/tui/keys"
	"hubd/internal/tui/pane"
	"hubd/internal/tui/text"
)

const (
	// burstGap is less than a person needs between two keys.
	burstGap = 10 * time.Millisecond
	// farthest moves to the end of any pane.
	farthest = 1 << 30
)

func (m *model) press(key tea.KeyPressMsg) {
	burst := key.IsRepeat || time.Since(m.lastKey) < burstGap
	if m.lastKey = time.Now(); !burst {
		m.lastTyped = m.lastKey
	}
	switch {
	case key.String() == "ctrl+c":
		m.do(tea.Quit)
	case m.dialog != nil:
		m.dialog.handle(m, key)
	default:
		if binding := m.Keys.Lookup(m.current.base().name, key.String()); binding != nil {
			m.notice, m.away.dismissed = notice{}, true
			m.perform(binding.Action, burst)
		}
	}
}

// pastedSince reports whether all keys after that one came in one rush, as a paste does on a terminal that marks none.
func (m *model) pastedSince(key time.Time) bool { return !m.lastTyped.After(key) }

func (m *model) perform(action keys.Action, pasted bool) {
	offers := m.offers()
	switch i := slices.IndexFunc(offers, func(o offer) bool { return o.action == action }); {
	case i < 0:
	case pasted && m.Keys.Of(action).Decides:
		m.warn("Ignored %s: it came too fast to be typed", action)
	case offers[i].why != "":
		m.warn("%s", offers[i].why)
	default:
		offers[i].run()
	}
}

func (m *model) readOnly() bool { return m.ReadOnly || m.status.You.Viewer }

// cannotDecide says why nothing can be changed from this console now.
func (m *model) cannotDecide() string {
	return cmp.Or(
		unless(!m.readOnly(), "This console is read-only: it may watch but not decide"),
		unless(m.offline == nil, "The hub is offline, and decisions are never queued"),
		unless(!m.tooSmall(), "The terminal is too small to show what you would decide"))
}

// offers returns every action that has a meaning now. A view's own offer replaces a general one.
func (m *model) offers() []offer {
	var offers []offer
	if m.page == nil {
		offers = m.current.offers()
	}
	known := map[keys.Action]bool{}
	offers = slices.DeleteFunc(slices.Concat(offers, m.paneOffers(), m.movementOffers(), m.consoleOffers()), func(o offer) bool {
		repeated := known[o.action]
		known[o.action] = true
		return repeated
	})
	for i := range offers {
		if o := &offers[i]; m.Keys.Of(o.action).Decides {
			o.why = cmp.Or(m.cannotDecide(), o.why)
		}
	}
	return offers
}

// reader returns the document on the screen, and whether it has the focus.
func (m *model) reader() (*pane.Reader, bool) {
	if m.page != nil {
		return &m.page.reader, true
	}
	p := m.current.base()
	return &p.detail, p.focus != onList
}

func (m *model) movementOffers() []offer {
	reader, focused := m.reader()
	step, scroll, height := m.current.move, m.current.move, m.listArea.height
	if focused {
		step, scroll, height = reader.Move, reader.Scroll, reader.Height()
	}
	by := func(action keys.Action, move func(int), rows int) offer {
		return offer{action: action, run: func() { move(rows) }}
	}
	page, half := max(height-1, 1), max(height/2, 1)
	return []offer{
		by(keys.Up, step, -1), by(keys.Down, step, 1), by(keys.Top, step, -farthest), by(keys.Bottom, step, farthest),
		by(keys.PageUp, scroll, -page), by(keys.PageDown, scroll, page), by(keys.HalfUp, scroll, -half), by(keys.HalfDown, scroll, half),
		by(keys.ScrollUp, reader.Scroll, -3), by(keys.ScrollDown, reader.Scroll, 3),
	}
}

func (m *model) paneOffers() []offer {
	p := m.current.base()
	reader, focused := m.reader()
	none := unless(len(reader.Doc()) > 0, "Select something first")
	inReader := func(label string) string { return unless(!focused, label) }
	enter := func() {
		if m.page == nil && p.focus == onList {
			p.focus = onDetail
		}
	}
	jump := func(direction int) func() {
		return func() {
			if enter(); !reader.Jump(direction) {
				m.warn("There is no match or change to jump to")
			}
		}
	}
	var offers []offer
	if m.page == nil {
		offers = []offer{
			{keys.Open, unless(p.focus == fullScreen, "full screen"), none, func() { p.toggle(fullScreen) }},
			{keys.Pane, "", none, func() { p.toggle(onDetail) }},
			{keys.CopyID, "", unless(p.list.Selected != "", "Select something first"), func() { m.copy(text.Escape(p.list.Selected)) }},
		}
	}
	return append(offers, []offer{
		{keys.Back, inReader("back"), "", m.back},
		{keys.Find, "search", none, func() { enter(); m.search(reader) }},
		{keys.Next, unless(!focused || !reader.Jumps(), "next"), none, jump(1)},
		{keys.Previous, "", none, jump(-1)},
		{keys.Fold, inReader("fold"), none, func() { enter(); reader.Fold() }},
		{keys.FoldAll, "", none, reader.FoldAll},
		{keys.Split, "", "", func() { m.flipSplit = !m.flipSplit }},
		{keys.Copy, inReader("copy"), none, func() { m.copy(reader.Doc().Print(0)) }},
		{keys.Pager, inReader("pager"), none, func() { m.openPager(reader.Doc().Print(m.width)) }},
	}...)
}

func (p *panes) toggle(to focus) {
	if p.focus == to || p.focus == fullScreen {
		to = onList
	}
	p.focus = to
}

func (m *model) back() {
	switch reader, _ := m.reader(); {
	case reader.Searching():
		reader.Search("")
	case m.page != nil:
		m.page = nil
	default:
		m.current.base().focus = onList
	}
}

func (m *model) search(reader *pane.Reader) {
	m.prompt(&prompt{label: "Search", cancel: func() { reader.Search("") }, change: func(query string) string {
		return unless(reader.Search(query), "no match")
	}})
}

func (m *model) switchTo(v view) { m.current, m.page = v, nil }

func (m *model) consoleOffers() []offer {
	neighbour := func(step int) func() {
		return func() { m.switchTo(m.views[(slices.Index(m.views, m.current)+step+len(m.views))%len(m.views)]) }
	}
	offers := []offer{
		{keys.Waiting, "", unless(len(m.waiting()) > 0, "Nothing is waiting"), m.approvals.selectNext},
		{action: keys.Check, run: m.startCheck},
		{action: keys.Freeze, run: m.toggleFreeze},
		{action: keys.Notify, run: m.testNotifications},
		{action: keys.NextView, run: neighbour(1)},
		{action: keys.PreviousView, run: neighbour(-1)},
		{action: keys.Help, run: m.openHelp},
		{action: keys.Palette, run: m.openPalette},
		{action: keys.Away, run: func() { m.away.open(m) }},
		{keys.Theme, "", unless(!m.NoColor, "NO_COLOR is set"), m.pickTheme},
		{action: keys.Mouse, run: func() { m.Mouse = !m.Mouse }},
		{action: keys.Redraw, run: func() { m.do(tea.ClearScreen) }},
		{action: keys.Quit, run: m.quit},
	}
	for _, v := range m.views {
		offers = append(offers, offer{action: v.base().name, run: func() { m.switchTo(v) }})
	}
	return offers
}

func (m *model) quit() {
	if m.page == nil {
		m.do(tea.Quit)
	}
	m.page = nil
}

// mouse selects and scrolls. It reaches no action and no dialog, so it cannot decide anything.
func (m *model) mouse(at tea.Mouse) {
	if m.dialog != nil {
		return
	}
	reader, _ := m.reader()
	p, line := m.current.base(), at.Y-m.listArea.top
	inList := 0 <= line && line < m.listArea.height
	wheel := map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}[at.Button]
	switch {
	case wheel != 0 && inList:
		m.current.move(wheel)
	case wheel != 0:
		reader.Scroll(3 * wheel)
	case at.Y == 1:
		for i, label := range m.tabLabels() {
			if at.X -= label.Width() + 1; at.X < 0 {
				m.switchTo(m.views[i])
				break
			}
		}
	case inList:
		m.current.move(0)
		p.focus = onList
		p.list.Click(p.rows, line)
	case p.shown && p.focus == onList:
		p.focus = onDetail
	}
}
