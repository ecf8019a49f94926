package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"hubd/internal/tui/text"
)

const maxChoicesShown = 8

// prompt asks for a line of text or, with choices, for one of them. Each callback may be nil.
type prompt struct {
	// title stands above the input, and label before it.
	title   text.Line
	label   string
	initial string
	// change follows each edit. It returns what is wrong with the text, which then cannot be submitted.
	change func(string) string
	// decides is set when submit changes the hub without a confirmation. While it may not, what was typed stays.
	decides bool
	submit  func(string)
	cancel  func()

	choices []choice
	chosen  int
	problem string
	input   textinput.Model
	opened  time.Time
}

type choice struct {
	value string
	note  text.Line
}

func choicesOf(values []string) []choice {
	choices := make([]choice, len(values))
	for i, value := range values {
		choices[i].value = value
	}
	return choices
}

func (m *model) prompt(p *prompt) {
	p.input = textinput.New()
	p.input.CharLimit = 2000
	p.input.KeyMap.Paste.SetEnabled(false) // it would read the clipboard of the machine that hubtui runs on
	p.input.SetVirtualCursor(false)
	p.input.Focus()
	p.input.SetValue(p.initial)
	m.dialog, p.opened = p, m.lastKey
}

// matches returns the choices that hold what was typed, those that start with it first.
func (p *prompt) matches() []choice {
	typed := strings.ToLower(strings.TrimSpace(p.input.Value()))
	rank := func(c choice) int {
		value := strings.ToLower(c.value)
		return slices.Index([]bool{
			value == typed, strings.HasPrefix(value, typed), strings.Contains(value, typed),
			strings.Contains(strings.ToLower(c.note.String()), typed),
		}, true)
	}
	found := slices.DeleteFunc(slices.Clone(p.choices), func(c choice) bool { return rank(c) < 0 })
	slices.SortStableFunc(found, func(a, b choice) int { return cmp.Compare(rank(a), rank(b)) })
	return found
}

func (p *prompt) handle(m *model, msg tea.Msg) {
	key, _ := msg.(tea.KeyPressMsg)
	switch key.String() {
	case "esc":
		if m.dialog = nil; p.cancel != nil {
			p.cancel()
		}
	case "enter":
		p.enter(m)
	case "down", "tab", "ctrl+n":
		p.chosen = max(min(p.chosen+1, len(p.matches())-1), 0)
	case "up", "shift+tab", "ctrl+p":
		p.chosen = max(p.chosen-1, 0)
	default:
		before := p.input.Value()
		if p.input, _ = p.input.Update(msg); p.input.Value() != before {
			if p.chosen = 0; p.change != nil {
				p.problem = p.change(p.input.Value())
			}
		}
	}
}

func (p *prompt) obstacle(m *model) string {
	if p.decides {
		return cmp.Or(m.cannotDecide(), p.problem)
	}
	return p.problem
}

func (p *prompt) enter(m *model) {
	value, matches := strings.TrimSpace(p.input.Value()), p.matches()
	if p.obstacle(m) != "" || p.decides && m.pastedSince(p.opened) || p.choices != nil && len(matches) == 0 {
		return
	}
	if p.choices != nil {
		value = matches[p.chosen].value
	}
	if m.dialog = nil; p.submit != nil {
		p.submit(value)
	}
}

func (p *prompt) draw(m *model) ([]text.Line, int) {
	var rows []text.Line
	if obstacle := p.obstacle(m); obstacle != "" {
		rows = m.wrapped(text.Warn.Of("! "+obstacle), 3)
	} else if !p.title.Empty() {
		rows = m.wrapped(p.title, 3)
	}
	rows = append(rows, p.drawChoices(m.width)...)
	label, value := text.Accent.Of(" "+p.label+": "), []rune(p.input.Value())
	// The text scrolls by whole rows, to keep the cursor in sight.
	before := text.Plain.Of(string(value[:p.input.Position()])).Wrap(m.width - label.Width() - 1)
	left := text.Join(label, before[len(before)-1])
	return append(rows, left.Add(text.Plain, string(value[p.input.Position():]))), left.Width()
}

func (p *prompt) drawChoices(width int) []text.Line {
	if p.choices == nil {
		return nil
	}
	names := 0
	for _, c := range p.choices {
		names = max(names, text.Plain.Of(c.value).Width())
	}
	matches, height := p.matches(), min(len(p.choices), maxChoicesShown)
	var rows []text.Line
	for i := max(p.chosen-height+1, 0); i < len(matches); i++ {
		marker, role := text.Spaces(3), text.Plain
		if i == p.chosen {
			marker, role = text.Accent.Of(" ▶ "), text.Strong
		}
		rows = append(rows, text.Join(marker, role.Of(matches[i].value).Fit(min(names+2, width-3)), matches[i].note))
	}
	if len(matches) == 0 {
		rows = append(rows, text.Dim.Of("   Nothing matches; esc goes back."))
	}
	return padded(rows, height)
}
