// Package pane holds the console's two kinds of pane: a list and a reader.
// Both lay out only the rows on the screen, and neither does any I/O.
package pane

import "hubd/internal/tui/text"

// Rows are what a list shows. A row with an empty id is a heading, and cannot be selected.
type Rows struct {
	Len  int
	ID   func(i int) string
	Draw func(i, width int) text.Line
}

// List remembers its selection by id, so rows that come and go never move it to another item.
type List struct {
	Selected string
	// index and offset are where the selection last was: in the rows, and on the screen.
	index, offset int
	top           int
}

// Index returns the selection's place, or -1 when it is not among the rows.
func (l *List) Index(rows Rows) int {
	if l.Selected == "" {
		return -1
	}
	if l.index < rows.Len && rows.ID(l.index) == l.Selected {
		return l.index
	}
	for i := rows.Len - 1; i >= 0; i-- {
		if rows.ID(i) == l.Selected {
			l.index = i
			return i
		}
	}
	return -1
}

// Move moves the selection by that many rows, and stops at the ends.
func (l *List) Move(rows Rows, by int) {
	step := 1
	if by < 0 {
		step = -1
	}
	from := l.Index(rows)
	if from < 0 {
		from = l.index - step
	}
	target := min(max(from+by, 0), rows.Len-1)
	for _, direction := range []int{step, -step} {
		for i := target; 0 <= i && i < rows.Len; i += direction {
			if id := rows.ID(i); id != "" {
				l.Selected, l.index, l.offset = id, i, l.offset+i-from
				return
			}
		}
	}
}

// Click selects the row on that line of the pane.
func (l *List) Click(rows Rows, line int) {
	if i := l.top + line; line >= 0 && i < rows.Len && rows.ID(i) != "" {
		l.Selected, l.index, l.offset = rows.ID(i), i, line
	}
}

// Draw returns the visible rows, and how many items are hidden below. With tail, it shows the end and no selection.
func (l *List) Draw(rows Rows, width, height int, focused, tail bool) (lines []text.Line, below int) {
	selected := l.Index(rows)
	switch {
	case tail:
		l.top, l.offset, selected = rows.Len, height, -1
	case selected >= 0:
		l.top = selected - min(max(l.offset, 1), height-1) // the row above may be its heading
	}
	l.top = max(min(l.top, rows.Len-height), 0)
	if selected >= 0 {
		l.offset = selected - l.top
	}
	for i := l.top; i < min(l.top+height, rows.Len); i++ {
		marker := text.Spaces(3)
		if i == selected && focused {
			marker = text.Accent.Of(" ▶ ")
		} else if i == selected {
			marker = text.Dim.Of(" ▷ ")
		}
		lines = append(lines, text.Join(marker, rows.Draw(i, width-4)))
	}
	for i := l.top + len(lines); i < rows.Len; i++ {
		if rows.ID(i) != "" {
			below++
		}
	}
	return lines, below
}
