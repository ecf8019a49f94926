// Package mask hides secrets in text and JSON: those it has learned by value, known token
// formats, private keys, passwords in URLs, and values whose name says that they are secret.
//
// One pass over three-byte windows finds the few places worth a closer look (triggers.go).
// Each detector marks spans there, escaped text is decoded and searched again, and only the
// spans are replaced. Time is linear in the input, and clean input costs no allocation.
package mask

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Marker replaces a secret. A labelled secret becomes "[masked:LABEL]".
const Marker = "[masked]"

// maxPasses bounds the repeats that make masking idempotent: a marker can set off
// a neighbour that was glued to the secret.
const maxPasses = 8

// Secret is a value to be masked wherever it appears. One of under four bytes is ignored,
// and one of under six is masked only as a whole word, since either is bound to occur by chance.
type Secret struct {
	Value string
	Label string
}

// Masker is safe for concurrent use.
type Masker struct {
	learning sync.Mutex
	index    atomic.Pointer[index]
}

// New returns a masker that knows the formats of secrets, and none by value.
func New() *Masker {
	m := &Masker{}
	m.index.Store(builtinIndex())
	return m
}

// Learn adds secrets for good, so that a rotated one stays masked. Known ones cost little.
func (m *Masker) Learn(secrets ...Secret) {
	m.learning.Lock()
	defer m.learning.Unlock()
	m.index.Store(m.index.Load().with(secrets))
}

// With returns a masker that knows these secrets too, and leaves m as it is.
func (m *Masker) With(secrets ...Secret) *Masker {
	wider := &Masker{}
	wider.index.Store(m.index.Load().with(secrets))
	return wider
}

// Text masks plain text. It keeps the number of lines.
func (m *Masker) Text(text string) string {
	f := newFinder(m.index.Load())
	defer f.release()
	for range maxPasses {
		f.spans = f.spans[:0]
		f.search(text, 0, ordinary)
		if len(f.spans) == 0 {
			break
		}
		text = view(replace(text, f.spans))
	}
	return text
}

// JSON masks a valid JSON value, which stays valid. When nothing is masked it returns value itself.
func (m *Masker) JSON(value jsontext.Value) jsontext.Value {
	f := newFinder(m.index.Load())
	defer f.release()
	for range maxPasses {
		f.searchJSON(view(value))
		if len(f.spans) == 0 {
			break
		}
		value = replace(view(value), f.spans)
	}
	return value
}

// view reads bytes as a string, without a copy. They must not change while it is in use.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
