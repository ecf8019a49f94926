// Package results cuts a result whose text is too long for a client, and keeps the whole text for hub_page.
package results

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// Start returns at most limit bytes of text, and splits no character.
func Start(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 0; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// item is one element of a result's content. Text is nil for images and the like.
type item struct {
	raw  jsontext.Value
	text *string
	with func(text string) jsontext.Value
}

func items(result rawjson.Object) []item {
	elements, _ := rawjson.Elements(result.Get("content"))
	list := make([]item, len(elements))
	for i, element := range elements {
		list[i].raw = element
		outer, resource, _ := rawjson.ParseNested(element, "resource")
		if text, ok := rawjson.String(outer.Get("text")); ok {
			list[i].text = &text
			list[i].with = func(text string) jsontext.Value { return outer.With("text", rawjson.Quote(text)).JSON() }
		} else if text, ok := rawjson.String(resource.Get("text")); ok {
			list[i].text = &text
			list[i].with = func(text string) jsontext.Value {
				return outer.With("resource", resource.With("text", rawjson.Quote(text)).JSON()).JSON()
			}
		}
	}
	return list
}

func joinTexts(content []item) string {
	var texts []string
	for _, it := range content {
		if it.text != nil {
			texts = append(texts, *it.text)
		}
	}
	return strings.Join(texts, "\n")
}

// Text returns a tool result's texts, one after the other.
func Text(result rawjson.Object) string { return joinTexts(items(result)) }

// WithNote returns a tool result with one more text at its end.
func WithNote(result rawjson.Object, note string) rawjson.Object {
	content, _ := rawjson.Elements(result.Get("content"))
	added, _ := rawjson.Elements(source.TextResult(note).Get("content"))
	return result.With("content", rawjson.Array(append(content, added...)))
}

// Cut shortens a tool result's text, and its structuredContent, to limit bytes each. It hands all
// of both to keep, which returns the id for hub_page. A result within the limit is returned as it is.
func Cut(result rawjson.Object, limit int, outputSchema jsontext.Value, keep func(whole string) (id string, err error)) (rawjson.Object, error) {
	if result.Size() <= limit {
		return result, nil
	}
	content := items(result)
	text, structured := joinTexts(content), result.Get("structuredContent")
	if len(text) <= limit && len(structured) <= limit {
		return result, nil
	}
	whole := text
	if len(structured) > limit {
		whole += "\n" + string(structured)
	}
	id, err := keep(whole)
	if err != nil {
		return nil, err
	}
	shown := Start(text, limit)
	if end := strings.LastIndexByte(shown, '\n'); len(shown) < len(text) && end > limit/2 {
		shown = shown[:end+1]
	}
	note := cutNote(id, len(shown), len(whole))
	result = result.With("content", keepFirst(content, len(shown)))
	if len(structured) > limit {
		var fate string
		result, fate = cutStructured(result, limit, outputSchema)
		note += fmt.Sprintf(" The whole structuredContent starts at offset %d there; %s", len(text)+1, fate)
	}
	return WithNote(result, note+"]"), nil
}

// CutError is Cut for a JSON-RPC error. Data beyond the limit is left out, and follows the message in what is kept.
func CutError(failure *source.RPCError, limit int, keep func(whole string) (id string, err error)) (*source.RPCError, error) {
	if len(failure.Message) <= limit && len(failure.Data) <= limit {
		return failure, nil
	}
	cut, whole := *failure, failure.Message
	if len(cut.Data) > limit {
		cut.Data, whole = nil, whole+"\n"+string(cut.Data)
	}
	id, err := keep(whole)
	if err != nil {
		return nil, err
	}
	shown := Start(cut.Message, limit)
	cut.Message = shown + "\n" + cutNote(id, len(shown), len(whole)) + "]"
	return &cut, nil
}

// cutNote lacks its closing bracket.
func cutNote(id string, shown, whole int) string {
	return fmt.Sprintf("[hubd cut this result: it shows %d of %d bytes. For the rest call hub_page with result_id %q and offset %d, or with grep to search it.",
		shown, whole, id, shown)
}

func keepFirst(content []item, room int) jsontext.Value {
	var kept []jsontext.Value
	for _, it := range content {
		switch {
		case it.text == nil:
			kept = append(kept, it.raw)
			continue
		case len(*it.text) <= room:
			kept = append(kept, it.raw)
		case room > 0:
			kept = append(kept, it.with((*it.text)[:room]))
		}
		room -= len(*it.text) + len("\n")
	}
	return rawjson.Array(kept)
}

// cutStructured keeps the result valid: a client checks structuredContent against the schema, unless isError is set.
func cutStructured(result rawjson.Object, limit int, outputSchema jsontext.Value) (cut rawjson.Object, fate string) {
	without := result.Without("structuredContent")
	if outputSchema == nil || result.True("isError") {
		return without, "it is left out here."
	}
	for longest := limit / 2; longest >= 256; longest /= 8 {
		if short := shortenStrings(result.Get("structuredContent"), longest, limit); short != nil && conforms(short, outputSchema) {
			return result.With("structuredContent", short), "its long strings are cut here."
		}
	}
	return without.With("isError", jsontext.Value("true")), "it is left out here, and only for that is the result marked as an error. The tool did succeed: do not call it again."
}

// shortenStrings returns nil if the value would still be over the limit.
func shortenStrings(value jsontext.Value, longest, limit int) jsontext.Value {
	var short strings.Builder
	decoder := jsontext.NewDecoder(strings.NewReader(string(value)), rawjson.Lenient...)
	encoder := jsontext.NewEncoder(&short, rawjson.Lenient...)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return jsontext.Value(strings.TrimSpace(short.String()))
		}
		if token.Kind() == '"' {
			if text := token.String(); len(text) > longest {
				token = jsontext.String(Start(text, longest) + "[cut by hubd]")
			}
		}
		if encoder.WriteToken(token) != nil || encoder.OutputOffset() > int64(limit) {
			return nil
		}
	}
}

func conforms(value, outputSchema jsontext.Value) bool {
	var schema jsonschema.Schema
	var instance any
	if schema.UnmarshalJSON(outputSchema) != nil || json.Unmarshal(value, &instance) != nil {
		return false
	}
	resolved, err := schema.Resolve(nil)
	return err == nil && resolved.Validate(instance) == nil
}
