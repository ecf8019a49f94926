package vault

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"hubd/internal/hub/mask"
)

const (
	// minValue leaves out values such as 1 or "no", which would mask half of every diff.
	minValue = 4
	// minPart is the same bound for a piece of a value.
	minPart = 8
)

var (
	// breaks split a value where a template or an indent may come between its pieces.
	breaks     = regexp.MustCompile(`\n|\{\{.*?\}\}|\{%.*?%\}`)
	assignment = regexp.MustCompile(`^[\w. -]+[=:]\s*["']?(.*?)["']?$`)
)

// addDocument adds each value of a file of variables, or each line of any other file.
func (f *Finder) addDocument(name, text string) {
	text = strings.TrimPrefix(text, "\uFEFF")
	file, err := parser.ParseBytes([]byte(text), 0, parser.AllowDuplicateMapKey())
	if err == nil && slices.ContainsFunc(file.Docs, isMapping) {
		for _, document := range file.Docs {
			f.addNode(name, "", document.Body)
		}
		return
	}
	f.add(name, text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		f.addForms(name, line, minValue)
		if value := assignment.FindStringSubmatch(line); value != nil {
			f.addForms(name, value[1], minPart)
		}
	}
}

func isMapping(document *ast.DocumentNode) bool {
	_, ok := document.Body.(*ast.MappingNode)
	return ok
}

// addNode takes scalars as they are written, so that 0123 does not become 83.
func (f *Finder) addNode(file, variable string, node ast.Node) {
	label := strings.TrimPrefix(variable, ".")
	if label == "" {
		label = file
	}
	switch node := node.(type) {
	case *ast.MappingNode:
		for _, member := range node.Values {
			f.addNode(file, variable+"."+member.Key.GetToken().Value, member.Value)
		}
	case *ast.SequenceNode:
		for _, member := range node.Values {
			f.addNode(file, variable, member)
		}
	case *ast.AnchorNode:
		f.addNode(file, variable, node.Value)
	case *ast.TagNode:
		f.addNode(file, variable, node.Value)
	case *ast.LiteralNode:
		f.add(label, node.Value.Value)
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode:
		f.add(label, node.GetToken().Value)
	}
}

func (f *Finder) add(label, value string) {
	f.addForms(label, strings.TrimSpace(value), minValue)
	if len(value) >= minPart {
		f.secrets = append(f.secrets, mask.Secret{Value: base64.StdEncoding.EncodeToString([]byte(value)), Label: label})
	}
	if parts := breaks.Split(strings.TrimSpace(value), -1); len(parts) > 1 {
		for _, part := range parts {
			f.addForms(label, strings.TrimSpace(part), minPart)
		}
	}
}

// addForms adds a value as it is, and as the usual filters write it.
func (f *Finder) addForms(label, value string, shortest int) {
	if len(value) < shortest || !utf8.ValidString(value) {
		return
	}
	for _, form := range forms(value) {
		f.secrets = append(f.secrets, mask.Secret{Value: form, Label: label})
	}
}
