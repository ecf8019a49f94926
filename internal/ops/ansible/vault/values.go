package vault

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"hubd/internal/hub/mask"
)

const (
	// minPart leaves out pieces of a value that are bound to occur elsewhere.
	minPart = 8
	// minFolded is how much of a value to_yaml is taken to leave on its first line.
	minFolded = 16
)

var (
	// template is what Ansible replaces in a value before it reaches a host.
	template   = regexp.MustCompile(`\{\{.*?\}\}|\{%.*?%\}`)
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
		if value := assignment.FindStringSubmatch(strings.TrimSpace(line)); value != nil {
			f.addPart(name, value[1])
		}
	}
}

func isMapping(document *ast.DocumentNode) bool {
	_, ok := document.Body.(*ast.MappingNode)
	return ok
}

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
	case *ast.StringNode:
		f.add(label, node.Value)
	case *ast.IntegerNode, *ast.FloatNode:
		// A template writes 0123 as 83, and a copy of the file as it is.
		number, _ := node.(ast.ScalarNode)
		f.add(label, fmt.Sprint(number.GetValue()))
		f.add(label, node.GetToken().Value)
	}
}

// add also adds the forms and pieces in which Ansible may write the value.
func (f *Finder) add(label, value string) {
	f.secrets = append(f.secrets, mask.Secret{Value: value, Label: label})
	if strings.Contains(value, `\`) { // as Python prints it, inside a list or a mapping
		f.addPart(label, strings.ReplaceAll(value, `\`, `\\`))
	}
	if parts := template.Split(value, -1); len(parts) > 1 {
		for _, part := range parts {
			f.addPart(label, part)
		}
	}
	line := strings.TrimSpace(value)
	if strings.Contains(line, "\n") {
		for line := range strings.Lines(line) {
			if line = strings.TrimSpace(line); !strings.HasPrefix(line, "-----") {
				f.addPart(label, line)
			}
		}
	} else if len(line) > minFolded && strings.Contains(line[minFolded:], " ") {
		// to_yaml folds a long line at any space, and the masker takes any white space between lines.
		f.addPart(label, line[:minFolded]+strings.ReplaceAll(line[minFolded:], " ", "\n"))
	}
}

func (f *Finder) addPart(label, part string) {
	if len(strings.TrimSpace(part)) >= minPart {
		f.secrets = append(f.secrets, mask.Secret{Value: part, Label: label})
	}
}
