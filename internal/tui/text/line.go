package text

import (
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Role says what a piece of text is for. A theme gives each role a look.
type Role uint8

// The roles.
const (
	Plain Role = iota
	Dim
	Strong
	Accent
	Good
	Warn
	Bad
	Quote // an agent's own words
	Added
	Removed
	AddedWord
	RemovedWord
	Key
	String
	Literal
	Escaped
	Match
	Tab
	Badge
	Border
	RoleCount
)

// Styles holds the escape sequence that starts each role.
type Styles [RoleCount]string

// Line is one row of safe text. It is immutable, and its zero value is empty.
type Line struct {
	text string
	runs []run
}

type run struct {
	end  int
	role Role
}

// Of escapes raw and gives it the role.
func (r Role) Of(raw string) Line {
	if raw != "" && !strings.ContainsFunc(raw, func(c rune) bool { return c < ' ' || c > '~' }) {
		return Line{raw, []run{{len(raw), r}}}
	}
	var b builder
	scan(raw, func(safe string) { b.add(r, safe) }, func(unsafe string) { b.add(Escaped, visible(unsafe)) })
	return b.line()
}

// Off is Of with a format.
func (r Role) Off(format string, args ...any) Line { return r.Of(fmt.Sprintf(format, args...)) }

// Spaces returns n spaces.
func Spaces(n int) Line { return Plain.Of(strings.Repeat(" ", max(n, 0))) }

// Join puts lines end to end.
func Join(lines ...Line) Line { return JoinWith("", lines...) }

// JoinWith puts the lines that are not empty end to end, with gap between them.
func JoinWith(gap string, lines ...Line) Line {
	var b builder
	size, runs := 0, 0
	for _, line := range lines {
		size, runs = size+len(line.text)+len(gap), runs+len(line.runs)+1
	}
	b.text.Grow(size)
	b.runs = make([]run, 0, runs)
	if gap != "" {
		gap = Escape(gap)
	}
	for _, line := range lines {
		if b.text.Len() > 0 && !line.Empty() {
			b.add(Plain, gap)
		}
		line.each(b.add)
	}
	return b.line()
}

// Add returns the line with raw, escaped, at its end.
func (l Line) Add(role Role, raw string) Line { return Join(l, role.Of(raw)) }

// Empty reports whether the line has no text.
func (l Line) Empty() bool { return l.text == "" }

func (l Line) String() string { return l.text }

// Render returns the line with its styles.
func (l Line) Render(styles *Styles) string {
	var out strings.Builder
	l.each(func(role Role, part string) {
		out.WriteString(styles[role])
		out.WriteString(part)
		if styles[role] != "" {
			out.WriteString(ansi.ResetStyle)
		}
	})
	return out.String()
}

// Width is the line's width in cells.
func (l Line) Width() int {
	_, width := measure(l.text, 2*len(l.text))
	return width
}

// Clip cuts the line to width, and marks the cut.
func (l Line) Clip(width int) Line {
	if end, _ := measure(l.text, width); end == len(l.text) {
		return l
	}
	if width < 1 {
		return Line{}
	}
	end, _ := measure(l.text, width-1)
	return l.slice(0, end).Add(Dim, "…")
}

// Fit clips or pads the line to exactly width.
func (l Line) Fit(width int) Line {
	l = l.Clip(width)
	return Join(l, Spaces(width-l.Width()))
}

// Spread puts right at the right edge of width cells, and clips left to make room.
func Spread(left, right Line, width int) Line {
	if right.Empty() {
		return left.Clip(width)
	}
	right = right.Clip(width)
	return Join(left.Clip(width-right.Width()-1).Fit(width-right.Width()), right)
}

// Wrap breaks the line into rows of at most width, after a space where it can. It drops nothing.
func (l Line) Wrap(width int) []Line {
	var rows []Line
	for start := 0; ; {
		length, _ := measure(l.text[start:], max(width, 2))
		if start+length == len(l.text) {
			return append(rows, l.slice(start, len(l.text)))
		}
		if space := strings.LastIndexByte(l.text[start:start+length], ' '); space >= length/2 {
			length = space + 1
		}
		rows = append(rows, l.slice(start, start+length))
		start += length
	}
}

// Restyle returns the line with the bytes of each range, given in order, in another role.
func (l Line) Restyle(ranges [][]int, role Role) Line {
	if len(ranges) == 0 {
		return l
	}
	var b builder
	done := 0
	for _, r := range ranges {
		l.slice(done, r[0]).each(b.add)
		b.add(role, l.text[r[0]:r[1]])
		done = r[1]
	}
	l.slice(done, len(l.text)).each(b.add)
	return b.line()
}

func (l Line) slice(from, to int) Line {
	if from == 0 && to == len(l.text) {
		return l
	}
	part := Line{text: l.text[from:to]}
	first := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].end > from })
	for _, r := range l.runs[first:] {
		part.runs = append(part.runs, run{min(r.end, to) - from, r.role})
		if r.end >= to {
			break
		}
	}
	return part
}

func (l Line) each(visit func(Role, string)) {
	start := 0
	for _, r := range l.runs {
		visit(r.role, l.text[start:r.end])
		start = r.end
	}
}

// measure returns how many bytes of safe text fit in limit cells, and their width.
func measure(safe string, limit int) (end, width int) {
	for end < len(safe) {
		size, cells := 1, 1
		if safe[end] >= utf8.RuneSelf {
			_, size = utf8.DecodeRuneInString(safe[end:])
			cells = ansi.StringWidthWc(safe[end : end+size])
		}
		if width+cells > limit {
			break
		}
		end, width = end+size, width+cells
	}
	return end, width
}

type builder struct {
	text strings.Builder
	runs []run
}

func (b *builder) add(role Role, safe string) {
	if safe == "" {
		return
	}
	b.text.WriteString(safe)
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].role == role {
		b.runs[last].end = b.text.Len()
		return
	}
	b.runs = append(b.runs, run{b.text.Len(), role})
}

func (b *builder) line() Line { return Line{b.text.String(), b.runs} }
