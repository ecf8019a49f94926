package rawjson

import "github.com/go-json-experiment/json/jsontext"

// Canonical returns valid JSON with its keys sorted and no white space, for comparing. Numbers stay as written.
func Canonical(value jsontext.Value) jsontext.Value {
	canonical, _ := jsontext.AppendFormat(nil, value, append([]jsontext.Options{jsontext.ReorderRawObjects(true)}, Lenient...)...)
	return canonical
}
