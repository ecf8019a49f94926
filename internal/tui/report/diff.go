package report

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff/lcs"

	"hubd/internal/tui/text"
)

// maxCompared is the longest line that gets word highlights.
const maxCompared = 2000

// Diff shows the lines of a unified diff, with the changed words of each line marked.
func Diff(lines []string, sideBySide bool) text.Doc {
	d := differ{sideBySide: sideBySide, doc: make(text.Doc, 0, len(lines))}
	for len(lines) > 0 {
		removed := leading(lines, "-")
		added := leading(lines[len(removed):], "+")
		if len(removed)+len(added) == 0 {
			d.context(lines[0])
			lines = lines[1:]
			continue
		}
		d.change(removed, added)
		lines = lines[len(removed)+len(added):]
	}
	return d.doc
}

type differ struct {
	sideBySide bool
	doc        text.Doc
	// old and new number the next line of each side; they are 0 before the first hunk's header.
	old, new int
}

func leading(lines []string, sign string) []string {
	for i, line := range lines {
		if !strings.HasPrefix(line, sign) {
			return lines[:i]
		}
	}
	return lines
}

func (d *differ) context(line string) {
	body, isContext := strings.CutPrefix(line, " ")
	if !isContext {
		d.header(line)
		return
	}
	block := d.side(&d.old, text.Plain, " ", text.Plain.Of(body))
	if other := d.side(&d.new, text.Plain, " ", block.Text); d.sideBySide {
		block.Beside = &other
	}
	d.doc = append(d.doc, block)
}

func (d *differ) header(line string) {
	if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "@@" {
		start := func(field string) int {
			number, _, _ := strings.Cut(field[1:], ",")
			n, _ := strconv.Atoi(number)
			return n
		}
		if d.old, d.new = start(fields[1]), start(fields[2]); len(d.doc) == 0 && max(d.old, d.new) == 1 {
			return // the top of the file needs no signpost
		}
	}
	d.doc.Add(text.Dim.Of(line))
}

func (d *differ) side(number *int, role text.Role, sign string, body text.Line) text.Block {
	label := role.Of(sign + " ")
	if d.sideBySide && *number > 0 {
		label = text.Join(text.Dim.Off("%4d ", *number), label)
		*number++
	}
	return text.Block{Label: label, Text: body}
}

func (d *differ) change(removed, added []string) {
	first, rows := len(d.doc), max(len(removed), len(added))
	left, right := make(text.Doc, rows), make(text.Doc, rows)
	for i := range rows {
		var before, after text.Line
		switch {
		case i >= len(added):
			before = text.Removed.Of(removed[i][1:])
		case i >= len(removed):
			after = text.Added.Of(added[i][1:])
		default:
			before, after = compare(removed[i][1:], added[i][1:])
		}
		if i < len(removed) {
			left[i] = d.side(&d.old, text.Removed, "-", before)
		}
		if i < len(added) {
			right[i] = d.side(&d.new, text.Added, "+", after)
		}
		if d.sideBySide {
			left[i].Beside = &right[i]
		}
	}
	if d.sideBySide {
		d.doc = append(d.doc, left...)
	} else {
		d.doc = append(append(d.doc, left[:len(removed)]...), right[:len(added)]...)
	}
	d.doc[first].Stop = true
}

// compare marks the words in which two lines differ, unless they have little in common.
func compare(before, after string) (text.Line, text.Line) {
	if len(before) > maxCompared || len(after) > maxCompared {
		return text.Removed.Of(before), text.Added.Of(after)
	}
	a, b := words(before), words(after)
	var left, right []text.Line
	doneA, doneB, changed := 0, 0, 0
	part := func(role text.Role, words []string) text.Line { return role.Of(strings.Join(words, "")) }
	for _, edit := range lcs.DiffLines(a, b) {
		left = append(left, part(text.Removed, a[doneA:edit.Start]), part(text.RemovedWord, a[edit.Start:edit.End]))
		right = append(right, part(text.Added, b[doneB:edit.ReplStart]), part(text.AddedWord, b[edit.ReplStart:edit.ReplEnd]))
		doneA, doneB = edit.End, edit.ReplEnd
		changed += edit.End - edit.Start + edit.ReplEnd - edit.ReplStart
	}
	if 3*changed > 2*(len(a)+len(b)) {
		return text.Removed.Of(before), text.Added.Of(after)
	}
	return text.Join(append(left, part(text.Removed, a[doneA:]))...), text.Join(append(right, part(text.Added, b[doneB:]))...)
}

// words splits a line into runs of letters and digits, and single other characters.
func words(line string) []string {
	var list []string
	start, inWord := 0, false
	for i, r := range line {
		letter := r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
		if i > 0 && (!letter || !inWord) {
			list, start = append(list, line[start:i]), i
		}
		inWord = letter
	}
	return append(list, line[start:])
}
