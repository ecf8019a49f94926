package report

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// JSON shows a value with one member a row, in its own order, duplicates and big numbers included.
// What cannot be parsed, such as the rest of a value that was cut, follows as it is.
func JSON(value []byte) text.Doc {
	doc := tokens(value)
	nested := slices.ContainsFunc(doc, func(b text.Block) bool { return b.Folds && b.Depth > 0 })
	for i := range doc {
		doc[i].Tree = nested
	}
	return doc
}

func tokens(value []byte) text.Doc {
	var doc text.Doc
	var key text.Line
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), api.JSON)
	for {
		depth, offset := decoder.StackDepth(), decoder.InputOffset()
		container, index := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			if rest := bytes.TrimLeft(value[offset:], ",: \t\r\n"); len(rest) > 0 || !key.Empty() {
				doc = append(doc, text.Block{Depth: depth, Text: key.Add(text.Plain, string(rest))})
			}
			return doc
		}
		raw := bytes.TrimLeft(value[offset:decoder.InputOffset()], ",: \t\r\n")
		switch kind := token.Kind(); {
		case kind == '}' || kind == ']':
			doc = closeContainer(doc, depth-1, string(raw), index == 0)
		case container == '{' && index%2 == 0:
			key = text.Key.Of(strings.Join(stringRows(raw), "")).Add(text.Dim, ": ")
			continue
		case kind == '{' || kind == '[':
			doc = append(doc, text.Block{Depth: depth, Text: key.Add(text.Dim, string(raw)), Folds: true})
		case kind == '"':
			doc = appendString(doc, depth, key, stringRows(raw))
		default:
			doc = append(doc, text.Block{Depth: depth, Label: key, Text: text.Literal.Of(string(raw))})
		}
		key = text.Line{}
	}
}

func closeContainer(doc text.Doc, depth int, bracket string, empty bool) text.Doc {
	if !empty {
		return append(doc, text.Block{Depth: depth, Text: text.Dim.Of(bracket), Closes: true})
	}
	last := &doc[len(doc)-1]
	last.Text, last.Folds = last.Text.Add(text.Dim, bracket), false
	return doc
}

func appendString(doc text.Doc, depth int, key text.Line, rows []string) text.Doc {
	doc = append(doc, text.Block{Depth: depth, Label: key, Text: text.String.Of(rows[0]), Folds: len(rows) > 1})
	for _, row := range rows[1:] {
		doc = append(doc, text.Block{Depth: depth + 1, Text: text.String.Of(row)})
	}
	return doc
}

// stringRows breaks a JSON string after each \n, and spells it with the fewest escapes,
// so that "\u0072m" cannot hide "rm".
func stringRows(raw []byte) []string {
	decoded, err := jsontext.AppendUnquote(nil, raw)
	if err != nil || len(decoded) == 0 {
		return []string{string(raw)}
	}
	var rows []string
	for line := range bytes.Lines(decoded) {
		quoted, _ := jsontext.AppendQuote(nil, line)
		rows = append(rows, string(quoted[1:len(quoted)-1]))
	}
	rows[0] = `"` + rows[0]
	rows[len(rows)-1] += `"`
	return rows
}

// members shows an object without its outer braces.
func members(value []byte) text.Doc {
	doc := JSON(value)
	if len(doc) < 3 || doc[0].Text.String() != "{" || !doc[len(doc)-1].Closes || doc[len(doc)-1].Depth != 0 {
		return doc
	}
	doc = doc[1 : len(doc)-1]
	for i := range doc {
		doc[i].Depth--
	}
	return doc
}
