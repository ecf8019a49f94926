package mask

import "strings"

// bare marks a value that has no quotes to say where it ends.
func (s *scan) bare(a *assignment, room room) {
	text := s.text[:room.end]
	if a.value >= len(text) || is(text[a.value], space) || opensStructure(text, a.value) {
		return
	}
	if text[a.value-1] == ':' && text[a.value] == '[' && markerLength(text[a.value:]) == 0 {
		a.value++ // as Go prints a header
	}
	end := s.bareEnd(a, room)
	value := text[a.value:end]
	if a.isPlace(text, value) {
		return
	}
	if !a.isOrdinary(value, text[end:], room.leads(text, a.at)) && s.value(a.kind, a.value, end) || len(value) > maxJudged {
		s.nameEnd = max(s.nameEnd, end)
	}
}

var mountModes = words(`ro rw z ro,z rw,z`)

// isPlace recognises a shell's working folder, and the rest of a mount such as ./htpasswd:/auth:ro.
func (a *assignment) isPlace(text, value string) bool {
	if len(value) > maxJudged {
		return false
	}
	absolute := strings.HasPrefix(value, "/")
	if text[a.value-1] == ':' {
		return mountModes.has(value) || absolute && !has(value, upper)
	}
	return absolute && (a.name == "PWD" || a.name == "OLDPWD") && byteAt(text, a.at-1) != ';'
}

// opensStructure recognises a nested map or list, a comment, and a YAML alias or anchor.
func opensStructure(text string, at int) bool {
	next := byteAt(text, at+1)
	switch text[at] {
	case '{', '[', '(':
		return next == 0 || is(next, space) || oneOf(next, `"'{}[]`)
	case '#':
		return next == ' '
	case '*', '&':
		end := skip(text, at+1, lower|underscore|dash)
		return text[at-1] == ' ' && end > at+1 && (end == len(text) || is(text[end], space))
	}
	return false
}

func (s *scan) bareEnd(a *assignment, room room) int {
	text := s.text[:room.end]
	switch {
	case a.shape == shapeElement:
		return until(text, a.value, stopSign)
	case a.shape == shapeFallback:
		return closerFrom(text, a.value, '}')
	case a.kind == cookie:
		end := wordEnd(text, a.value, a.opener(text), false)
		for strings.HasPrefix(text[end:], ";") {
			end = wordEnd(text, skip(text, end+1, blank), a.opener(text), false)
		}
		return end
	}
	inQuery := oneOf(byteAt(text, a.at-1), "?&")
	end := wordEnd(text, a.value, a.opener(text), inQuery)
	first := text[a.value:end]
	if a.kind == authorization && schemes.has(first) {
		return wordEnd(text, skip(text, end, blank), a.opener(text), inQuery)
	}
	if a.kind < credential || !room.leads(text, a.at) || a.shape == shapeWord || !is(byteAt(text, end), blank) {
		return end
	}
	// A file's line runs on, but NAME=value may also start a command or a line of a log.
	if a.shape == shapeEquals && (a.kind != password || looksRandom(first) || has(a.name, lower) && !all(first, letter) || startsCommand(text[end:])) {
		return end
	}
	return phraseEnd(text, end)
}

var programs = words(`psql pg_dump pg_dumpall pg_restore mysql mysqldump mariadb redis-cli restic borg docker sudo sh bash
	make npm node python python3 ansible ansible-playbook`)

// startsCommand recognises what runs after NAME=value, which the operator who approves it must see.
func startsCommand(rest string) bool {
	rest = strings.TrimSpace(rest[:min(len(rest), maxJudged)])
	rest, _, _ = strings.Cut(rest, " #")
	return programs.has(rest[:until(rest, 0, blank)]) || strings.Contains(rest, " -") || strings.ContainsAny(rest, "/|>")
}

// opener is the single quote or backquote that encloses name and value together, if one does.
func (a *assignment) opener(text string) byte {
	if before := byteAt(text, a.at-1); oneOf(before, "'`") && byteAt(text, a.at+len(a.name)) != before {
		return before
	}
	return 0
}

func closerFrom(text string, at int, closer byte) int {
	for at < len(text) && text[at] != closer && !is(text[at], space) {
		at++
	}
	return at
}

