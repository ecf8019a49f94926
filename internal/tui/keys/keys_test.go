package keys_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/internal/tui/keys"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md")

func load(t *testing.T, content string) (keys.Table, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return keys.Load(path)
}

func TestRebinding(t *testing.T) {
	table, err := load(t, "\ufeffapprove: A\r\nplan-again: [ctrl+p, f2]\r\ncalls: 7\r\nquit: []\r\nnext: \",\"\r\nverify: n\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]keys.Action{"A": keys.Approve, "f2": keys.Replan, "7": keys.Calls, "a": "", "q": ""} {
		if got := cmp.Or(table.Lookup(keys.Approvals, key), new(keys.Binding)).Action; got != want {
			t.Errorf("%s does %q, want %q", key, got, want)
		}
	}
	if _, err := load(t, "# nothing yet\n"); err != nil {
		t.Errorf("the defaults do not load: %v", err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"aprove: A":        `did you mean "approve"`,
		"approve: j":       "both approve and down",
		"approve: y":       "one key must not take both steps",
		"approve: Ctrl-A":  "is not a key",
		"approve: #":       `"" is not a key`,
		"approve: ctrl+A":  "a small letter",
		"approve: ctrl+m":  "as another key",
		"approve: shift+a": "write the character",
		"help: ctrl+c":     "always quits",
		"- approve":        "name: value",
		"up: a\nup: b":     "already defined",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", content, err, want)
		}
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	const path, command = "../../../docs/keys.md", "go test ./internal/tui/keys -update"
	var page strings.Builder
	fmt.Fprintf(&page, "# Keys\n\n<!-- Written by `%s`. -->\n\n", command)
	page.WriteString("Each action can also be run by name from the `:` palette, and [given other keys](console.md#keys).\n")
	for _, group := range keys.Defaults() {
		fmt.Fprintf(&page, "\n## %s\n\n| Keys | Action | Does | Views |\n|---|---|---|---|\n", group.Title)
		for _, binding := range group.Bindings {
			pressed := strings.TrimSuffix("`"+strings.Join(binding.Keys, "` `")+"`", "``")
			fmt.Fprintf(&page, "| %s | `%s` | %s | %s |\n", pressed, binding.Action, binding.Help, cmp.Or(binding.Where(), "all"))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if current, err := os.ReadFile(path); err != nil || string(current) != page.String() {
		t.Errorf("docs/keys.md is out of date: run `%s`", command)
	}
}
