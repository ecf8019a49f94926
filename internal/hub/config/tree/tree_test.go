package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"hubd/internal/hub/config/tree"
)

func show(n *tree.Node) string {
	var parts []string
	switch n.Kind {
	case tree.Scalar:
		return "<" + n.Text + ">"
	case tree.List:
		for _, item := range n.Items {
			parts = append(parts, show(item))
		}
		return fmt.Sprint(parts)
	case tree.Map:
		for _, e := range n.Entries {
			parts = append(parts, fmt.Sprintf("%s@%d=%s", e.Key, e.Line, show(e.Value)))
		}
		return "{" + strings.Join(parts, " ") + "}"
	default:
		return "null"
	}
}

func check(t *testing.T, parse func(string) (*tree.Node, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		node, err := parse(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = show(node)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%.80s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestParseYAML(t *testing.T) {
	check(t, tree.ParseYAML, map[string]string{
		"{a: [sha256:ab, image:1.10, 80:80:tcp]}":       "{a@1=[<sha256:ab> <image:1.10> <80:80:tcp>]}",
		"{a: [http://host:80/x?y=z, git@host:me/repo]}": "{a@1=[<http://host:80/x?y=z> <git@host:me/repo>]}",
		"{a: [b: c]}":                                          "{a@1=[{b@1=<c>}]}",
		"{a: :80, b: 127.0.0.1:80, c: x#y} #z":                 "{a@1=<:80> b@1=<127.0.0.1:80> c@1=<x#y>}",
		"a:\n  b: c\nd: ~\ne: 'null'":                          "{a@1={b@2=<c>} d@3=null e@4=<null>}",
		"a: |\n  one\n\n  two\n# c\nb: \"x\n  y\"\nc: !!str 1": "{a@1=<one\n\ntwo\n> b@6=<x y> c@8=<1>}",
		"a: &x [1]\nb: *x":                                     "{a@1=[<1>] b@2=[<1>]}",
		"a: &x [*x]":                                           "1: no anchor &x",
		"<<: 1":                                                "1: << takes a map",
	})
}

func TestParseJSON(t *testing.T) {
	check(t, tree.ParseJSON, map[string]string{
		"{ // note\n\t\"a\": [1, \"\\/\\ud83d\\ude00\", null,],\n\"b\": true } // end": "{a@2=[<1> </😀> null] b@3=<true>}",
		"{\"a\": 1,\n\"a\": 2}":                           `2: the key "a" is already given on line 1`,
		"{\n\"a\": secret}":                               "2: not valid JSON at column 6",
		strings.Repeat("[", 1e6):                          "1: the file holds more than",
		strings.Repeat("[", 99) + strings.Repeat("]", 99): "1: values are nested",
	})
}
