package themes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/internal/tui/text"
	"hubd/themes"
)

func load(t *testing.T, content string) (*text.Styles, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return themes.Load(path)
}

func TestBuiltInThemesTellRolesApart(t *testing.T) {
	if names := strings.Join(themes.Names(), " "); names != "colour-blind dark high-contrast light terminal" {
		t.Errorf("the themes are %s", names)
	}
	for _, name := range themes.Names() {
		styles, err := themes.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, pair := range [][2]text.Role{
			{text.Added, text.Removed}, {text.Added, text.AddedWord}, {text.Good, text.Bad}, {text.Plain, text.Escaped}, {text.Plain, text.Quote},
		} {
			if styles[pair[0]] == styles[pair[1]] {
				t.Errorf("in %s, roles %v look the same", name, pair)
			}
		}
	}
}

func TestAFileAsEditorsSaveIt(t *testing.T) {
	const look = "good: bold bright-green on 17\r\nbad: 9\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(look, ""), "\x00") + "\x00"
	for _, content := range []string{look, "\ufeff" + look, utf16} {
		styles, err := load(t, content)
		if err != nil || styles[text.Good] != "\x1b[1;92;48;5;17m" || styles[text.Bad] != "\x1b[91m" || styles[text.Warn] != "\x1b[33m" {
			t.Errorf("%q gives %q, %v", content, styles, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"god: green":             `did you mean "good"`,
		"good: grean":            `"grean" is not a colour`,
		"good: #00ff00":          "in quotes",
		"good: bold #00ff00":     "in quotes",
		"good: red on #00ff00":   "in quotes",
		"good: [red]":            "name: value",
		strings.Repeat("#", 7e4): "larger than",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gives %v, want %q", content, err, want)
		}
	}
}
