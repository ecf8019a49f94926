package mask

import "strings"

// shape is how a name is joined to its value.
type shape uint8

const (
	noShape       shape = iota
	shapeEquals         // NAME=value
	shapeSpaced         // name = value
	shapeColon          // name: value
	shapeMember         // "name": value
	shapeWord           // --name value, or a directive
	shapeElement        // <name>value</name>
	shapeFallback       // ${NAME:-value}
)

// assignment is a secret name with the start of its value.
type assignment struct {
	name  string
	at    int // of the name
	kind  secrecy
	shape shape
	value int
}

// named looks at the name around a stem, and marks its value if the name is a secret one.
func (s *scan) named(stem int) {
	if stem < s.nameEnd {
		return
	}
	text := s.text
	start, end := skipBack(text, stem, nameChar), skip(text, stem, nameChar)
	s.nameEnd = end
	if code := strings.LastIndexByte(text[max(0, start-12):start], '\x1b'); code >= 0 {
		start = min(stem, max(start, skipColour(text, max(0, start-12)+code)))
	}
	a := assignment{name: text[start:end], at: start}
	if a.shape, a.value = joint(text, start, end); a.shape == noShape {
		return
	}
	a.kind = classify(a.name)
	if a.kind == ordinary && s.secretByPlace(&a) {
		a.kind = likely
	}
	switch {
	case a.kind == paging:
		s.jwtEnd = max(s.jwtEnd, min(a.value+2, len(text)))
	case a.kind >= doubtful && a.value < len(text):
		s.assigned(&a)
	}
}

// secretByPlace recognises names that are too common to be secret anywhere but in a URL's query, a label or a settings file.
func (s *scan) secretByPlace(a *assignment) bool {
	if a.shape == shapeEquals && oneOf(byteAt(s.text, a.at-1), "?&") {
		return querySecrets.has(a.name)
	}
	if strings.EqualFold(a.name, "key") && byteAt(s.text, a.at-1) == ' ' && secretKeys.has(s.text[skipBack(s.text, a.at-1, letter):a.at-1]) {
		return a.shape != shapeWord // "preshared key: …"
	}
	isSetting := a.name == "key" && (a.shape == shapeColon || a.shape == shapeSpaced) || a.name == "KEY" && a.shape == shapeEquals
	return isSetting && s.roomAt(a.at).leads(s.text, a.at)
}

// joint reads what joins the name between start and end to a value.
func joint(text string, start, end int) (shape, int) {
	before := byteAt(text, start-1)
	at := skipColour(text, end)
	closed := oneOf(byteAt(text, at), `"'`)
	if closed {
		at++
	}
	if byteAt(text, at) == ']' && (closed || before == '[') {
		at++
	}
	if value, ok := pairedValue(text, at); ok {
		return shapeMember, value
	}
	sign := skip(text, at, blank)
	next := byteAt(text, sign+1)
	switch c := byteAt(text, sign); {
	case c == ':' && next == '-' && before == '{':
		return shapeFallback, sign + 2
	case c == ':' && before == '{' && byteAt(text, start-2) == '$', strings.HasPrefix(text[sign:], "://"),
		c == '=' && next == '~' && oneOf(byteAt(text, sign+2), `"\ `): // a pattern in PromQL or a shell
		return noShape, 0
	case c == ':' && next == '=', c == '=' && next == '>':
		return shapeSpaced, valueStart(text, sign+2)
	case c == '=' && next == '=' && (sign > at || !is(byteAt(text, sign+2), alnum)), c == ':' && next == ':':
		return noShape, 0
	case c == '=' && sign == at && !closed:
		return shapeEquals, skipColour(text, skipColour(text, sign+1))
	case c == '=':
		return shapeSpaced, valueStart(text, sign+1)
	case c == ':' && closed:
		if value := skip(text, sign+1, space); oneOf(byteAt(text, value), `"[`) {
			return shapeMember, value
		}
		return shapeMember, skip(text, sign+1, blank)
	case c == ':':
		return shapeColon, valueStart(text, sign+1)
	case c == '>' && sign == at && (before == '<' || closed && byteAt(text, start-2) == '='):
		if strings.HasPrefix(text[until(text, sign+1, stopSign|lineBreak):], "</") {
			return shapeElement, sign + 1
		}
	case c == ',' && closed && (strings.HasPrefix(text[start:], "--") || byteAt(text, start-2) == '(' && is(text[start], upper)):
		// A flag in a list of arguments, or a call such as define('NAME', 'value').
		if value := skip(text, sign+1, space); oneOf(byteAt(text, value), `"'`) && byteAt(text, value+1) != '-' {
			return shapeMember, value
		}
	case is(c, lineBreak) && before == ' ' && strings.HasPrefix(text[start:], "--"):
		// A flag and its value as two items of a YAML list.
		if item := skip(text, sign, space); byteAt(text, start-2) == '-' && strings.HasPrefix(text[item:], "- ") {
			return shapeWord, skip(text, item+1, blank)
		}
	case sign > at && !closed:
		return shapeWord, sign
	}
	return noShape, 0
}

