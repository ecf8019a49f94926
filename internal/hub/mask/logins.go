package mask

import "strings"

// maxLogin bounds a user's name and password together.
const maxLogin = 512

// urlPassword marks the password of the URL whose authority starts at the position,
// or its user if that is a token.
func (s *scan) urlPassword(start int) {
	text := s.text[:min(len(s.text), start+maxLogin)]
	at, colon, slash := -1, -1, -1
scanning:
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case is(c, alnum):
		case c == '[' && markerLength(text[i:]) > 0:
			i += markerLength(text[i:]) - 1
		case c <= ' ' || c == '"' || c == '\\' && oneOf(byteAt(text, i+1), `"nrt\u`) || strings.HasPrefix(text[i:], "://"),
			at >= 0 && (oneOf(c, ",;'<>?") || oneOf(c, "/#") && strings.ContainsAny(text[at:i], ".:")):
			break scanning
		case c == '@':
			at = i
		case c == ':' && colon < 0 && at < 0:
			colon = i
		case oneOf(c, "/?#,") && slash < 0 && at < 0:
			// People leave these unescaped in passwords, but after a port they start the path.
			if slash = i; colon < 0 || text[start] == '[' || isPort(text[colon+1:i]) {
				break scanning
			}
		}
	}
	switch {
	case at < 0:
	case colon >= 0 && colon+1 < at:
		s.value(password, colon+1, at)
	case at-start >= 20:
		s.value(likely, start, at)
	}
}

func isPort(text string) bool {
	return len(text) <= 5 && text != "" && all(text, digit) || oneOf(byteAt(text, 0), "${<")
}

// dsnPassword marks the password in "user:password@tcp(host)", given the position of the @.
func (s *scan) dsnPassword(at int) {
	start := at
	for start > max(0, at-maxLogin) && !is(s.text[start-1], space|stopSign) && s.text[start-1] != '(' {
		start--
	}
	login := s.text[start:at]
	if colon := strings.IndexByte(login, ':'); colon >= 0 && !strings.Contains(login, "://") {
		s.value(password, start+colon+1, at)
	}
}

// pgpassLine marks the password in "host:port:database:user:password", given the bounds of ":port:".
func (s *scan) pgpassLine(port, at int) {
	text := s.text[:min(len(s.text), at+maxLogin)]
	host := skipBack(text, port, nameChar)
	if byteAt(text, port-1) == '*' {
		host--
	}
	if before := byteAt(text, host-1); host == port || before > ' ' && !oneOf(before, `"'+`) {
		return
	}
	for range 2 {
		end := skip(text, at, nameChar)
		if byteAt(text, at) == '*' {
			end++
		}
		if end == at || byteAt(text, end) != ':' {
			return
		}
		at = end + 1
	}
	end := wordEnd(text[:stringPartEnd(text, at)], at, 0, false)
	if word := text[at:end]; strings.Count(word, ":") == strings.Count(word, `\:`) && (byteAt(text, end) != '\\' || !s.decodes) {
		s.value(password, at, end)
	}
}

// passwordFlag is how a program takes a password on its command line.
type passwordFlag struct {
	program, window, flag string
	// afterUser is for "user:password".
	afterUser bool
}

var passwordFlags = []passwordFlag{
	{program: "curl ", window: "cur", flag: " -u ", afterUser: true}, {program: "curl ", window: "cur", flag: " --user ", afterUser: true},
	{program: "mysql", window: "ysq", flag: " -p"}, {program: "mariadb", window: "adb", flag: " -p"},
	{program: "sshpass ", window: "shp", flag: " -p "}, {program: "sshpass ", window: "shp", flag: " -p"},
	{program: "docker login ", window: "r l", flag: " -p "}, {program: "redis-cli ", window: "s-c", flag: " -a "},
	// In a list, as Compose writes a health check.
	{program: "mysql", window: "ysq", flag: `"-p`}, {program: "mariadb", window: "adb", flag: `"-p`},
	{program: `redis-cli"`, window: "s-c", flag: `"-a", `}, {program: `redis-cli"`, window: "s-c", flag: `"-a",`},
	{program: "mosquitto_", window: "squ", flag: " -P "}, //nolint:misspell // the broker's name
}

// command marks the password among the arguments of the program that starts at the position.
func (s *scan) command(f *passwordFlag, start int) {
	text := s.text[:min(len(s.text), start+maxLogin)]
	text = text[:lineEnd(text, start)]
	found := strings.Index(text[start:], f.flag)
	if found < 0 || strings.ContainsAny(text[start:start+found], "|;") || strings.Contains(text[start:start+found], "&&") {
		return
	}
	start += found + len(f.flag)
	var quote byte
	if oneOf(byteAt(text, start), `"'`) {
		if quote, start = text[start], start+1; oneOf(byteAt(text, start), ",]}") {
			return // the quote ends the string that the command is in
		}
	}
	if f.afterUser {
		if start = skip(text, start, nameChar|base64Sign) + 1; byteAt(text, start-1) != ':' {
			return
		}
	}
	if end := wordEnd(text[:stringPartEnd(text, start)], start, quote, false); (byteAt(text, end) != '\\' || !s.decodes) && !isPortMapping(text[start:end]) {
		s.value(password, start, end)
	}
}

func isPortMapping(text string) bool {
	outer, inner, found := strings.Cut(text, ":")
	return found && all(outer, digit) && all(inner, digit)
}
