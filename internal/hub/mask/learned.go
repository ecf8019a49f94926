package mask

import (
	"encoding/base64"
	"html"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	minLearned = 4
	// minEmbedded is the least length of a secret that is masked inside a longer word.
	minEmbedded = 6
	// minLoneLine is the least length of a line of a secret that is masked without the others.
	minLoneLine = 16
)

// learned is one spelling of a secret.
type learned struct {
	text string
	// more are further lines, which may follow with any indentation and line ending.
	more   []string
	label  string
	offset int
}

// with returns an index that holds the secrets too: x itself, if it has them all.
func (x *index) with(secrets []Secret) *index {
	wider := x
	for _, secret := range secrets {
		value := strings.TrimSpace(secret.Value)
		if len(value) < minLearned || wider.values[value] {
			continue
		}
		if wider == x {
			wider = &index{slots: x.slots, buckets: x.buckets, learned: maps.Clone(x.learned), values: maps.Clone(x.values)}
		}
		value = strings.Clone(value)
		wider.values[value] = true
		for _, spelling := range spellings(value) {
			spelling.label = cleanLabel(secret.Label)
			// Secrets of one kind share their start, so the middle tells them apart best.
			spelling.offset = (len(spelling.text) - windowSize) / 2
			slot := slotOf(spelling.text[spelling.offset:])
			wider.slots[slot] |= learnedSlot
			wider.learned[slot] = append(slices.Clip(wider.learned[slot]), spelling)
		}
	}
	return wider
}

// spellings lists how templates, URLs and shells write a value. Backslash escapes
// are not among them, because the text that is searched is decoded instead.
func spellings(value string) []*learned {
	texts := []string{
		value, url.QueryEscape(value), url.PathEscape(value), url.User(value).String(), html.EscapeString(value),
		strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
		strings.ReplaceAll(value, "'", "''"), strings.ReplaceAll(value, "'", `'"'"'`), strings.ReplaceAll(value, "'", `'\''`),
		strings.ReplaceAll(value, "$", "$$"),
	}
	if len(value) >= minEmbedded {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)))
	}
	var lines []string
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
		if len(line) >= minLoneLine && !strings.HasPrefix(line, dashes) {
			texts = append(texts, line)
		}
	}
	var list []*learned
	if len(lines) > 1 && len(lines[0]) >= windowSize {
		list = append(list, &learned{text: lines[0], more: lines[1:]})
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		list = append(list, &learned{text: text})
	}
	return list
}

// learnedAt marks the learned secrets whose window is at the position.
func (s *scan) learnedAt(at int, slot uint32) {
	for _, secret := range s.index.learned[slot] {
		start := at - secret.offset
		if start < 0 {
			continue
		}
		end, ok := secret.match(s.text, start)
		if ok && (end-start >= minEmbedded || !is(byteAt(s.text, start-1), alnum) && !is(byteAt(s.text, end), alnum)) {
			s.spans = append(s.spans, span{start: start, end: end, label: secret.label})
		}
	}
}

func (l *learned) match(text string, start int) (end int, ok bool) {
	if !strings.HasPrefix(text[start:], l.text) {
		return 0, false
	}
	end = start + len(l.text)
	for _, line := range l.more {
		end = skip(text, end, space)
		if !strings.HasPrefix(text[end:], line) {
			return 0, false
		}
		end += len(line)
	}
	return end, true
}