func valueStart(text string, at int) int {
	return skipColour(text, skip(text, skipColour(text, at), blank))
}

// pairedValue finds the value of a name that is itself a value: {"name": "API_KEY", "value": …}, in JSON, YAML or XML.
func pairedValue(text string, at int) (int, bool) {
	if !is(byteAt(text, at), lineBreak) && !oneOf(byteAt(text, at-1), `"'`) {
		return 0, false
	}
	if byteAt(text, at) == ',' {
		at++
	}
	at = skip(text, at, space)
	if oneOf(byteAt(text, at), "+-") {
		at = skip(text, at+1, blank)
	}
	if oneOf(byteAt(text, at), `"'`) {
		at++
	}
	if !hasPrefixFold(text[at:], "value") {
		return 0, false
	}
	if at += len("value"); oneOf(byteAt(text, at), `"'`) {
		at++
	}
	return skip(text, at+1, blank), oneOf(byteAt(text, at), ":=")
}

// assigned marks the value of a secret name.
func (s *scan) assigned(a *assignment) {
	text := s.text
	if a.shape == shapeWord && !s.takesWord(a) {
		return
	}
	if oneOf(text[a.value], "bf") && oneOf(byteAt(text, a.value+1), `"'`) {
		a.value++
	}
	room := s.roomAt(a.value)
	switch c := text[a.value]; {
	case room.escaped && s.decodes && c != '"' && a.shape != shapeMember:
		// The search of the decoded string sees this better.
	case c == '"' && room.quoted && !is(byteAt(text, a.value+1), alnum),
		c == '\'' && (a.shape == shapeEquals || a.shape == shapeColon) && closes(text, a.value):
		// The quote ends the string that the name is in.
	case c == '`' && a.shape == shapeEquals && byteAt(text, skip(text, a.value+1, lower)) == ' ':
		// A shell runs this.
	case oneOf(c, "\"'`"):
		s.nameEnd = max(s.nameEnd, s.quoted(a.kind, a.value))
	case c == '[' && oneOf(byteAt(text, skip(text, a.value+1, space)), `"'`):
		s.list(a.kind, a.value+1)
	case c == '[' && a.shape == shapeColon && is(byteAt(text, a.value+1), digit) && s.byteList(a):
	case is(c, lineBreak) && a.shape == shapeColon:
		s.byteItems(a)
	case oneOf(c, "|>") && (a.shape == shapeColon || a.shape == shapeMember) && s.block(a, room):
	case a.shape == shapeMember && isJSONLiteral(text, a.value):
		s.member(a)
	default:
		s.bare(a, room)
	}
}

// isJSONLiteral recognises an object, a list, a number, true, false and null.
func isJSONLiteral(text string, at int) bool {
	word := text[at:skip(text, at, nameChar|base64Sign)]
	return oneOf(text[at], "{[") || fillers.has(word) || word != "" && strings.Trim(word, "0123456789+-.eE") == ""
}

// takesWord reports whether the word after a name is its value: after a flag, in SQL, or in a directive.
func (s *scan) takesWord(a *assignment) bool {
	text := s.text
	first := text[a.value]
	switch {
	case a.kind < credential || a.kind > password || first == '-':
		return false
	case strings.HasPrefix(a.name, "--"):
		word := text[a.value:until(text[:min(len(text), a.value+maxJudged)], a.value, space)]
		return !remarks.has(word) && !flagRemarks.has(word) && !all(word, upper|underscore)
	case a.kind != password:
		return false
	case (a.name == "requirepass" || a.name == "masterauth") && oneOf(byteAt(text, a.at-1), "\x00\n\"+"):
		return true // a line of redis.conf
	case first == '\'':
		return a.name == "PASSWORD" || strings.HasSuffix(text[:a.at], "with ")
	}
	const longestRest = 80
	end := until(text[:min(len(text), a.value+longestRest)], a.value, lineBreak)
	rest := text[a.value:end]
	if sentence, ok := strings.CutPrefix(rest, "is "); ok {
		// "the password is X", or "a password is set for this session: X"
		rest = sentence[strings.LastIndex(": "+sentence, ": "):]
		a.value = end - len(rest)
	}
	word := strings.TrimRight(rest, ".,;:")
	endsLine := end == len(text) || is(text[end], lineBreak)
	return endsLine && len(word) >= 6 && has(word, lower) && (has(word, digit) || has(word[1:], upper)) && !strings.ContainsAny(word, " \t=([")
}

