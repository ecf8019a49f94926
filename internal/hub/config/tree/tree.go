// Package tree reads YAML and JSON into values that know their lines, so that
// a message can point at the key it is about. Its errors never quote the file.
package tree

import "strconv"

// Limits on one file.
const (
	// MaxValues bounds what aliases may expand to. A reader that walks the whole tree must count.
	MaxValues     = 200_000
	TooManyValues = "the file's aliases expand to more than 200,000 values: write fewer"

	maxDepth = 64
	tooDeep  = "values are nested more than 64 deep"
)

// Kind is the shape of a value.
type Kind int

// The kinds of a Node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is a value, with YAML's aliases and merge keys resolved.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar as it was typed, so that `ref: 1.10` and `chat: -0100` mean what they say.
	Text    string
	Items   []*Node
	Entries []Entry
}

// Entry is one key of a map. No two have the same key.
type Entry struct {
	Key   string
	Line  int
	Value *Node
}

// SyntaxError is any error of this package. It prints as "LINE: message", to follow "FILE:".
type SyntaxError struct {
	Line    int
	Message string
}

func (e *SyntaxError) Error() string { return strconv.Itoa(e.Line) + ": " + e.Message }

func repeatedKey(key string, line, first int) error {
	return &SyntaxError{line, "the key " + strconv.Quote(key) + " is already given on line " + strconv.Itoa(first) + ": keep one of them"}
}
