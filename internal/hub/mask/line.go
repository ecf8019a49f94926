package mask

import "strings"

// lineCursor follows lines and double quotes through a text. It only moves forward.
type lineCursor struct {
	at, start, end int
	// opened is where the string that holds the cursor starts, or 0 outside one.
	opened int
	// limit is where that string, or its part without escapes, ends.
	limit int
	// escaped is set once that string has had an escape.
	escaped bool
}

// room is the stretch of one line, or of one quoted string on it, in which a name and its value lie.
type room struct {
	start, end      int
	quoted, escaped bool
}

func (s *scan) roomAt(at int) room {
	c, text := &s.line, s.text
	if at >= c.end {
		c.at = min(c.at, at)
		start := c.at + strings.LastIndexByte(text[c.at:at], '\n') + 1
		if start == c.at {
			start = c.start
		}
		*c = lineCursor{at: max(start, c.at), start: start, end: lineEnd(text, at)}
	}
	for c.at < at {
		if c.at = plainEnd(text[:at], c.at); c.at == at {
			break
		}
		switch {
		case text[c.at] == '\\':
			_, length := escapeAt(text, c.at)
			c.at, c.escaped = c.at+1, c.escaped || length > 0
		case c.opened == 0:
			c.opened, c.escaped = c.at+1, false
		default:
			c.opened = 0
		}
		c.at++
	}
	if c.opened == 0 {
		return room{start: c.start, end: c.end}
	}
	if c.limit < at {
		c.limit = stringPartEnd(text, at)
	}
	return room{start: c.opened, end: c.limit, quoted: true, escaped: c.escaped || byteAt(text, c.limit) == '\\'}
}

// stringPartEnd returns the position of the next quote, line feed or escape. What
// follows an escape is left to the search of the decoded string.
func stringPartEnd(text string, i int) int {
	for i = plainEnd(text, i); byteAt(text, i) == '\\'; i = plainEnd(text, i+1) {
		if _, length := escapeAt(text, i); length > 0 {
			break
		}
	}
	return i
}

// leads reports whether only indentation, a list's dash, a diff's sign or a comment's stands before the position.
func (r room) leads(text string, at int) bool {
	for at > r.start && oneOf(text[at-1], " \t-+#<>;") {
		at--
	}
	before := text[min(r.start, at):at]
	return before == "" || before == "export" || before == "\ufeff"
}
