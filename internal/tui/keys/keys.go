package keys

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/tui/userfile"
)

// Table is the bindings, in the order of the help.
type Table []Group

// In reports whether the binding works in a view.
func (b *Binding) In(view Action) bool { return len(b.Views) == 0 || slices.Contains(b.Views, view) }

// Where names the views in which the binding works, or is empty for all.
func (b *Binding) Where() string {
	names := make([]string, len(b.Views))
	for i, view := range b.Views {
		names[i] = Title(view)
	}
	return strings.Join(names, ", ")
}

// Title is the name of the view that an action opens.
func Title(view Action) string { return strings.ToUpper(string(view[:1])) + string(view[1:]) }

// All returns every binding.
func (t Table) All() []*Binding {
	var all []*Binding
	for _, group := range t {
		for i := range group.Bindings {
			all = append(all, &group.Bindings[i])
		}
	}
	return all
}

// Lookup returns what a key does in a view, or nil.
func (t Table) Lookup(view Action, key string) *Binding {
	return t.find(func(b *Binding) bool { return b.In(view) && slices.Contains(b.Keys, key) })
}

// Of returns an action's binding.
func (t Table) Of(action Action) *Binding {
	return t.find(func(b *Binding) bool { return b.Action == action })
}

func (t Table) find(wanted func(*Binding) bool) *Binding {
	for _, group := range t {
		for i := range group.Bindings {
			if wanted(&group.Bindings[i]) {
				return &group.Bindings[i]
			}
		}
	}
	return nil
}

// Key returns what to press for an action: its first key, or its name in the palette.
func (t Table) Key(action Action) string {
	if keys := t.Of(action).Keys; len(keys) > 0 {
		return keys[0]
	}
	return ":" + string(action)
}

// Load returns the defaults, changed by a file that maps actions to a key or a list of keys.
func Load(path string) (Table, error) {
	table := Defaults()
	content, err := userfile.Read(path)
	if err == nil {
		err = table.rebind(content)
	}
	if err != nil {
		return nil, fmt.Errorf("key file %s: %w", path, err)
	}
	return table, nil
}

var keyName = regexp.MustCompile(`^(ctrl\+)?(alt\+)?(shift\+)?` +
	`(\S|space|enter|tab|esc|backspace|delete|insert|up|down|left|right|home|end|pgup|pgdown|f[1-9]|f1[0-2])$`)

// unsent are the chords that a terminal cannot tell from a small letter's, or from tab, enter and esc.
var unsent = regexp.MustCompile(`^ctrl\+(alt\+)?[A-Zim\[]$`)

func (t Table) rebind(content string) error {
	var names []string
	for _, binding := range t.All() {
		names = append(names, string(binding.Action))
	}
	changes, err := userfile.Map[any](content, names)
	if err != nil {
		return err
	}
	for name, value := range changes {
		listed, isList := value.([]any)
		if !isList {
			listed = []any{value}
		}
		binding := t.Of(Action(name))
		binding.Keys = nil
		for _, item := range listed {
			key := fmt.Sprint(item)
			if item == nil {
				key = ""
			}
			if err := checkKey(binding, key); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			binding.Keys = append(binding.Keys, key)
		}
	}
	return t.conflict()
}

func checkKey(binding *Binding, key string) error {
	switch letter, shifted := strings.CutPrefix(key, "shift+"); {
	case !keyName.MatchString(key):
		return fmt.Errorf(`%q is not a key such as x, X, "#", ctrl+x, f2 or enter; [] leaves an action without one`, key)
	case shifted && len(letter) == 1:
		return fmt.Errorf("for %s, write the character that it types", key)
	case unsent.MatchString(key):
		return fmt.Errorf("terminals send %s as another key: after ctrl+, use a small letter other than i and m", key)
	case key == "ctrl+c":
		return fmt.Errorf("%s always quits: choose another key", key)
	case key == "y" && binding.Decides:
		return fmt.Errorf("%s confirms, and one key must not take both steps: choose another", key)
	}
	return nil
}

func (t Table) conflict() error {
	for _, view := range []Action{Approvals, Calls, Traces, Plans, Hub, Audit} {
		for _, binding := range t.All() {
			for _, key := range binding.Keys {
				if first := t.Lookup(view, key); binding.In(view) && first != binding {
					return fmt.Errorf("%q is the key of both %s and %s: give one of them another key, or [] for none", key, first.Action, binding.Action)
				}
			}
		}
	}
	return nil
}
