package mask

import "strings"

const (
	// maxJudged is the length past which a value is no placeholder, expression or sentence.
	maxJudged = 256
	minRandom = 12
	// minCredential is the least length of a token or key; shorter ones are a lexer's or a model's.
	minCredential = 4
)

var (
	// fillers stand where a secret would.
	fillers = words(`null nil none true false yes no on off undefined unset empty redacted hidden masked filtered omitted
		censored required optional string str bytes bool boolean int integer number any enabled disabled include omit
		same-origin n/a na tbd todo missing invalid expired unknown value_specified_in_no_log_parameter 0 1 secretstr`)
	folders = words(`run etc var home root opt srv usr tmp mnt data config secrets app certs ssl dev proc work workspace users`)
	schemes = words(`bearer basic token digest negotiate ntlm apikey api-key key bot oauth splunk ssws dpop`)
	// cookieAttributes follow a cookie in Set-Cookie.
	cookieAttributes = words(`path domain expires max-age samesite priority version`)
)

// value marks the text between start and end, if a name of that kind makes it a secret.
func (s *scan) value(kind secrecy, start, end int) bool {
	if kind < doubtful {
		return false
	}
	text := s.text[:end]
	switch kind {
	case authorization:
		if word := until(text, start, blank); schemes.has(text[start:word]) {
			start = skip(text, word, blank)
		}
		kind = credential
	case cookie:
		if strings.Contains(text[start:], "=") {
			s.cookies(start, end)
			return true
		}
		kind = likely
	}
	if !secretValue(kind, text[start:]) {
		return false
	}
	s.mark(start, end)
	return true
}

func (s *scan) cookies(start, end int) {
	for pair := range strings.SplitSeq(s.text[start:end], ";") {
		name, value, _ := strings.Cut(pair, "=")
		if !cookieAttributes.has(strings.TrimSpace(name)) && secretValue(credential, value) {
			s.mark(start+len(name)+1, start+len(pair))
		}
		start += len(pair) + 1
	}
}

func secretValue(kind secrecy, value string) bool {
	switch {
	case len(value) <= maxJudged && isPlaceholder(value):
		return false
	case kind <= likely:
		return looksRandom(value) && !isURL(value) && (kind == likely || !isUUID(value))
	case kind == password:
		return true
	case all(value, digit|dot):
		return len(value) >= 8
	}
	return len(value) >= minCredential && (!isURL(value) || len(value) > maxJudged)
}

// isPlaceholder recognises what points to a secret or stands in for one.
func isPlaceholder(value string) bool {
	value = strings.TrimSpace(value)
	if value == "" || isReference(value) || isPath(value) {
		return true
	}
	if length := markerLength(value); length > 0 {
		return !is(byteAt(value, length), alnum)
	}
	inner := strings.Trim(value, "[]()<>{}*_")
	return fillers.has(inner) || strings.Trim(inner, "*xX.•…#-~?") == ""
}

func isReference(value string) bool {
	first, last := value[0], value[len(value)-1]
	switch {
	case strings.HasPrefix(value, "{{"), strings.HasPrefix(value, "={{"), strings.HasPrefix(value, "{%"):
		return true
	case first == '$':
		name := strings.TrimLeft(value, "$")
		if owner, _, dotted := strings.Cut(name, "."); dotted && owners.has(owner) {
			return true
		}
		return oneOf(byteAt(name, 0), "{(") || all(name, digit) && len(name) <= 2 || strings.HasPrefix(name, "__") ||
			!is(byteAt(name, 0), digit) && (all(name, upper|digit|underscore) || all(name, lower|underscore) || all(name, letter) && !looksRandom(name))
	case first == '<' && last == '>', first == '{' && last == '}', first == '%' && last == '%':
		return all(value[1:max(1, len(value)-1)], letter|underscore|dash|dot|blank)
	case first == '%':
		return oneOf(byteAt(value, 1), "svq") && !is(byteAt(value, 2), alnum) || byteAt(value, 1) == '(' && last == 's'
	case first == '!':
		tag := value[1:until(value, 0, space)]
		return tag == "secret" || tag == "vault" || tag == "env_var" || tag == "include" || tag == "Ref"
	}
	return strings.HasPrefix(value, "ENC[") || strings.HasPrefix(value, "op://") || strings.HasPrefix(value, "arn:")
}

