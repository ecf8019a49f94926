package gateway

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

// legacyTools adapts the schemas for which an older SDK would reject the whole list.
func legacyTools(tools []rawjson.Object) []rawjson.Object {
	tools = slices.Clone(tools)
	for i, tool := range tools {
		if tool.Object("outputSchema").Text("type") != "object" || hasDanglingRef(tool.Get("outputSchema")) {
			tool = tool.Without("outputSchema")
		}
		tools[i] = spellOutBooleans(spellOutBooleans(tool, "inputSchema"), "outputSchema")
	}
	return tools
}

// spellOutBooleans writes the properties true and false as the objects that mean the same.
func spellOutBooleans(tool rawjson.Object, member string) rawjson.Object {
	schema := tool.Object(member)
	properties, changed := schema.Object("properties"), false
	for i, property := range properties {
		switch property.Value.Kind() {
		case 't':
			properties[i].Value, changed = jsontext.Value(`{}`), true
		case 'f':
			properties[i].Value, changed = jsontext.Value(`{"not":{}}`), true
		}
	}
	if !changed {
		return tool
	}
	return tool.With(member, schema.With("properties", properties.JSON()).JSON())
}

// hasDanglingRef reports a $ref that leads out of the schema, or to nothing in it.
// A schema that names its parts with ids or anchors gets the benefit of the doubt.
func hasDanglingRef(schema jsontext.Value) bool {
	has := func(key string) bool { return bytes.Contains(schema, []byte(`"`+key+`"`)) }
	var root any
	if !has("$ref") || has("$id") || has("$anchor") || json.Unmarshal(schema, &root, rawjson.Lenient...) != nil {
		return false
	}
	var dangles func(node any) bool
	dangles = func(node any) bool {
		object, _ := node.(map[string]any)
		if ref, ok := object["$ref"].(string); ok && !resolves(root, ref) {
			return true
		}
		for _, value := range object {
			if dangles(value) {
				return true
			}
		}
		items, _ := node.([]any)
		return slices.ContainsFunc(items, dangles)
	}
	return dangles(root)
}

func resolves(node any, ref string) bool {
	fragment, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return false
	}
	for token := range jsontext.Pointer(pointer).Tokens() {
		object, _ := node.(map[string]any)
		items, _ := node.([]any)
		node = object[token]
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(items) {
			node = items[i]
		}
	}
	return node != nil
}
