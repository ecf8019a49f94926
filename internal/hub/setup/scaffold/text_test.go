package scaffold_test

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hubd/internal/hub/config/tree"
	"hubd/internal/hub/setup/scaffold"
	"hubd/internal/testenv"
)

func awkwardText() *rapid.Generator[string] {
	pieces := strings.Split("a|null|no|1.10| |\t|\n|\r|#|: |-|*|&|!|,|[|]|{|}|'|\"|\\|$HOME|`|~|é|😀|\x1b|\u2028|\u00a0|\U000e0041|<<|---", "|")
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
}

func TestYAMLKeepsAnyText(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		root, err := tree.ParseYAML("a: " + scaffold.YAML(text) + "\nb: {c: " + scaffold.YAMLList([]string{text}) + "}\n")
		if err != nil {
			t.Fatal(err)
		}
		if alone, listed := root.Entries[0].Value.Text, root.Entries[1].Value.Entries[0].Value.Items[0].Text; alone != text || listed != text {
			t.Fatalf("read back as %q and %q", alone, listed)
		}
	})
}

func TestShellKeepsAnyText(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		if out, err := exec.Command("sh", "-c", "printf '<%s>' "+scaffold.Shell(text)).Output(); err != nil || string(out) != "<"+text+">" {
			t.Fatalf("got %q, %v", out, err)
		}
	})
}