func isPath(value string) bool {
	if value[0] == '/' {
		top, _, nested := strings.Cut(value[1:], "/")
		return top == "" && len(value) == 1 || folders.has(top) || nested && all(top, lower) && !has(value, upper) && !looksRandom(value)
	}
	return strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") ||
		strings.HasPrefix(value, "secrets/")
}

func isURL(value string) bool {
	return strings.HasPrefix(value, "https://") || strings.HasPrefix(value, "http://")
}

func isUUID(value string) bool { return len(value) == 36 && value[8] == '-' && all(value, hex|dash) }

// looksRandom reports whether a word turns between digits, small and capital letters more
// often than names do. Random hex and base64 turn at nearly half of their bytes.
func looksRandom(word string) bool {
	word = word[:min(len(word), maxJudged)]
	if len(word) < minRandom || has(word, space) {
		return false
	}
	turns := 0
	for i := 1; i < len(word); i++ {
		before, now := classes[word[i-1]]&alnum, classes[word[i]]&alnum
		if before != 0 && now != 0 && before != now && (before != upper || now != lower) {
			turns++
		}
	}
	return turns*9 >= len(word)*2
}

// isExpression recognises source code on the right of a name: a call, an index, a member, or a variable named alike.
func isExpression(name, value string) bool {
	if len(value) > maxJudged {
		return false
	}
	value = strings.TrimLeft(value, "&*!")
	end := skip(value, 0, identifier|dot)
	path := value[:end]
	switch {
	case path == "" || is(path[0], digit|dot) || looksRandom(path):
		return false
	case end < len(value):
		next := byteAt(value, end+1)
		return oneOf(value[end], "([<") && (next == 0 || oneOf(next, `"')]`) || !has(value, digit) && is(next, letter|underscore))
	case has(path, digit) || !has(name, lower) && !strings.Contains(path, "."):
		return false
	}
	if owner, _, dotted := strings.Cut(path, "."); dotted {
		return owners.has(owner) || classify(path) >= likely
	}
	return path == name && !strings.EqualFold(name, "password") ||
		strings.Contains(path, "_") && classify(path) >= credential && strings.HasSuffix(path, name[strings.LastIndexAny(name, "_.")+1:])
}

var owners = words(`self this cls req request res resp response args opts options config cfg conf settings env process os
	var local data params ctx user form body input props item result secrets json vars c r s t`)

// remarks start a sentence about a secret, as in "password: must be longer".
var remarks = words(`a an the is was not no must should cannot can could has have does will may if for to of in your this that
	it please enter use see set error failed failure unable permission context connection unexpected incorrect wrong bad too
	eof ok denied accepted rejected valid revoked changed updated reset found open read get post dial timeout signature
	malformed unauthorized forbidden success successful skipped passed done present absent provided configured created deleted
	refreshed renewed rotated loaded token secret files compat`)

// isRemark recognises a message or a description after "name:".
func isRemark(value string) bool {
	if len(value) > maxJudged {
		value = value[:maxJudged]
	}
	first, rest, sentence := strings.Cut(value, " ")
	first = strings.TrimRight(first, ".,:;!")
	if !sentence {
		return false
	}
	if fillers.has(first) || all(first, digit) && len(first) < 6 {
		return true
	}
	if !all(first, letter) || looksRandom(first) {
		return false
	}
	return remarks.has(first) || strings.EqualFold(first, "password") || is(byteAt(first, 0), upper) && (strings.HasSuffix(value, ".") || classify(rest) >= likely)
}
