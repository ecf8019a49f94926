package compose

import (
	"slices"
	"strings"
	"testing"

	"hubd/internal/ops/docker"
)

func TestParseVariables(t *testing.T) {
	got := parseVariables("\uFEFFA=1\r\n# B=2\n\nexport C = 'x # y'\nD=\"two\nlines\" # note\nE=a#b # note\nF=\nG: yaml  \nBARE\nH=last")
	want := []docker.Variable{
		{Name: "A", Value: "1"}, {Name: "C", Value: "x # y"}, {Name: "D", Value: "two\nlines"}, {Name: "E", Value: "a#b"},
		{Name: "F"}, {Name: "G", Value: "yaml"}, {Name: "H", Value: "last"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestReferences(t *testing.T) {
	got := references([]byte(`["$A", "${B:-${C}}", "$$D", "$$$E", "~/x", "a~/b", "$1"]`))
	if want := []string{"A", "B", "C", "E", "HOME"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParseVariables(f *testing.F) {
	f.Add("A=\"b\\\"\nC='d")
	f.Fuzz(func(t *testing.T, text string) {
		for _, v := range parseVariables(text) {
			if v.Name == "" || !strings.Contains(text, v.Value) {
				t.Errorf("%q from %q", v, text)
			}
		}
	})
}
