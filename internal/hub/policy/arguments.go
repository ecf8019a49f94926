package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

// decodeArguments gives CEL the arguments with whole numbers exact. It refuses a key
// that a rule would miss but an upstream that ignores case would take.
func decodeArguments(arguments jsontext.Value, rules []*rule) (any, error) {
	if err := rawjson.Unambiguous(arguments); err != nil {
		return nil, err
	}
	return rawjson.Walk(arguments, func(decoder *jsontext.Decoder) (any, error) { return argumentReader{decoder, rules}.value() })
}

type argumentReader struct {
	*jsontext.Decoder

	rules []*rule
}

func (r argumentReader) value() (any, error) {
	token, err := r.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.object()
	case '[':
		return r.array()
	case '"':
		return token.String(), nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(token.String(), 64)
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

func (r argumentReader) object() (any, error) {
	members := map[string]any{}
	for {
		token, err := r.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		key := token.String()
		for _, rule := range r.rules {
			i := slices.IndexFunc(rule.keys, func(named string) bool { return strings.EqualFold(named, key) })
			if i >= 0 && !slices.Contains(rule.keys, key) {
				return nil, fmt.Errorf("the key %q differs only by case from %q", key, rule.keys[i])
			}
		}
		if members[key], err = r.value(); err != nil {
			return nil, err
		}
	}
}

func (r argumentReader) array() (any, error) {
	elements := []any{}
	for r.PeekKind() != ']' {
		element, err := r.value()
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := r.ReadToken()
	return elements, err
}
