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
	"hubd/internal/hub/config/tree"
)

// decode fills target from n by the yaml tags of its type, and notes the line of every key.
func (l *loader) decode(at keyPath, n *tree.Node, target reflect.Value) {
	if l.values++; l.values > tree.MaxValues {
		if l.values == tree.MaxValues+1 {
			l.problems = []problem{{at, tree.TooManyValues}}
		}
		return
	}
	if n.Kind == tree.Null {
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

func (l *loader) decodeContainer(at keyPath, n *tree.Node, target reflect.Value) {
	switch {
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		l.decode(at, n, target.Elem())
	case target.Kind() == reflect.Slice:
		l.decodeList(at, n, target)
	case n.Kind != tree.Map:
		l.fail(at, "expected a map of `key: value` lines, with a space after each colon")
	case target.Kind() == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range n.Entries {
			value := reflect.New(target.Type().Elem()).Elem()
			l.decode(l.note(at, e.Key, e.Line), e.Value, value)
			target.SetMapIndex(reflect.ValueOf(e.Key), value)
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

func (l *loader) decodeStruct(at keyPath, n *tree.Node, target reflect.Value) {
	fields := fieldsOf(target.Type())
	for _, e := range n.Entries {
		if len(at) == 0 && strings.HasPrefix(e.Key, anchorPrefix) {
			continue
		}
		keyAt := l.note(at, e.Key, e.Line)
		if field, known := fields[e.Key]; known {
			l.decode(keyAt, e.Value, target.FieldByIndex(field.Index))
			l.checkChoices(keyAt, e.Value, strings.Fields(field.Tag.Get("choices")))
		} else {
			l.fail(keyAt, "unknown key: %s", suggest(e.Key, slices.Sorted(maps.Keys(fields))))
		}
	}
}

// checkChoices holds a value, or each item of a list, to the field's `choices` tag.
func (l *loader) checkChoices(at keyPath, n *tree.Node, choices []string) {
	if len(choices) == 0 {
		return
	}
	for _, item := range asList(n).Items {
		if item.Kind == tree.Scalar && !slices.Contains(choices, item.Text) {
			l.fail(at, "%q is not a choice: %s", item.Text, suggest(item.Text, choices))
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

func (l *loader) decodeList(at keyPath, n *tree.Node, target reflect.Value) {
	if n.Kind != tree.List {
		l.fail(at, "expected a list, as [one, two] or lines that start with a dash")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.Items), len(n.Items)))
	for i, item := range n.Items {
		l.decode(l.note(at, strconv.Itoa(i), item.Line), item, target.Index(i))
	}
}

func asList(n *tree.Node) *tree.Node {
	if n.Kind == tree.List {
		return n
	}
	return &tree.Node{Kind: tree.List, Items: []*tree.Node{n}}
}

func decodeScalar[T any](l *loader, at keyPath, n *tree.Node, target *T, parse func(string) (T, error)) {
	var err error
	if n.Kind != tree.Scalar {
		l.fail(at, "expected one value, not a list or map: put text with brackets or a colon in quotes")
	} else if strings.ContainsAny(n.Text, "\x00“”‘’"+string(utf8.RuneError)) && at.last() != "when" {
		l.fail(at, "holds a typographic quote or a byte that is not UTF-8: retype the value, and save the file as UTF-8")
	} else if *target, err = parse(n.Text); err != nil {
		l.fail(at, "%v", err)
	}
}

func (l *loader) decodeExpose(at keyPath, n *tree.Node, expose *Expose) {
	switch {
	case n.Kind == tree.List:
		l.decodeList(at, n, reflect.ValueOf(&expose.Tools).Elem())
	case n.Text == "all":
		expose.All = true
	case n.Text == "read":
		expose.Read = true
	default:
		l.fail(at, "expected all, read, or a list of tools such as [search, \"get_*\"]")
	}
}

func (l *loader) decodeValue(at keyPath, n *tree.Node, value *Value) {
	if n.Kind != tree.Map {
		l.decode(at, n, reflect.ValueOf(&value.Text).Elem())
		return
	}
	l.decodeStruct(at, n, reflect.ValueOf(&value.Token).Elem())
	if len(n.Entries) == 0 {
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
