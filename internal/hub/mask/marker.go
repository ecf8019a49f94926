package mask

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

const (
	markerStart = "[masked"
	maxLabel    = 96
	maxMarker   = len("[masked:]") + maxLabel
)

// markerLength returns the length of the marker that text starts with, or 0.
func markerLength(text string) int {
	if strings.HasPrefix(text, Marker) {
		return len(Marker)
	}
	if !strings.HasPrefix(text, markerStart+":") {
		return 0
	}
	text = text[:min(len(text), maxMarker)]
	if end := skip(text, len(markerStart), labelChar); byteAt(text, end) == ']' {
		return end + 1
	}
	return 0
}

// nextMarker returns the bounds of the first marker in text at or after from, or twice its length.
func nextMarker(text string, from int) (start, end int) {
	for {
		found := strings.Index(text[from:], markerStart)
		if found < 0 {
			return len(text), len(text)
		}
		from += found
		if length := markerLength(text[from:]); length > 0 {
			return from, from + length
		}
		from++
	}
}

// cleanLabel makes a label fit to stand in JSON, a shell line or a URL without an escape.
func cleanLabel(label string) string {
	const roomForNumber = 12
	clean := []byte(label[:min(len(label), maxLabel-roomForNumber)])
	for i, c := range clean {
		if !is(c, labelChar) {
			clean[i] = '_'
		}
	}
	return string(clean)
}

// FindMarker returns the JSON pointer of the first string in value that holds a marker.
// Keys count, and so does text that is escaped again or encoded as base64.
func FindMarker(value jsontext.Value) (pointer string, found bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), rawjson.Lenient...)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return "", false
		}
		if token.Kind() == '"' && holdsMarker(token.String()) {
			return string(decoder.StackPointer()), true
		}
	}
}

func holdsMarker(text string) bool {
	if decoded, ok := decodeBase64Text(text); ok {
		text = decoded
	}
	start, _ := nextMarker(text, 0)
	return start < len(text)
}
