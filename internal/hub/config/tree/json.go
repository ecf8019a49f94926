package tree

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// ParseJSON reads JSON, with the comments and trailing commas that editors allow.
func ParseJSON(text string) (*Node, error) {
	// The parser recurses without a limit, and the count of brackets bounds the depth.
	if strings.Count(text, "[")+strings.Count(text, "{") > MaxValues {
		return nil, &SyntaxError{1, "the file holds more than 200,000 lists and objects: copy the part that matters to a file of its own"}
	}
	value, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		line, column := 1, 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		return nil, &SyntaxError{line, fmt.Sprintf("not valid JSON at column %d: check the commas, brackets and straight double quotes", column)}
	}
	builder := jsonBuilder{text: text, line: 1}
	return builder.build(value, 0)
}

// jsonBuilder visits values in the order of the text, and counts lines on the way.
type jsonBuilder struct {
	text         string
	offset, line int
}

func (b *jsonBuilder) build(source hujson.Value, depth int) (*Node, error) {
	b.line += strings.Count(b.text[b.offset:source.StartOffset], "\n")
	b.offset = source.StartOffset
	node := &Node{Line: b.line}
	if depth > maxDepth {
		return nil, &SyntaxError{b.line, tooDeep}
	}
	switch value := source.Value.(type) {
	case hujson.Literal:
		if value.Kind() != 'n' {
			node.Kind, node.Text = Scalar, value.String()
		}
	case *hujson.Array:
		node.Kind = List
		for _, element := range value.Elements {
			item, err := b.build(element, depth+1)
			if err != nil {
				return nil, err
			}
			node.Items = append(node.Items, item)
		}
	case *hujson.Object:
		node.Kind = Map
		return node, b.addMembers(node, value, depth+1)
	}
	return node, nil
}

func (b *jsonBuilder) addMembers(node *Node, object *hujson.Object, depth int) error {
	seen := map[string]int{}
	for _, member := range object.Members {
		key, err := b.build(member.Name, depth)
		if err != nil {
			return err
		}
		if first, repeated := seen[key.Text]; repeated {
			return repeatedKey(key.Text, key.Line, first)
		}
		seen[key.Text] = key.Line
		value, err := b.build(member.Value, depth)
		if err != nil {
			return err
		}
		node.Entries = append(node.Entries, Entry{key.Text, key.Line, value})
	}
	return nil
}
