package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"hubd/internal/hub/config/tree"
)

// maxProblems bounds the faults that one error lists.
const maxProblems = 20

// Load reads and validates the config file at path.
func Load(path string) (*Config, error) {
	text, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: name the config with --config, or write a first one with `hubd init`", err)
	} else if err != nil {
		return nil, err
	}
	return Parse([]byte(text), path)
}

// Parse validates data as if it were the file at path. It reads no other file.
// Its error lists the faults one a line, as "file:line: key: what is wrong".
func Parse(data []byte, path string) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	root, err := tree.ParseYAML(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	if root.Kind == tree.Null {
		return nil, fmt.Errorf("%s: the file holds no settings: remove it, and `hubd init` writes a first config", path)
	}

	l := &loader{Config: &Config{Path: path, lines: map[string]int{"": root.Line}}}
	l.decode(nil, root, reflect.ValueOf(l.Config).Elem())
	if len(l.problems) == 0 {
		l.settle()
	}
	if len(l.problems) > 0 {
		return nil, l.err()
	}
	return l.Config, nil
}

// Locate returns "file:line" for a key, such as Locate("rules", "2", "when"); lists count from 0.
// For a key that the file lacks it gives the nearest enclosing one.
func (c *Config) Locate(path ...string) string {
	if line := c.line(path); line > 0 {
		return fmt.Sprintf("%s:%d", c.Path, line)
	}
	return c.Path
}

func (c *Config) line(at keyPath) int {
	for n := len(at); n >= 0; n-- {
		if line, ok := c.lines[at[:n].id()]; ok {
			return line
		}
	}
	return 0
}

// keyPath leads from the top of the file to one value.
type keyPath []string

func (p keyPath) to(keys ...string) keyPath { return slices.Concat(p, keys) }
func (p keyPath) id() string                { return strings.Join(p, "\x00") }
func (p keyPath) String() string            { return strings.Join(p, ".") }

func (p keyPath) last() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1]
}

// loader builds one Config and gathers what is wrong with it.
type loader struct {
	*Config

	problems []problem
	values   int
}

type problem struct {
	at      keyPath
	message string
}

func (l *loader) fail(at keyPath, format string, args ...any) {
	l.problems = append(l.problems, problem{at, fmt.Sprintf(format, args...)})
}

// given reports whether the file has the key.
func (l *loader) given(at keyPath) bool {
	_, ok := l.lines[at.id()]
	return ok
}

func (l *loader) err() error {
	slices.SortStableFunc(l.problems, func(a, b problem) int { return l.line(a.at) - l.line(b.at) })
	var errs []error
	for i, p := range l.problems {
		if i == maxProblems {
			errs = append(errs, fmt.Errorf("and %d more", len(l.problems)-i))
			break
		}
		where := l.Locate(p.at...)
		if len(p.at) > 0 {
			quoted := fmt.Sprintf("%q", p.at)
			where += ": " + quoted[1:len(quoted)-1]
		}
		errs = append(errs, errors.New(where+": "+p.message))
	}
	return errors.Join(errs...)
}
