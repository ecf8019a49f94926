package pane_test

import (
	"strings"
	"testing"

	"hubd/internal/tui/pane"
	"hubd/internal/tui/text"
)

func shows(t *testing.T, lines []text.Line, want string) {
	t.Helper()
	var got []string
	for _, line := range lines {
		got = append(got, strings.Join(strings.Fields(line.String()), " "))
	}
	if joined := strings.Join(got, "|"); joined != want {
		t.Errorf("got %q, want %q", joined, want)
	}
}

func rows(ids ...string) pane.Rows {
	return pane.Rows{Len: len(ids), ID: func(i int) string { return ids[i] }, Draw: func(i, _ int) text.Line { return text.Plain.Of(ids[i]) }}
}

func TestTheSelectionStaysWithItsItem(t *testing.T) {
	var list pane.List
	draw := func(rows pane.Rows) []text.Line { lines, _ := list.Draw(rows, 20, 3, true, false); return lines }
	list.Move(rows("", "a", "", "b", "c"), 1)
	list.Move(rows("", "a", "", "b", "c"), 1)
	shows(t, draw(rows("a", "b", "c")), "a|▶ b|c")
	shows(t, draw(rows("x", "y", "a", "b", "c")), "a|▶ b|c")
	shows(t, draw(rows("a", "c")), "a|c")
	if list.Selected != "b" {
		t.Errorf("the selection moved to %q", list.Selected)
	}
}

func sections() text.Doc {
	var doc text.Doc
	for _, name := range []string{"one", "two"} {
		body := text.Paragraphs(text.Plain, name+"-a\n"+name+"-b")
		body[1].Stop = true
		doc.Nest(text.Block{Text: text.Plain.Of(name)}, body)
	}
	return doc
}

func TestFoldsSurviveARebuildAndOpenForAMatch(t *testing.T) {
	var reader pane.Reader
	reader.Resize(40, 10)
	reader.Show("id", 1, sections)
	reader.Move(2)
	reader.Fold()
	reader.Show("id", 2, sections)
	shows(t, reader.Draw(true), "▌▸ one|▾ two|two-a|two-b")
	if unseen := reader.Unseen(6); unseen != 2 {
		t.Errorf("%d rows are unseen, and two were folded away", unseen)
	}
	if reader.Search("absent") || !reader.Search("ONE-A") {
		t.Error("the search is wrong")
	}
	shows(t, reader.Draw(true), "▾ one|▌ one-a|one-b|▾ two|two-a|two-b")
	reader.Search("")
	reader.Jump(-1)
	shows(t, reader.Draw(true), "▾ one|one-a|one-b|▾ two|two-a|▌ two-b")
	reader.FoldAll()
	shows(t, reader.Draw(true), "▸ one|▌▸ two")
}

func TestWhatWasSeenBelongsToOneDocument(t *testing.T) {
	var reader pane.Reader
	reader.Resize(40, 4)
	reader.Show("first", 1, sections)
	reader.Draw(false)
	reader.Scroll(2)
	reader.Draw(false)
	seenAll := reader.Unseen(6) == 0
	reader.Show("second", 1, sections)
	reader.Draw(false)
	if !seenAll || reader.Unseen(6) != 2 {
		t.Errorf("all of the first seen: %v; unseen of the second: %d", seenAll, reader.Unseen(6))
	}
}

func TestRowsSeenSideBySideDoNotCountWhenUnified(t *testing.T) {
	var reader pane.Reader
	long := text.Block{Text: text.Plain.Of(strings.Repeat("x", 4*40))}
	reader.Resize(42, 4)
	reader.Show("id", "split", func() text.Doc { return text.Doc{{Beside: &long}} })
	reader.Draw(false)
	reader.Show("id", "unified", func() text.Doc { return text.Doc{long} })
	if reader.Unseen(1) == 0 {
		t.Error("half of the line was never on the screen, and all of it counts as seen")
	}
}

func TestHeadingsAreNotCountedBelowAList(t *testing.T) {
	list := pane.List{Selected: "a"}
	if _, below := list.Draw(rows("a", "", "b", "", "c"), 20, 1, true, false); below != 2 {
		t.Errorf("%d more, want 2", below)
	}
}
