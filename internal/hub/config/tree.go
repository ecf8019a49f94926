package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

type kind int

const (
	nullNode kind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value with its aliases and merge keys resolved. A scalar keeps the text
// that was typed, so that `ref: 1.10` and `telegram: -0100` mean what they say.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	line  int
	value *node
}

// syntaxError is a fault that stops the reading of the file.
type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return e.message }

func syntaxErrorAt(at ast.Node, format string, args ...any) error {
	return &syntaxError{at.GetToken().Position.Line, fmt.Sprintf(format, args...)}
}

// parseTree reads the one document in text.
func parseTree(text string) (*node, error) {
	file, err := parser.ParseBytes([]byte(text), 0, parser.AllowDuplicateMapKey())
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		// The library's own text quotes the lines around the fault, which may hold a pasted secret.
		return nil, &syntaxError{yamlErr.GetToken().Position.Line,
			"not valid YAML: " + yamlErr.GetMessage() + "; check the indentation (spaces, not tabs), brackets and quotes"}
	} else if err != nil {
		return nil, err
	}
	var body ast.Node
	for _, document := range file.Docs {
		switch {
		case document.Body == nil || document.Body.Type() == ast.DirectiveType:
		case body != nil:
			return nil, syntaxErrorAt(document.Body, "a second YAML document starts here: remove the --- above it")
		default:
			body = document.Body
		}
	}
	if body == nil {
		return nil, &syntaxError{1, "the file holds no settings: `hubd init` writes a first config"}
	}
	builder := treeBuilder{anchors: map[string]*node{}}
	return builder.build(body)
}

type treeBuilder struct {
	anchors map[string]*node
	merged  int
}

func (b *treeBuilder) build(source ast.Node) (*node, error) {
	line := source.GetToken().Position.Line
	switch source := source.(type) {
	case *ast.NullNode:
		return &node{kind: nullNode, line: line}, nil
	case *ast.LiteralNode:
		return &node{kind: scalarNode, line: line, text: source.Value.Value}, nil
	case *ast.AnchorNode:
		value, err := b.build(source.Value)
		b.anchors[source.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := source.Value.GetToken().Value
		if value, ok := b.anchors[name]; ok {
			return value, nil
		}
		return nil, syntaxErrorAt(source, "no anchor &%s comes before this line: put a glob that starts with * in quotes", name)
	case *ast.TagNode:
		if source.Start.Value != "!!str" {
			return nil, syntaxErrorAt(source, "YAML tags are not supported: put text that starts with ! in quotes")
		}
		return b.build(source.Value)
	case *ast.SequenceNode:
		return b.buildList(source)
	case *ast.MappingNode:
		return b.buildMap(source)
	case ast.ScalarNode:
		return &node{kind: scalarNode, line: line, text: source.GetToken().Value}, nil
	}
	return nil, syntaxErrorAt(source, "expected a plain value, a list or a map")
}

func (b *treeBuilder) buildList(source *ast.SequenceNode) (*node, error) {
	list := &node{kind: listNode, line: source.Start.Position.Line}
	for _, value := range source.Values {
		item, err := b.build(value)
		if err != nil {
			return nil, err
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

func (b *treeBuilder) buildMap(source *ast.MappingNode) (*node, error) {
	result := &node{kind: mapNode, line: source.Start.Position.Line}
	seen := map[string]int{}
	var bases []*node
	for _, pair := range source.Values {
		key, err := b.build(pair.Key)
		if err != nil {
			return nil, err
		}
		value, err := b.build(pair.Value)
		if err != nil {
			return nil, err
		}
		switch first, repeated := seen[key.text]; {
		case pair.Key.IsMergeKey() && value.kind == listNode:
			bases = append(bases, value.items...)
		case pair.Key.IsMergeKey():
			bases = append(bases, value)
		case key.kind != scalarNode || strings.TrimSpace(key.text) == "":
			return nil, syntaxErrorAt(pair.Key, "a key must be a name")
		case repeated:
			return nil, syntaxErrorAt(pair.Key, "the key %q is already given on line %d: keep one of them", key.text, first)
		default:
			seen[key.text] = key.line
			result.entries = append(result.entries, entry{key.text, key.line, value})
		}
	}
	return result, b.merge(result, bases, seen)
}

// merge adds the entries of bases whose keys are not yet seen, as YAML's << does.
func (b *treeBuilder) merge(into *node, bases []*node, seen map[string]int) error {
	for _, base := range bases {
		if base.kind != mapNode {
			return &syntaxError{into.line, "<< takes a map, or a list of maps"}
		}
		if b.merged += len(base.entries); b.merged > maxValues {
			return &syntaxError{into.line, tooManyValues}
		}
		for _, inherited := range base.entries {
			if _, overridden := seen[inherited.key]; !overridden {
				seen[inherited.key] = inherited.line
				into.entries = append(into.entries, inherited)
			}
		}
	}
	return nil
}
