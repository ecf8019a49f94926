package mask

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// span is the place of a secret.
type span struct {
	start, end int
	label      string
	// quote goes around the marker where it replaces a JSON number.
	quote string
	// instead, when set, replaces the span in place of a marker.
	instead string
}

// tidy leaves the spans from first on in order and apart, none across a line break or an earlier marker.
func (f *finder) tidy(text string, first int) {
	if len(f.spans) == first {
		return
	}
	merged := merge(f.spans[first:])
	pieces := first + len(merged)
	f.spans = f.spans[:pieces]
	for _, s := range merged {
		window := text[:min(len(text), s.end+maxMarker)]
		from := max(0, s.start-maxMarker)
		for from < s.end {
			start, end := nextMarker(window, from)
			f.appendLines(text, s, max(from, s.start), min(start, s.end))
			from = end
		}
	}
	f.spans = append(f.spans[:first], f.spans[pieces:]...)
}

// merge joins overlapping spans in place. A label stays only if its secret is the whole span.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		switch last := &merged[len(merged)-1]; {
		case s.start >= last.end:
			merged = append(merged, s)
		case s.end > last.end:
			last.end, last.label = s.end, ""
		case s.start == last.start && s.end == last.end:
			last.label, last.quote = cmp.Or(last.label, s.label), cmp.Or(last.quote, s.quote)
		}
	}
	return merged
}

// appendLines adds one span for each line between start and end, in whole characters and without indentation.
func (f *finder) appendLines(text string, s span, start, end int) {
	for start < end {
		if start = skip(text[:end], start, space); start == end {
			return
		}
		stop := until(text[:end], start, lineBreak)
		s.start, s.end = start, stop
		for s.start > max(0, start-utf8.UTFMax) && !utf8.RuneStart(text[s.start]) {
			s.start--
		}
		for s.end < min(len(text), stop+utf8.UTFMax) && !utf8.RuneStart(text[s.end]) {
			s.end++
		}
		if !utf8.ValidString(text[s.start:s.end]) {
			s.start, s.end = start, stop
		}
		f.spans = append(f.spans, s)
		start = stop
	}
}

// replace returns a copy of text with a marker for each span.
func replace(text string, spans []span) []byte {
	out := make([]byte, 0, len(text)+len(spans)*len(Marker))
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out = s.appendMarker(append(out, text[done:s.start]...))
		}
		done = max(done, s.end)
	}
	return append(out, text[done:]...)
}

func (s *span) appendMarker(out []byte) []byte {
	if s.instead != "" {
		return append(out, s.instead...)
	}
	out = append(append(out, s.quote...), markerStart...)
	if s.label != "" {
		out = append(append(out, ':'), s.label...)
	}
	return append(append(out, ']'), s.quote...)
}
