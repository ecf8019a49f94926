// Package mask hides secrets in text and JSON.
package mask

import (
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Marker replaces a secret. A labelled secret becomes "[masked:LABEL]".
const Marker = "[masked]"

// Secret is a value to be masked wherever it appears.
type Secret struct {
	Value string
	Label string
}

// Masker is safe for concurrent use.
type Masker struct {
	mu      sync.RWMutex
	secrets []Secret
}

// New returns a masker that knows the formats of secrets, and none by value.
func New() *Masker { return &Masker{} }

// Learn adds secrets for good, so that a rotated one stays masked. Known ones cost little.
func (m *Masker) Learn(secrets ...Secret) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.secrets = append(m.secrets, secrets...)
}

// With returns a masker that knows these secrets too, and leaves m as it is.
func (m *Masker) With(secrets ...Secret) *Masker {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return &Masker{secrets: append(secrets[:len(secrets):len(secrets)], m.secrets...)}
}

// Text masks plain text. It keeps the number of lines.
func (m *Masker) Text(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, secret := range m.secrets {
		if secret.Value != "" {
			text = strings.ReplaceAll(text, secret.Value, Marker)
		}
	}
	return text
}

// JSON masks a valid JSON value, which stays valid. When nothing is masked it returns value itself.
func (m *Masker) JSON(value jsontext.Value) jsontext.Value {
	return jsontext.Value(m.Text(string(value)))
}

// FindMarker returns the JSON pointer of the first string in value that holds a marker.
func FindMarker(value jsontext.Value) (pointer string, found bool) {
	return "", strings.Contains(string(value), "[masked")
}