var flagRemarks = words(`flag option argument and or with instead string when from on`)

// quoted marks the string whose opening quote is at the position, and returns how far it has read.
// A string that is not closed ends with its line, or with the string around it.
func (s *scan) quoted(kind secrecy, open int) int {
	text, quote := s.text, s.text[open]
	if room := s.roomAt(open); room.quoted && quote != '"' {
		if room.escaped && s.decodes {
			return open
		}
		text = text[:room.end]
	}
	end := open + 1
	for ; end < len(text) && text[end] != '\n'; end++ {
		doubled := text[end] == '\'' && byteAt(text, end+1) == '\''
		if text[end] == '\\' && end+1 < len(text) && text[end+1] != '\n' || doubled && quote == '\'' && end > open+1 {
			end++
		} else if text[end] == quote {
			break
		}
	}
	if s.value(kind, open+1, end) || end-open > maxJudged {
		return end
	}
	return open
}

// list marks each string of a bracketed list.
func (s *scan) list(kind secrecy, at int) {
	for at = skip(s.text, at, space); oneOf(byteAt(s.text, at), `"'`); at = skip(s.text, at+2, space) {
		end := s.quoted(kind, at)
		s.nameEnd = max(s.nameEnd, end)
		if at = end; byteAt(s.text, at+1) != ',' {
			return
		}
	}
}

// minBytes is the least length of a key that is written as numbers.
const minBytes = 6

// byteItems marks a key that is written as a YAML list with one number a line, as Zigbee2MQTT saves it.
func (s *scan) byteItems(a *assignment) {
	first := len(s.spans)
	for at := skip(s.text, a.value, space); strings.HasPrefix(s.text[at:], "- "); {
		end := skip(s.text, at+2, digit)
		if end > at+len("- 255") || byteAt(s.text, end) > ' ' {
			break
		}
		s.mark(at+2, end)
		at = skip(s.text, end, space)
	}
	if a.kind < likely || len(s.spans)-first < minBytes {
		s.spans = s.spans[:first]
	}
}

// byteList marks a key that is written as a list of numbers, and reports whether the value is one.
func (s *scan) byteList(a *assignment) bool {
	end := skip(s.text, a.value+1, digit|blank|hashSign)
	if a.kind < likely || byteAt(s.text, end) != ']' || strings.Count(s.text[a.value:end], ",") < minBytes-1 {
		return false
	}
	s.mark(a.value, end+1)
	return true
}

// block marks the lines of a YAML block scalar, and reports whether one starts at the value.
func (s *scan) block(a *assignment, room room) bool {
	text := s.text
	header := skip(text, a.value+1, dash|digit|base64Sign|blank)
	if !is(byteAt(text, header), lineBreak) {
		return header == len(text)
	}
	indentation := func(line int) int {
		if oneOf(byteAt(text, line), "+-") && byteAt(text, line+1) == ' ' {
			return skip(text, line+1, blank) - line
		}
		return skip(text, line, blank) - line
	}
	outer := indentation(room.start)
	for line := lineEnd(text, header) + 1; line < len(text); line = lineEnd(text, line) + 1 {
		start := line + indentation(line)
		if is(byteAt(text, start), lineBreak) {
			continue
		}
		if start-line <= outer {
			break
		}
		s.nameEnd = until(text, start, lineBreak)
		if a.kind >= credential || looksRandom(text[start:s.nameEnd]) {
			s.mark(start, s.nameEnd)
		}
	}
	return true
}

// member marks what follows a JSON key and is no string: only a number can be a secret there.
func (s *scan) member(a *assignment) {
	end := skip(s.text, a.value, digit)
	if secretNumber(a.kind, s.text[a.value:end]) && !is(byteAt(s.text, end), nameChar) {
		s.spans = append(s.spans, span{start: a.value, end: end, quote: `"`})
	}
}

// secretNumber tells a PIN or a numeric key from a count, an id or a switch.
func secretNumber(kind secrecy, number string) bool {
	return all(number, digit) && (kind == password && len(number) >= 4 || kind == credential && len(number) >= 16)
}
