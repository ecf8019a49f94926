package rawjson

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting that Unambiguous lets pass: what a person or a rule must read.
const MaxDepth = 100

// Distinct refuses keys of this one object that are equal or differ only by case,
// since two programs can take different values from them.
func (o Object) Distinct() error {
	const fewEnoughToCompare = 8
	if len(o) > fewEnoughToCompare {
		seen := keySet{}
		for _, m := range o {
			if err := seen.add(m.Name); err != nil {
				return err
			}
		}
		return nil
	}
	for i, m := range o {
		for _, earlier := range o[:i] {
			if strings.EqualFold(earlier.Name, m.Name) {
				return clash(earlier.Name, m.Name)
			}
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
	var open []keySet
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

// keySet maps a key's folded form to the key.
type keySet map[string]string

func (s keySet) add(key string) error {
	folded := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
	if earlier, ok := s[folded]; ok {
		return clash(earlier, key)
	}
	s[folded] = key
	return nil
}

func clash(earlier, later string) error {
	if earlier == later {
		return fmt.Errorf("the key %.80q appears twice", later)
	}
	return fmt.Errorf("the keys %.80q and %.80q differ only by case", earlier, later)
}
