package importer

import (
	"slices"
	"strconv"

	"hubd/internal/hub/config/tree"
)

// value is a place in the source. It remembers which of its keys were read, so that the
// rest can be named. An absent value is empty, never nil, so that lookups chain.
type value struct {
	node *tree.Node
	key  string
	line int
	read map[string]bool
}

func newValue(node *tree.Node) *value {
	return &value{node: node, line: node.Line, read: map[string]bool{}}
}

func child(key string, line int, node *tree.Node) *value {
	v := newValue(node)
	v.key, v.line = key, line
	return v
}

func (v *value) present() bool { return v.node.Kind != tree.Null }
func (v *value) text() string  { return v.node.Text }

func (v *value) has(keys ...string) bool {
	return slices.ContainsFunc(v.node.Entries, func(e tree.Entry) bool { return slices.Contains(keys, e.Key) })
}

// get returns the first of the keys that is there, and marks them all as read.
func (v *value) get(keys ...string) *value {
	v.skip(keys...)
	for _, e := range v.node.Entries {
		if slices.Contains(keys, e.Key) {
			return child(e.Key, e.Line, e.Value)
		}
	}
	return child(keys[0], v.line, &tree.Node{})
}

// skip marks keys that make no difference to hubd.
func (v *value) skip(keys ...string) {
	for _, key := range keys {
		v.read[key] = true
	}
}

// unread returns a map's entries that have not been read, and have a value.
func (v *value) unread() []*value {
	var values []*value
	for _, e := range v.node.Entries {
		if !v.read[e.Key] && e.Value.Kind != tree.Null {
			values = append(values, child(e.Key, e.Line, e.Value))
		}
	}
	return values
}

// items returns a list's items. Anything else counts as a list of one, so that it is not overlooked.
func (v *value) items() []*value {
	if v.present() && v.node.Kind != tree.List {
		return []*value{v}
	}
	values := make([]*value, len(v.node.Items))
	for i, item := range v.node.Items {
		values[i] = child(v.key+"."+strconv.Itoa(i), item.Line, item)
	}
	return values
}

func (v *value) texts() []string {
	texts := []string{}
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}
