package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"hubd/internal/testenv"
	"hubd/internal/tui/text"
)

func TestEscape(t *testing.T) {
	for raw, want := range map[string]string{
		"plain 日本語 é हिन्दी 🎬":      "plain 日本語 é हिन्दी 🎬",
		"a\x1b[2J\r\n\t\x00\x7f":    `a\x1b[2J\r\n\t\x00\x7f`,
		"\u009b\u202e\u2066\u2028":  `\u009b\u202e\u2066\u2028`,
		"a\u200b\u00ad\u00a0\ufeff": `a\u200b\u00ad\u00a0\ufeff`,
		"\u3164\u2800a\ufe0f":       `\u3164\u2800a\ufe0f`,
		"\U000e0041":                `\U000e0041`,
		"\xff\xc3":                  `\xff\xc3`,
		"\u0301a":                   `\u0301a`,
		"e\u0301\u0301\u0301\u0301": "e\u0301\u0301\u0301" + `\u0301`,
	} {
		if got := text.Escape(raw); got != want {
			t.Errorf("Escape(%q) = %q, want %q", raw, got, want)
		}
	}
}

func checkLine(t interface{ Fatalf(string, ...any) }, raw string, width int) {
	line := text.Plain.Of(raw)
	safe := line.String()
	if !utf8.ValidString(safe) || strings.ContainsFunc(safe, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Fatalf("%q is not safe", safe)
	}
	if got := ansi.StringWidthWc(line.Fit(width).String()); got != width {
		t.Fatalf("%q fitted to %d cells takes %d", safe, width, got)
	}
	var joined strings.Builder
	for _, row := range line.Wrap(width) {
		if joined.WriteString(row.String()); row.Width() > width {
			t.Fatalf("the row %q is wider than %d", row, width)
		}
	}
	if joined.String() != safe {
		t.Fatalf("wrapping made %q of %q", joined.String(), safe)
	}
}

func TestAnyTextIsSafeFitsAndWrapsWhole(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		checkLine(t, rapid.String().Draw(t, "raw")+string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), rapid.IntRange(2, 60).Draw(t, "width"))
	})
}

func FuzzLine(f *testing.F) {
	f.Add("a 日本語\x1b[0m e\u0301", uint8(5))
	f.Fuzz(func(t *testing.T, raw string, width uint8) { checkLine(t, raw, int(width)+2) })
}

func TestEscapeJSONKeepsTheMeaning(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		raw := rapid.String().Draw(t, "raw")
		encoded, _ := json.Marshal(raw)
		safe, back := text.EscapeJSON(string(encoded)), ""
		if err := json.Unmarshal([]byte(safe), &back); err != nil || back != raw || text.Escape(safe) != safe {
			t.Fatalf("%q became %s: %v", raw, safe, err)
		}
	})
}

func TestBlocksFitAndKnowTheirHeight(t *testing.T) {
	line := rapid.Map(rapid.StringOfN(rapid.RuneFrom([]rune("ab 語\x1b")), 0, 90, -1), text.Plain.Of)
	testenv.Property(t, func(t *rapid.T) {
		block := text.Block{Label: line.Draw(t, "label"), Text: line.Draw(t, "text"), Depth: rapid.IntRange(0, 60).Draw(t, "depth")}
		if rapid.Bool().Draw(t, "split") {
			block.Depth, block.Beside = block.Depth%3, &text.Block{Text: line.Draw(t, "beside")}
		} else {
			block.Aside, block.Folds = line.Draw(t, "aside"), rapid.Bool().Draw(t, "folds")
		}
		width := rapid.IntRange(38, 200).Draw(t, "width")
		rows := block.Rows(width)
		if len(rows) != block.Height(width) {
			t.Fatalf("%d rows, and a height of %d", len(rows), block.Height(width))
		}
		for _, row := range rows {
			if row.Width() > width {
				t.Fatalf("%q is wider than %d", row, width)
			}
		}
	})
}

func TestWrappedTextCannotPassForALineOfItsOwn(t *testing.T) {
	doc := text.Doc{{Label: text.Dim.Of("says: "), Text: text.Quote.Of("fine, really  ! No changes")}}
	if got, want := doc.Print(20), "says: fine, really  \n      ! No changes\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
