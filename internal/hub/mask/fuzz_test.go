package mask_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

const planted = "Zq7\"Wx9\\Kv"

func fuzzMasker() *mask.Masker {
	return mask.New().With(mask.Secret{Value: planted, Label: "planted"}, mask.Secret{Value: "two\nlines"})
}

// checkContracts tests what holds for any input.
func checkContracts(t *testing.T, m *mask.Masker, text string) {
	t.Helper()
	got := m.Text(text)
	if strings.Count(got, "\n") != strings.Count(text, "\n") {
		t.Errorf("the number of lines changed: %q", text)
	}
	if utf8.ValidString(text) && !utf8.ValidString(got) {
		t.Errorf("a character was split: %q", text)
	}
	if again := m.Text(got); again != got {
		t.Errorf("masked twice: %q, then %q", got, again)
	}
	if got := m.Text(text[:len(text)/2] + planted + text[len(text)/2:]); strings.Contains(got, planted) {
		t.Errorf("the learned secret is left in %q", got)
	}
	quoted := rawjson.Quote(text)
	if got := m.Text(string(quoted)); !jsontext.Value(got).IsValid(rawjson.Lenient...) {
		t.Errorf("as text, %s became invalid: %s", quoted, got)
	}
	for _, value := range []jsontext.Value{[]byte(text), quoted} {
		got := m.JSON(value)
		if !value.IsValid(rawjson.Lenient...) {
			continue
		}
		if !got.IsValid(rawjson.Lenient...) {
			t.Errorf("%s became invalid: %s", value, got)
		}
		if again := m.JSON(got); string(again) != string(got) {
			t.Errorf("masked twice: %s, then %s", got, again)
		}
	}
}

func tuningCorpus(tb testing.TB) []sample {
	return slices.Concat(readCorpus(tb, "tuning-secrets"), readCorpus(tb, "tuning-ordinary"), readCorpus(tb, "server-secrets"), readCorpus(tb, "server-ordinary"))
}

// TestSplicedSamples cuts samples anywhere and joins the pieces, which reaches deeper than random bytes do.
func TestSplicedSamples(t *testing.T) {
	m, samples, random := fuzzMasker(), tuningCorpus(t), rand.New(rand.NewPCG(1, 2))
	glue := []string{"", "", "", " ", "\n", `"`, "'", `\`, `\n`, "é", "=", ": ", mask.Marker}
	for range 20000 {
		var text string
		for range 1 + random.IntN(4) {
			piece := samples[random.IntN(len(samples))].text
			piece = piece[:random.IntN(len(piece))+1]
			text += piece[random.IntN(len(piece))*random.IntN(2):] + glue[random.IntN(len(glue))]
		}
		if checkContracts(t, m, text); t.Failed() {
			return
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, s := range tuningCorpus(f) {
		f.Add(s.text)
	}
	m := fuzzMasker()
	f.Fuzz(func(t *testing.T, text string) { checkContracts(t, m, text) })
}
