package mask

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeAt decodes the backslash escape at i: JSON's, and the \' and \xHH of other
// languages and of nginx. Its length is 0 if there is none.
func escapeAt(text string, i int) (r rune, length int) {
	switch c := byteAt(text, i+1); c {
	case '"', '\\', '/', '\'':
		return rune(c), 2
	case 'n':
		return '\n', 2
	case 't':
		return '\t', 2
	case 'r':
		return '\r', 2
	case 'b':
		return '\b', 2
	case 'f':
		return '\f', 2
	case 'x':
		if r, ok := hexAt(text, i+2, 2); ok {
			return r, 4
		}
	case 'u':
		return unicodeEscapeAt(text, i)
	}
	return 0, 0
}

func unicodeEscapeAt(text string, i int) (r rune, length int) {
	r, ok := hexAt(text, i+2, 4)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if low, ok := hexAt(text, i+8, 4); ok && text[i+6:i+8] == `\u` {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return utf8.RuneError, 6
}

func hexAt(text string, i, digits int) (rune, bool) {
	if i+digits > len(text) || !all(text[i:i+digits], hex) {
		return 0, false
	}
	value, err := strconv.ParseUint(text[i:i+digits], 16, 16)
	return rune(value), err == nil
}

// plainBytes counts the bytes of the word before its first quote, backslash or line feed.
func plainBytes(word uint64) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	quote, slash, feed := word^('"'*ones), word^('\\'*ones), word^('\n'*ones)
	return bits.TrailingZeros64(((quote-ones)&^quote|(slash-ones)&^slash|(feed-ones)&^feed)&highs) / 8
}

// plainEnd returns the position of the first quote, backslash or line feed from i on.
func plainEnd(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if plain := plainBytes(load(text, i)); plain < 8 {
			return i + plain
		}
	}
	for i < len(text) && text[i] != '"' && text[i] != '\\' && text[i] != '\n' {
		i++
	}
	return i
}

// decode unescapes text from start up to the next bare quote or line feed, whose position is end.
// The result lives until the next decode at that depth.
func (f *finder) decode(text string, start, depth int) (decoded string, end int) {
	out := f.decoded[depth][:0]
	for end = start; end < len(text); {
		out, end = appendPlain(out, text, end)
		if byteAt(text, end) != '\\' {
			break
		}
		r, length := escapeAt(text, end)
		if length == 0 {
			r, length = '\\', 1
		}
		out, end = utf8.AppendRune(out, r), end+length
	}
	f.decoded[depth] = out
	return view(out), end
}

// appendPlain copies up to plainEnd, a word at a time, which beats a search and a copy on short runs.
func appendPlain(out []byte, text string, i int) ([]byte, int) {
	for i+8 <= len(text) {
		if cap(out)-len(out) < 8 {
			out = slices.Grow(out, len(out)+64)
		}
		word := load(text, i)
		binary.LittleEndian.PutUint64(out[len(out):len(out)+8], word)
		if plain := plainBytes(word); plain < 8 {
			return out[:len(out)+plain], i + plain
		}
		out, i = out[:len(out)+8], i+8
	}
	end := plainEnd(text, i)
	return append(out, text[i:end]...), end
}

// placeInEscaped moves the spans from first on, found in what decode made of text, into text itself.
func (f *finder) placeInEscaped(text string, start, first int) {
	raw, decoded := start, 0
	advance := func(to int) int {
		for decoded < to {
			width, length := 1, 1
			if text[raw] == '\\' {
				if r, n := escapeAt(text, raw); n > 0 {
					width, length = utf8.RuneLen(r), n
				}
			}
			raw, decoded = raw+length, decoded+width
		}
		return raw
	}
	for i := first; i < len(f.spans); i++ {
		s := &f.spans[i]
		s.start = advance(s.start)
		s.end = advance(s.end)
		if s.quote != "" {
			s.quote = s.quote[:len(s.quote)-1] + `\` + s.quote
		}
	}
}
