package console

import (
	"cmp"
	"time"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/tui/text"
)

// armingDelay is how long a confirmation must have been left alone before y counts.
const armingDelay = 500 * time.Millisecond

// dialog takes the footer's place, and all keys. Only a key of the operator's opens one.
type dialog interface {
	// handle takes a key or a paste.
	handle(m *model, msg tea.Msg)
	// draw returns the rows, and the column of the cursor in the last, or 0 for none.
	draw(m *model) ([]text.Line, int)
}

// confirmation is the second step of a decision. It holds what it decides,
// so nothing that arrives meanwhile can put something else in its place.
// The first input ends it, which is why neither a paste nor a held key can get through.
type confirmation struct {
	question text.Line
	caution  string
	// verb completes "Press y to".
	verb string
	// void says why the decision is no longer open. It may be nil.
	void func() string
	run  func()

	armed  bool
	voided string
}

func (m *model) confirm(c *confirmation) {
	m.dialog = c
	m.after(armingDelay, func() { c.armed = true })
}

// check is sticky: a link that comes back does not revive a confirmation.
func (c *confirmation) check(m *model) string {
	if c.voided = cmp.Or(c.voided, m.cannotDecide()); c.voided == "" && c.void != nil {
		c.voided = c.void()
	}
	return c.voided
}

func (c *confirmation) handle(m *model, msg tea.Msg) {
	m.dialog = nil
	key, _ := msg.(tea.KeyPressMsg)
	switch {
	case c.check(m) != "":
		m.warn("Nothing was sent. %s", c.voided)
	case key.String() != "y":
		m.warn("Cancelled; nothing was sent")
	case !c.armed || key.IsRepeat:
		m.warn("Nothing was sent: y came before the confirmation asked for it")
	default:
		c.run()
	}
}

func (c *confirmation) draw(m *model) ([]text.Line, int) {
	if c.check(m) != "" {
		return append(m.wrapped(text.Warn.Of("! "+c.voided), 2), text.Dim.Of(" Nothing will be sent. Press any key.")), 0
	}
	rows := m.wrapped(c.question, 3)
	if c.caution != "" {
		rows = append(rows, m.wrapped(text.Warn.Of("! "+c.caution), 2)...)
	}
	if !c.armed {
		return append(rows, text.Dim.Of(" One moment…")), 0
	}
	return append(rows, text.Join(text.Spaces(1), text.Badge.Of(" Press y to "+c.verb+" "), text.Dim.Of("  any other key cancels"))), 0
}
