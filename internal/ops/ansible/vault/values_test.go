package vault

import (
	"slices"
	"testing"

	"hubd/internal/hub/mask"
)

func TestDocumentsHoweverTheyAreSaved(t *testing.T) {
	for text, want := range map[string]mask.Secret{
		"\uFEFF---\r\nword: \"a\\tb\\\"c\"\r\n":   {Value: "a\tb\"c", Label: "word"},
		"pin: 0123456\n":                          {Value: "42798", Label: "pin"},
		"word: first\nword: second\n":             {Value: "second", Label: "word"},
		`{"db": {"word": "in-json"}}`:             {Value: "in-json", Label: "db.word"},
		"word: !unsafe '{{raw'\n":                 {Value: "{{raw", Label: "word"},
		"word: >-\n  folded\n  value\n":           {Value: "folded value", Label: "word"},
		"base: &b {word: merged}\nx: {<<: *b}\n":  {Value: "merged", Label: "base.word"},
		"export WORD='in-an-env-file'\nOTHER=1\n": {Value: "in-an-env-file", Label: "file"},
		"broken: [\nword: still-a-secret\n":       {Value: "still-a-secret", Label: "file"},
	} {
		finder := NewFinder(nil)
		if finder.addDocument("file", text); !slices.Contains(finder.Secrets(), want) {
			t.Errorf("%q gives %q", text, finder.Secrets())
		}
	}
}

func TestValuesAreMaskedAsFiltersWriteThem(t *testing.T) {
	for _, c := range []struct{ document, written, want string }{
		{`word: 'a"quote\and more'`, `{'word': 'a"quote\\and more'}`, "{'word': '[masked:word]'}"},
		{"word: twelve words that open a wallet", "word: twelve words that open\n    a wallet", "word: [masked:word]\n    [masked:word]"},
		{"word: |\n  4417-0032\n  9921-5583\n", "# 4417-0032\n# 9921-5583", "# [masked:word]\n# [masked:word]"},
	} {
		finder := NewFinder(nil)
		finder.addDocument("file", c.document)
		if got := mask.New().With(finder.Secrets()...).Text(c.written); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func FuzzDocument(f *testing.F) {
	f.Add("a: &x [1, {b: !unsafe '{{ c }} and more'}]\n? d\n: |\n  e\n---\n- *x\n")
	f.Fuzz(func(t *testing.T, text string) {
		finder := NewFinder(nil)
		finder.addDocument("file", text)
		if slices.ContainsFunc(finder.Secrets(), func(secret mask.Secret) bool { return secret.Label == "" }) {
			t.Fatalf("a value has no label: %q", finder.Secrets())
		}
	})
}
