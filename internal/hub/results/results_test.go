package results_test

import (
	"context"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/testenv"
)

func TestCutKeepsImagesAndOtherFields(t *testing.T) {
	long := strings.Repeat("é", 60)
	result, _ := rawjson.Parse([]byte(`{"x":9007199254740993,"content":[{"type":"text","text":"short"},` +
		`{"type":"resource","resource":{"uri":"a:b","text":"` + long + `"}},{"type":"text","text":"dropped"},{"type":"image","data":"AAAA"}]}`))
	var kept string
	cut, err := results.Cut(result, 51, nil, func(whole string) (string, error) { kept = whole; return "r-1", nil })
	want := `{"x":9007199254740993,"content":[{"type":"text","text":"short"},{"type":"resource","resource":{"uri":"a:b","text":"` +
		long[:44] + `"}},{"type":"image","data":"AAAA"},{"type":"text","text":"[hubd cut this result: it shows 50 of 134 bytes.`
	if err != nil || !strings.HasPrefix(string(cut.JSON()), want) || kept != "short\n"+long+"\ndropped" {
		t.Errorf("got %s and %v, and %q is kept", cut.JSON(), err, kept)
	}
}

func TestPagesAddUpAndSplitNoCharacter(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text, limit := rapid.String().Draw(t, "text"), rapid.IntRange(1, 20).Draw(t, "limit")
		for got := ""; got != text; {
			page, _, err := results.Page(t.Context(), text, len(got), limit, "")
			if got += page; err != nil || page == "" || !utf8.ValidString(page) || !strings.HasPrefix(text, got) {
				t.Fatalf("got the page %q and %v", page, err)
			}
		}
	})
}

func TestGrep(t *testing.T) {
	text := "one\n\nerror two\n" + strings.Repeat("x", 5000) + "ERROR" + strings.Repeat("y", 5000) + "\nlast error"
	page, note, err := results.Page(t.Context(), text, 0, 40_000, "error")
	want := "5: error two\n4015: " + strings.Repeat("x", 1000) + "ERROR" + strings.Repeat("y", 995) + "\n10021: last error\n"
	if err != nil || page != want || !strings.Contains(note, "the end") {
		t.Errorf("got %q, %q and %v", page, note, err)
	}
	if page, note, _ = results.Page(t.Context(), text, 0, 30, "error"); page != "5: error two\n" || !strings.Contains(note, "offset 15") {
		t.Errorf("a short page is %q, with %q", page, note)
	}
	if _, _, err = results.Page(t.Context(), text, 0, 100, "("); err == nil {
		t.Error("a broken expression is accepted")
	}
}

func TestCostlyGrepEndsWithItsCaller(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	hours := strings.Repeat("x{0,1000}", 100) + "y"
	if _, _, err := results.Page(ctx, strings.Repeat("x", 8<<20), 0, 100, hours); err == nil || !strings.Contains(err.Error(), "simpler") {
		t.Errorf("got %v", err)
	}
}