// wordEnd returns where the word that starts at the position ends. Punctuation is part of
// a password, unless it closes something or the next name follows it.
func wordEnd(text string, start int, quote byte, inQuery bool) int {
	open := 0
	end := start
	for ; end < len(text); end++ {
		switch c := text[end]; {
		case is(c, alnum):
		case c <= ' ' || c == quote || c == '&' && inQuery:
			return end
		case c == '[' && markerLength(text[end:]) > 0:
			end += markerLength(text[end:]) - 1
		case oneOf(c, "([{"):
			open++
		case oneOf(c, ")]}") && open > 0:
			open--
		case oneOf(c, ")]}\"'`") && open == 0 && closes(text, end), oneOf(c, ",;&") && separates(text, end), c == '<' && byteAt(text, end+1) == '/':
			return end
		}
	}
	return end
}

// closes reports whether only punctuation stands between the position and the next space.
func closes(text string, at int) bool {
	for limit := at + 8; at < limit && oneOf(byteAt(text, at), ")]}\"'`,;:.>"); {
		at++
	}
	return byteAt(text, at) <= ' '
}

// separates reports whether a space or another name follows the sign at the position.
func separates(text string, at int) bool {
	const longestName = 32
	if next := byteAt(text, at+1); next <= ' ' {
		return text[at] != '&'
	}
	end := skip(text[:min(len(text), at+longestName)], at+1, letter|underscore|dash|dot|blank)
	return end > at+2 && byteAt(text, end) == '=' && byteAt(text, end+1) > ' ' && byteAt(text, end+1) != '='
}

// phraseEnd extends a value over further words, up to a comment or the next name.
func phraseEnd(text string, end int) int {
	for {
		start := skip(text, end, blank)
		next := until(text, start, space)
		word := text[start:next]
		if word == "" || oneOf(word[0], "#;|\\\x1b") || word == "//" || word == "&&" || strings.Contains(word, "=") {
			return end
		}
		end = next
	}
}

// isOrdinary recognises prose, source code and counts after a secret name.
func (a *assignment) isOrdinary(value, after string, leads bool) bool {
	if a.shape == shapeElement || a.shape == shapeFallback {
		return false
	}
	if len(value) > maxJudged {
		return a.shape == shapeColon && isRemark(value)
	}
	first := value[:until(value, 0, blank)]
	inEnvFile := !has(a.name, lower) && a.shape == shapeEquals && a.name != "PASS"
	switch {
	case all(value, digit|dot) && len(value) < 4 && !inEnvFile:
		return true
	case isExpression(a.name, first), a.shape == shapeSpaced && isStatement(a.name, value, after):
		return true
	case a.shape == shapeEquals || a.shape == shapeWord:
		return false
	case a.name == "PASS" || a.name == "NOPASSWD":
		return a.shape == shapeColon // a test's verdict, and sudo's tag
	case a.kind == authorization && len(first) < len(value):
		return schemes.has(first) && isPlainWord(value[skip(value, len(first), blank):]) && !leads
	case isRemark(value), remarks.has(strings.TrimRight(value, ".,:;!")) && (!leads || !strings.EqualFold(value, "secret")):
		return true
	case strings.EqualFold(value, a.name) && byteAt(after, 0) == ',':
		return true // a field that takes the variable of its name
	case leads:
		return oneOf(byteAt(after, 0), ",;") && all(value, letter|underscore) && !looksRandom(value)
	}
	// In the middle of a line, "token: …" is more often a message than a setting.
	more := byteAt(after, skip(after, 0, blank)) > ' ' && !oneOf(byteAt(after, 0), ",}")
	return isPlainWord(value) && (more || a.kind != password && all(a.name, letter) && !has(a.name[1:], upper)) ||
		a.shape == shapeColon && all(value, digit|dot|labelSign) && !all(value, digit)
}

var keywords = words(`await new function async lambda func not if require yield`)

// isStatement tells "name = value" in a program from the same in a settings file.
func isStatement(name, value, after string) bool {
	first := strings.TrimLeft(value[:until(value, 0, blank)], "&*")
	path := first[:skip(first, 0, identifier|dot)]
	owner, _, isMember := strings.Cut(name, ".")
	switch {
	case keywords.has(first), isMember && (owner == "self" || owner == "this"):
		return true
	case path == "" || is(path[0], digit):
		return false
	case len(path) < len(first):
		return oneOf(first[len(path)], "([{") && (oneOf(value[len(value)-1], ")]{(,") || byteAt(after, 0) == ',')
	}
	camelCase := is(name[0], lower) && has(name, upper)
	return camelCase && !has(path, digit) && classify(path) >= likely
}

func isPlainWord(word string) bool {
	word = strings.TrimRight(word, ".,:;!?")
	return len(word) <= 16 && (all(word, upper) || all(word[min(1, len(word)):], lower|dash) && is(byteAt(word, 0), letter))
}
