package mask

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// role is what a JSON key means to the walk, apart from its secrecy.
type role uint8

const (
	plainRole  role = iota
	namingRole      // its value names the sibling "value"
	valueRole
	base64Role
)

// frame is an open object or array.
type frame struct {
	array bool
	// outer is the secrecy of the key that the object or array is under.
	outer secrecy
	// next is the secrecy of the coming value.
	next secrecy
	// paired is the secrecy that a "name" member gives to "value".
	paired secrecy
	role   role
}

// walk is one pass over a JSON text. It checks no syntax.
type walk struct {
	*finder

	json string
	top  frame
	// hit is the first position, from the last string on, that the index knows.
	hit        int
	maskedKeys int
	// keyLines also marks each string that could be one line of a private key.
	keyLines bool
}

// searchJSON sets f.spans to the secrets of a JSON text.
func (f *finder) searchJSON(json string) {
	f.spans, f.loneKeyBoundary = f.spans[:0], false
	hit := f.index.next(json, 0)
	if hit == len(json) && strings.IndexByte(json, '\\') < 0 && !mayHoldBase64(json) {
		return
	}
	w := walk{finder: f, json: json, hit: hit}
	w.run()
	if f.loneKeyBoundary {
		// A key was split into lines, in a list or in a log's records, and in either order.
		f.spans = f.spans[:0]
		w = walk{finder: f, json: json, hit: hit, keyLines: true}
		w.run()
	}
}

func mayHoldBase64(json string) bool {
	return strings.Contains(json, `data"`) || strings.Contains(json, `blob"`)
}

func (w *walk) run() {
	w.frames = w.frames[:0]
	for at := 0; at < len(w.json); {
		switch c := w.json[at]; {
		case c == '"':
			at = w.text(at+1) + 1
			continue
		case c == '{' || c == '[':
			w.frames = append(w.frames, w.top)
			w.top = frame{array: c == '[', outer: w.top.next, next: w.top.next}
		case (c == '}' || c == ']') && len(w.frames) > 0:
			w.top, w.frames = w.frames[len(w.frames)-1], w.frames[:len(w.frames)-1]
		case c == '-' || is(c, digit):
			at = w.number(at)
			continue
		}
		at++
	}
}

// suspect reports whether the index knows any window between start and end.
func (w *walk) suspect(start, end int) bool {
	if w.hit < start {
		w.hit = w.index.next(w.json, start)
	}
	return w.hit+windowSize <= end
}

// text handles the string whose content starts at the position, and returns where its closing quote is.
func (w *walk) text(start int) int {
	end := plainEnd(w.json, start)
	text, escaped := w.json[start:end], byteAt(w.json, end) == '\\'
	if escaped {
		text, end = w.decode(w.json, start, 0)
	}
	suspect := escaped || w.suspect(start, end)
	first := len(w.spans)
	if byteAt(w.json, skip(w.json, end+1, space)) == ':' {
		w.key(text, suspect)
	} else {
		w.stringValue(text, suspect)
	}
	if escaped {
		w.placeInEscaped(w.json, start, first)
		return end
	}
	for i := first; i < len(w.spans); i++ {
		w.spans[i].start += start
		w.spans[i].end += start
	}
	return end
}

func (w *walk) key(name string, suspect bool) {
	top := &w.top
	top.next, top.role = ordinary, roleOf(name)
	if suspect {
		top.next = classify(name)
		w.searchKey(name)
	}
	switch {
	case top.role == valueRole:
		top.next = max(top.paired, top.outer)
	case top.next == ordinary && top.outer >= likely:
		if _, last := lastWord(name); !attributes.has(last) {
			top.next = doubtful
		}
	}
}

// searchKey numbers the markers of masked keys after the first, so that the keys stay distinct.
func (w *walk) searchKey(name string) {
	first := len(w.spans)
	w.search(name, 0, ordinary)
	if len(w.spans) == first {
		return
	}
	if w.maskedKeys++; w.maskedKeys > 1 {
		label := &w.spans[first].label
		*label = strings.TrimPrefix(*label+" "+strconv.Itoa(w.maskedKeys), " ")
	}
}

func roleOf(name string) role {
	switch name {
	case "name", "Name", "key", "Key":
		return namingRole
	case "value", "Value":
		return valueRole
	case "data", "blob":
		return base64Role
	}
	return plainRole
}

func (w *walk) stringValue(text string, suspect bool) {
	top := &w.top
	under := top.next
	if top.array {
		top.next = top.outer
	}
	switch {
	case suspect && top.role == namingRole && len(text) <= maxName:
		top.paired = classify(text)
	case suspect && top.array && strings.HasPrefix(text, "--") && all(text, nameChar):
		top.next = max(top.next, classify(text))
	}
	first := len(w.spans)
	if suspect || under >= doubtful {
		w.search(text, 0, under)
	}
	if w.keyLines {
		if start := skipBack(text, skipBack(text, len(text), space), base64Std); isKeyText(strings.TrimSpace(text[start:])) && len(text)-start <= 80 {
			w.spans = append(w.spans, span{start: start, end: len(text)})
			w.tidy(text, first)
		}
	}
	if top.role == base64Role && under < doubtful {
		w.keepBase64(text, first)
	}
}

// keepBase64 leaves binary data whole, whatever it spells by chance, and masks encoded text inside its encoding.
func (w *walk) keepBase64(text string, first int) {
	const minBinary = 80
	if decoded, ok := decodeBase64Text(text); ok {
		inner := len(w.spans)
		w.search(decoded, 0, ordinary)
		if len(w.spans) > inner {
			masked := base64.StdEncoding.EncodeToString(replace(decoded, w.spans[inner:]))
			w.spans = append(w.spans[:first], span{end: len(text), instead: masked})
		}
		return
	}
	if len(w.spans) == first || len(text) < minBinary || len(text)%4 != 0 {
		return
	}
	if whole := w.spans[first].end-w.spans[first].start == len(text); !whole && all(text, base64Std) {
		w.spans = w.spans[:first]
	}
}

// decodeBase64Text decodes base64 that holds text. It turns images away by their first bytes.
func decodeBase64Text(encoded string) (string, bool) {
	const sample = 32
	if len(encoded) < len("W21hc2tlZF0=") || len(encoded)%4 != 0 || !all(encoded[:min(len(encoded), sample)], base64Std) {
		return "", false
	}
	var buffer [sample]byte
	length, err := base64.StdEncoding.Decode(buffer[:], []byte(encoded[:min(len(encoded), sample)]))
	for _, c := range buffer[:length] {
		if c < ' ' && !unicode.IsSpace(rune(c)) {
			return "", false
		}
	}
	if err != nil {
		return "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return view(decoded), err == nil && utf8.Valid(decoded)
}

// number handles the number at the position, and returns its end. A secret one becomes a
// string, since a number in its place would pass for the real value and be written back.
func (w *walk) number(start int) int {
	end := skip(w.json, start, nameChar|base64Sign)
	number := w.json[start:end]
	first := len(w.spans)
	if w.suspect(start, end) {
		w.search(number, 0, ordinary)
	}
	whole := len(w.spans) > first && w.spans[first].end-w.spans[first].start == len(number)
	if whole {
		w.spans = append(w.spans[:first], span{start: start, end: end, label: w.spans[first].label, quote: `"`})
	} else if w.spans = w.spans[:first]; secretNumber(w.top.next, number) {
		w.spans = append(w.spans, span{start: start, end: end, quote: `"`})
	}
	if w.top.array {
		w.top.next = w.top.outer
	}
	return end
}
