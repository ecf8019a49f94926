package config

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"hubd/internal/hub/api"
)

// decode fills target from n by the yaml tags of its type, and notes the line of every key.
func (l *loader) decode(at keyPath, n *node, target reflect.Value) {
	if l.values++; l.values > maxValues {
		if l.values == maxValues+1 {
			l.problems = []problem{{at, tooManyValues}}
		}
		return
	}
	if n.kind == nullNode {
		// A list or `expose` left empty must not pass for an absent one, which allows more.
		if len(at) != 1 && (target.Kind() != reflect.Map || at.last() == "expose") {
			l.fail(at, "has no value: give it one, or remove the key")
		}
		return
	}
	switch value := target.Addr().Interface().(type) {
	case *Expose:
		l.decodeExpose(at, n, value)
	case *Value:
		l.decodeValue(at, n, value)
	case *KeyHashes:
		l.decodeList(at, asList(n), target)
	case *[32]byte:
		decodeScalar(l, at, n, value, ParseKeyHash)
	case *Rate:
		decodeScalar(l, at, n, value, parseRate)
	case *Size:
		decodeScalar(l, at, n, value, parseSize)
	case *time.Duration:
		decodeScalar(l, at, n, value, parseDuration)
	case *bool:
		decodeScalar(l, at, n, value, parseBool)
	case *int:
		decodeScalar(l, at, n, value, parseCount[int])
	case *int64:
		decodeScalar(l, at, n, value, parseCount[int64])
	case *string:
		decodeScalar(l, at, n, value, func(text string) (string, error) { return text, nil })
	default:
		l.decodeContainer(at, n, target)
	}
}

func (l *loader) decodeContainer(at keyPath, n *node, target reflect.Value) {
	switch {
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		l.decode(at, n, target.Elem())
	case target.Kind() == reflect.Slice:
		l.decodeList(at, n, target)
	case n.kind != mapNode:
		l.fail(at, "expected a map of `key: value` lines, with a space after each colon")
	case target.Kind() == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range n.entries {
			value := reflect.New(target.Type().Elem()).Elem()
			l.decode(l.note(at, e.key, e.line), e.value, value)
			target.SetMapIndex(reflect.ValueOf(e.key), value)
		}
	default:
		l.decodeStruct(at, n, target)
	}
}

func (l *loader) note(parent keyPath, key string, line int) keyPath {
	at := parent.to(key)
	l.lines[at.id()] = line
	return at
}

func (l *loader) decodeStruct(at keyPath, n *node, target reflect.Value) {
	fields := fieldsOf(target.Type())
	for _, e := range n.entries {
		if len(at) == 0 && strings.HasPrefix(e.key, anchorPrefix) {
			continue
		}
		keyAt := l.note(at, e.key, e.line)
		if field, known := fields[e.key]; known {
			l.decode(keyAt, e.value, target.FieldByIndex(field.Index))
		} else {
			l.fail(keyAt, "unknown key: %s", suggest(e.key, slices.Sorted(maps.Keys(fields))))
		}
	}
}

// anchorPrefix marks top-level keys that only hold anchors, as in Compose files.
const anchorPrefix = "x-"

// fieldsOf returns a struct's fields by key, with those of the structs it embeds.
func fieldsOf(structType reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(structType) {
		if key := field.Tag.Get("yaml"); key != "" && key != "-" && !field.Anonymous {
			fields[key] = field
		}
	}
	return fields
}

func (l *loader) decodeList(at keyPath, n *node, target reflect.Value) {
	if n.kind != listNode {
		l.fail(at, "expected a list, as [one, two] or lines that start with a dash")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		l.decode(l.note(at, strconv.Itoa(i), item.line), item, target.Index(i))
	}
}

func asList(n *node) *node {
	if n.kind == listNode {
		return n
	}
	return &node{kind: listNode, items: []*node{n}}
}

func decodeScalar[T any](l *loader, at keyPath, n *node, target *T, parse func(string) (T, error)) {
	var err error
	if n.kind != scalarNode {
		l.fail(at, "expected one value, not a list or map: put text with brackets or a colon in quotes")
	} else if strings.ContainsAny(n.text, "\x00“”‘’"+string(utf8.RuneError)) && at.last() != "when" {
		l.fail(at, "holds a typographic quote or a byte that is not UTF-8: retype the value, and save the file as UTF-8")
	} else if *target, err = parse(n.text); err != nil {
		l.fail(at, "%v", err)
	}
}

func (l *loader) decodeExpose(at keyPath, n *node, expose *Expose) {
	switch {
	case n.kind == listNode:
		l.decodeList(at, n, reflect.ValueOf(&expose.Tools).Elem())
	case n.text == "all":
		expose.All = true
	case n.text == "read":
		expose.Read = true
	default:
		l.fail(at, "expected all, read, or a list of tools such as [search, \"get_*\"]")
	}
}

func (l *loader) decodeValue(at keyPath, n *node, value *Value) {
	if n.kind != mapNode {
		l.decode(at, n, reflect.ValueOf(&value.Text).Elem())
		return
	}
	l.decodeStruct(at, n, reflect.ValueOf(&value.Token).Elem())
	if len(n.entries) == 0 {
		l.fail(at, "expected text, {token_file: FILE} or {token_env: VARIABLE}")
	}
}

// suggest names the choice nearest to a mistyped word, or all of them when none is near.
func suggest(word string, choices []string) string {
	best, bestDistance := "", min(len(word)/3+1, 4)+1
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(word[:min(len(word), 80)]), choice)
		if api.Glob(word+"_*", choice) {
			distance = min(distance, 2)
		}
		if distance < bestDistance {
			best, bestDistance = choice, distance
		}
	}
	if best != "" {
		return "did you mean " + strconv.Quote(best) + "?"
	}
	return "use one of " + strings.Join(choices, ", ")
}
