package rawjson

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting that Unambiguous lets pass: what a person or a rule must read.
const MaxDepth = 100

// Distinct refuses keys of this one object that are equal or differ only by case,
// since two programs can take different values from them.
func (o Object) Distinct() error {
	var seen keySet
	for _, m := range o {
		if err := seen.add(m.Name); err != nil {
			return err
		}
	}
	return nil
}

// Unambiguous is Distinct for every object in value, at any depth.
// It also refuses invalid UTF-8, which programs repair in different ways.
func Unambiguous(value jsontext.Value) error {
	r := newReader(value)
	defer r.release()
	r.decoder.Reset(&r.buffer, jsontext.AllowDuplicateNames(true))
	open := make([]keySet, 0, 4)
	for {
		kind, length := r.decoder.StackIndex(r.decoder.StackDepth())
		token, err := r.decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case r.decoder.StackDepth() > MaxDepth:
			return fmt.Errorf("the nesting is deeper than the limit of %d", MaxDepth)
		case token.Kind() == '{':
			open = append(open, keySet{})
		case token.Kind() == '}':
			open = open[:len(open)-1]
		case kind == '{' && length%2 == 0:
			if err := open[len(open)-1].add(token.String()); err != nil {
				return err
			}
		}
	}
}

// keySet compares its first few keys one by one, which allocates nothing, and looks the rest up by their folded form.
type keySet struct {
	first [8]string
	count int
	rest  map[string]string
}

func (s *keySet) add(key string) error {
	for _, earlier := range s.first[:s.count] {
		if sameFolded(earlier, key) {
			return clash(earlier, key)
		}
	}
	if s.count < len(s.first) {
		s.first[s.count] = key
		s.count++
		return nil
	}
	folded := strings.Map(fold, key)
	if earlier, ok := s.rest[folded]; ok {
		return clash(earlier, key)
	}
	if s.rest == nil {
		s.rest = map[string]string{}
	}
	s.rest[folded] = key
	return nil
}

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func sameFolded(a, b string) bool {
	for a != "" && b != "" {
		x, xWidth := utf8.DecodeRuneInString(a)
		y, yWidth := utf8.DecodeRuneInString(b)
		if x != y && fold(x) != fold(y) {
			return false
		}
		a, b = a[xWidth:], b[yWidth:]
	}
	return a == b
}

func clash(earlier, later string) error {
	if earlier == later {
		return fmt.Errorf("the key %.80q appears twice", later)
	}
	return fmt.Errorf("the keys %.80q and %.80q differ only by case", earlier, later)
}
