package tree

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const maxYAMLSize = 256 << 10

func syntaxErrorAt(at ast.Node, format string, args ...any) error {
	return &SyntaxError{at.GetToken().Position.Line, fmt.Sprintf(format, args...)}
}

// ParseYAML reads the one document in text. An empty text gives a Null.
func ParseYAML(text string) (*Node, error) {
	if len(text) > maxYAMLSize {
		return nil, &SyntaxError{1, "the file is larger than 256 KiB, the limit: is it the right one?"}
	}
	tokens := lexer.Tokenize(text)
	if err := cmp.Or(checkPasted(tokens), checkDepth(tokens), checkOneDocument(tokens)); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		// The library's own text quotes the lines around the fault, which may hold a pasted secret.
		return nil, &SyntaxError{yamlErr.GetToken().Position.Line,
			"not valid YAML: " + yamlErr.GetMessage() + "; check the indentation (spaces, not tabs), brackets and quotes"}
	} else if err != nil {
		return nil, &SyntaxError{1, "not valid YAML: " + err.Error()}
	}
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			builder := yamlBuilder{anchors: map[string]*Node{}}
			return builder.build(document.Body)
		}
	}
	return &Node{Line: 1}, nil
}

// checkPasted names what comes along when YAML is copied from a web page.
func checkPasted(tokens token.Tokens) error {
	for _, t := range tokens {
		switch {
		case t.Indicator == token.QuotedScalarIndicator || t.Type == token.CommentType:
		case strings.Contains(t.Value, "\u00a0"):
			return &SyntaxError{t.Position.Line, "the line has a no-break space: retype its spaces"}
		case t.Type == token.InvalidType && strings.Contains(t.Origin, "`"):
			return &SyntaxError{t.Position.Line, "a value cannot start with a backtick: remove Markdown's ``` lines"}
		}
	}
	return nil
}

// checkOneDocument reads tokens, since the parser drops whatever follows an empty document.
func checkOneDocument(tokens token.Tokens) error {
	started, ended := false, false
	for _, t := range tokens {
		switch {
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = started
		case t.Type == token.CommentType:
		case ended:
			return &SyntaxError{t.Position.Line, "a second YAML document starts here: remove the --- above it"}
		case t.Type == token.MappingValueType:
			started = true
		}
	}
	return nil
}

// checkDepth runs before the parser, whose memory grows with the square of the depth.
func checkDepth(tokens token.Tokens) error {
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth = max(depth-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			if t.Position.Column > 8*maxDepth {
				depth = maxDepth + 1
			}
		}
		if depth > maxDepth {
			return &SyntaxError{t.Position.Line, tooDeep}
		}
	}
	return nil
}

type yamlBuilder struct {
	anchors map[string]*Node
	merged  int
}

func (b *yamlBuilder) build(source ast.Node) (*Node, error) {
	line := source.GetToken().Position.Line
	switch source := source.(type) {
	case *ast.NullNode:
		return &Node{Kind: Null, Line: line}, nil
	case *ast.LiteralNode:
		return &Node{Kind: Scalar, Line: line, Text: source.Value.Value}, nil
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
		if text, split := splitScalar(source); split {
			return &Node{Kind: Scalar, Line: line, Text: text}, nil
		}
		return b.buildMap(source)
	case ast.ScalarNode:
		return &Node{Kind: Scalar, Line: line, Text: source.GetToken().Value}, nil
	}
	return nil, syntaxErrorAt(source, "expected a plain value, a list or a map")
}

// splitScalar mends {key_hash: [sha256:ab12]}, whose item the parser takes for a map
// although no space follows the colon.
func splitScalar(source *ast.MappingNode) (text string, split bool) {
	colon := source.Start
	if colon.Type != token.MappingValueType || len(source.Values) != 1 {
		return "", false
	}
	left, right := source.Values[0].Key.GetToken(), source.Values[0].Value.GetToken()
	if right != colon.Next || left.Indicator != token.NotIndicator || right.Indicator != token.NotIndicator ||
		!strings.HasSuffix(left.Origin, left.Value) || !strings.HasPrefix(right.Origin, right.Value) ||
		right.Position.Line != colon.Position.Line || right.Position.Column != colon.Position.Column+1 {
		return "", false
	}
	return left.Value + ":" + right.Value, true
}

func (b *yamlBuilder) buildList(source *ast.SequenceNode) (*Node, error) {
	list := &Node{Kind: List, Line: source.Start.Position.Line}
	for _, value := range source.Values {
		item, err := b.build(value)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func (b *yamlBuilder) buildMap(source *ast.MappingNode) (*Node, error) {
	result := &Node{Kind: Map, Line: source.Start.Position.Line}
	seen := map[string]int{}
	var bases []*Node
	for _, pair := range source.Values {
		key, err := b.build(pair.Key)
		if err != nil {
			return nil, err
		}
		value, err := b.build(pair.Value)
		if err != nil {
			return nil, err
		}
		switch first, repeated := seen[key.Text]; {
		case pair.Key.IsMergeKey() && value.Kind == List:
			bases = append(bases, value.Items...)
		case pair.Key.IsMergeKey():
			bases = append(bases, value)
		case key.Kind != Scalar || strings.TrimSpace(key.Text) == "":
			return nil, syntaxErrorAt(pair.Key, "a key must be a name")
		case repeated:
			return nil, repeatedKey(key.Text, key.Line, first)
		default:
			seen[key.Text] = key.Line
			result.Entries = append(result.Entries, Entry{key.Text, key.Line, value})
		}
	}
	return result, b.merge(result, bases, seen)
}

// merge adds the entries of bases whose keys are not yet seen, as YAML's << does.
func (b *yamlBuilder) merge(into *Node, bases []*Node, seen map[string]int) error {
	for _, base := range bases {
		if base.Kind != Map {
			return &SyntaxError{into.Line, "<< takes a map, or a list of maps"}
		}
		if b.merged += len(base.Entries); b.merged > MaxValues {
			return &SyntaxError{into.Line, TooManyValues}
		}
		for _, inherited := range base.Entries {
			if _, overridden := seen[inherited.Key]; !overridden {
				seen[inherited.Key] = inherited.Line
				into.Entries = append(into.Entries, inherited)
			}
		}
	}
	return nil
}
