// Package rawjson reads and edits JSON objects without decoding their values, so
// that unknown fields, big integers and key order pass through unchanged.
// Nesting deeper than 10,000 is a syntax error.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Lenient accepts what real peers send and a relay must carry: duplicate keys and
// lone surrogates. Where that would be ambiguous, Distinct and Unambiguous refuse it.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// ErrNotObject is returned for valid JSON of another kind.
var ErrNotObject = errors.New("not a JSON object")

// Member is one key and its raw value.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Object is a JSON object in its own order. Its values share memory with the text it was parsed from.
type Object []Member

type reader struct {
	decoder jsontext.Decoder
	buffer  bytes.Buffer
	data    []byte
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// A decoder reads a bytes.Buffer in place, without copying it.
func newReader(data []byte) *reader {
	r := readers.Get().(*reader) //nolint:errcheck // the pool holds nothing else
	r.data, r.buffer = data, *bytes.NewBuffer(data)
	r.decoder.Reset(&r.buffer, Lenient...)
	return r
}

func (r *reader) release() {
	r.data, r.buffer = nil, bytes.Buffer{}
	r.decoder.Reset(&r.buffer)
	readers.Put(r)
}

// Walk lends read a lenient decoder of data.
func Walk[T any](data []byte, read func(*jsontext.Decoder) (T, error)) (T, error) {
	r := newReader(data)
	defer r.release()
	return read(&r.decoder)
}

// Parse checks that data is exactly one JSON object, and splits it into members.
func Parse(data []byte) (Object, error) {
	outer, _, err := ParseNested(data, "")
	return outer, err
}

// ParseNested is Parse that, in the same pass, also splits the member called name.
// The inner object is nil when that member is absent or is no object.
func ParseNested(data []byte, name string) (outer, inner Object, err error) {
	r := newReader(data)
	defer r.release()
	if r.decoder.PeekKind() != '{' {
		if _, err := r.decoder.ReadValue(); err != nil {
			return nil, nil, err
		}
		return nil, nil, ErrNotObject
	}
	if outer, inner, err = r.object(name); err != nil {
		return nil, nil, err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, nil, errors.New("text follows the JSON object")
	}
	return outer, inner, nil
}

func (r *reader) object(descend string) (outer, inner Object, err error) {
	if _, err := r.decoder.ReadToken(); err != nil {
		return nil, nil, err
	}
	outer = make(Object, 0, 4)
	for r.decoder.PeekKind() != '}' {
		key, err := r.decoder.ReadValue()
		if err != nil {
			return nil, nil, err
		}
		name, _ := String(key)
		start := r.decoder.InputOffset()
		if descend != "" && name == descend && r.decoder.PeekKind() == '{' {
			inner, _, err = r.object("")
		} else {
			_, err = r.decoder.ReadValue()
		}
		if err != nil {
			return nil, nil, err
		}
		end := r.decoder.InputOffset()
		outer = append(outer, Member{name, bytes.TrimLeft(r.data[start:end:end], ": \t\r\n")})
	}
	_, err = r.decoder.ReadToken()
	return outer, inner, err
}

// Elements splits a JSON array into its raw values.
func Elements(data []byte) ([]jsontext.Value, error) {
	r := newReader(data)
	defer r.release()
	if token, err := r.decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return nil, errors.New("not a JSON array")
	}
	var values []jsontext.Value
	for r.decoder.PeekKind() != ']' {
		value, err := r.decoder.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("read a JSON array: %w", err)
		}
		end := int(r.decoder.InputOffset())
		values = append(values, data[end-len(value):end:end])
	}
	return values, nil
}

// Get returns the last member called name, as most decoders do, or nil.
func (o Object) Get(name string) jsontext.Value {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Name == name {
			return o[i].Value
		}
	}
	return nil
}

// Text returns the member called name if it is a string, or "".
func (o Object) Text(name string) string {
	text, _ := String(o.Get(name))
	return text
}

// True reports whether the member called name is the literal true.
func (o Object) True(name string) bool { return o.Get(name).Kind() == 't' }

// Object returns the member called name if it is an object, or nil.
func (o Object) Object(name string) Object {
	value := o.Get(name)
	if value.Kind() != '{' {
		return nil
	}
	inner, _ := Parse(value)
	return inner
}

// With returns a copy in which name has the value, in its old place or else last.
func (o Object) With(name string, value jsontext.Value) Object {
	edited := append(make(Object, 0, len(o)+1), o...)
	found := false
	for i := range edited {
		if edited[i].Name == name {
			edited[i].Value, found = value, true
		}
	}
	if !found {
		edited = append(edited, Member{name, value})
	}
	return edited
}

// Without returns the object less the named members. It copies only if one is there.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Size is the length of the object's JSON, if no key needs an escape.
func (o Object) Size() int {
	size := 1
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	return max(size, len("{}"))
}

// Append writes the object's JSON to dst.
func (o Object) Append(dst []byte) []byte {
	dst = append(dst, '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(AppendQuote(dst, m.Name), ':'), m.Value...)
	}
	return append(dst, '}')
}

// JSON returns the object's JSON in memory of its own.
func (o Object) JSON() jsontext.Value { return o.Append(make([]byte, 0, o.Size())) }

// Array joins raw values into a JSON array.
func Array(values []jsontext.Value) jsontext.Value {
	array := []byte{'['}
	for i, value := range values {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, value...)
	}
	return append(array, ']')
}

// Quote returns text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func Quote(text string) jsontext.Value { return AppendQuote(make([]byte, 0, len(text)+2), text) }

// AppendQuote writes text to dst as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendQuote(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it replaces what it reports
	return dst
}

// String returns the text of a valid JSON string. Invalid UTF-8 becomes U+FFFD.
func String(value jsontext.Value) (text string, ok bool) {
	if value.Kind() != '"' {
		return "", false
	}
	var small [64]byte
	unquoted, _ := jsontext.AppendUnquote(small[:0], value) // it replaces what it reports
	return string(unquoted), true
}
