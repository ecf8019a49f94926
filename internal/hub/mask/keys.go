package mask

import (
	"bytes"
	"encoding/base64"
	"strings"
)

const (
	privateKey = "PRIVATE KEY"
	dashes     = "----"
	// encodedKeyStart is how base64 writes the start of a PEM file.
	encodedKeyStart = "LS0tLS1CRUdJTi"
	// maxKeyGap is how many lines, such as a key's headers, may interrupt its body.
	maxKeyGap = 4
)

// keyBoundary marks the body after a private key's first line, or before its last.
// Each is enough alone, as the other may have been cut off.
func (s *scan) keyBoundary(start, end int) {
	const longestLead = len("-----BEGIN SSH2 ENCRYPTED ")
	text := s.text
	if strings.HasPrefix(text[end:], " BLOCK") {
		end += len(" BLOCK")
	}
	if end = skip(text, end, blank); end < len(text) && text[end] != '-' {
		return
	}
	from := max(0, start-longestLead)
	lead := text[from:start]
	last, first := strings.LastIndex(lead, "END "), strings.LastIndex(lead, "BEGIN ")
	boundary := from + max(last, first, 0)
	opening := skipBack(text, boundary, dash)
	inDiff := boundary-opening > len("-----") || byteAt(text, opening-1) == '+'
	if last > first {
		s.keyBefore(opening, inDiff)
	} else {
		s.keyAfter(skip(text, end, dash), inDiff)
	}
}

func (s *scan) keyAfter(start int, inDiff bool) {
	if start < s.keyEnd {
		return
	}
	text := s.text
	if next := strings.Index(text[start:], dashes); next >= 0 {
		text = text[:start+next]
	}
	found, gap := false, 0
	for ; start < len(text) && gap <= maxKeyGap; start = lineEnd(text, start) + 1 {
		end := lineEnd(text, start)
		switch {
		case s.keyLine(start, end, inDiff):
			found, gap = true, 0
			if end == len(text) {
				s.keyRemnant(start, end)
			}
		case found && gap == 0 && lineEnd(text, min(end+1, len(text))) == len(text),
			end == len(s.text) && gap == 1 && all(text[start:], base64Std):
			s.keyRemnant(start, end)
			gap++
		default:
			gap++
		}
	}
	s.keyEnd = min(start, len(text))
	s.loneKeyBoundary = s.loneKeyBoundary || !found
}

func (s *scan) keyBefore(end int, inDiff bool) {
	if end <= s.keyEnd && end > 0 {
		return
	}
	text, floor := s.text, s.keyEnd
	s.keyEnd = end
	if previous := strings.LastIndex(text[floor:end], dashes); previous >= 0 {
		floor += previous + len(dashes)
	}
	found, gap := false, 0
	for line := 0; end > floor && gap <= maxKeyGap; line++ {
		start := floor + strings.LastIndexByte(text[floor:end], '\n') + 1
		switch {
		case s.keyLine(start, end, inDiff):
			if found, gap = true, 0; line == 0 {
				s.keyRemnant(start, end)
			} else if line == 2 {
				s.keyRemnant(end+1, lineEnd(text, end+1))
			}
		case (found && gap == 0 || line == 1) && start == 0 && all(strings.TrimSpace(text[:end]), base64Std):
			s.keyRemnant(start, end)
		default:
			gap++
		}
		end = start - 1
	}
	s.loneKeyBoundary = s.loneKeyBoundary || !found
}

// keyLine marks the base64 on one line of a key, and leaves a log's prefix, quotes and a diff's sign.
func (s *scan) keyLine(start, end int, inDiff bool) (found bool) {
	const minAlone = 8
	text := s.text[:end]
	if inDiff && oneOf(byteAt(text, start), "+-") {
		start++
	}
	start = skip(text, start, space)
	if stop := skip(text, start, base64Std|base64URL); stop-start >= minAlone && skip(text, stop, space) == end {
		s.mark(start, stop)
		return true
	}
	for start < end {
		from, to := nextBase64(text, start)
		if isKeyText(text[from:to]) {
			if inDiff && text[from] == '+' {
				from++
			}
			s.mark(from, to)
			found = true
		}
		start = to
	}
	return found
}

// keyRemnant marks the last base64 on a line, however short: the end of a key, or what a cut has left.
func (s *scan) keyRemnant(start, end int) {
	var last span
	for start < end {
		from, to := nextBase64(s.text[:end], start)
		if from < to {
			last.start, last.end = from, to
		}
		start = to
	}
	before := byteAt(s.text, last.start-1)
	lead := s.text[:max(0, last.start-1)]
	word := skipBack(lead, len(lead), lower)
	inSentence := before == ' ' && word < len(lead) && byteAt(lead, word-1) <= ' '
	if (before <= ' ' || oneOf(before, `"'-`)) && !inSentence && byteAt(s.text, last.end) != ':' && s.text[last.start:last.end] != "+" {
		s.mark(last.start, last.end)
	}
}

// nextBase64 returns the next run of base64, which never starts inside an escape or a marker.
func nextBase64(text string, at int) (start, end int) {
	for at < len(text) && !is(text[at], base64Std) && !strings.HasPrefix(text[at:], `\/`) {
		length := markerLength(text[at:])
		if text[at] == '\\' && byteAt(text, at+1) != '\\' {
			_, length = escapeAt(text, at)
		}
		at += max(1, length)
	}
	for end = skip(text, at, base64Std); strings.HasPrefix(text[end:], `\/`); {
		end = skip(text, end+2, base64Std)
	}
	return at, end
}

func isKeyText(run string) bool {
	const minRun, minFullLine = 16, 40
	return len(run) >= minRun && has(run, upper) && has(run, lower) && (len(run) >= minFullLine || looksRandom(run))
}

// encodedKey marks a whole key file in base64, as Kubernetes keeps one.
func (s *scan) encodedKey(start int) {
	const enoughForHeader = 56
	if start < s.encodedEnd || start+enoughForHeader > len(s.text) {
		return
	}
	header, _ := base64.StdEncoding.DecodeString(s.text[start : start+enoughForHeader]) // what it could read is enough
	if bytes.Contains(header, []byte(privateKey)) {
		_, s.encodedEnd = nextBase64(s.text, start)
		s.mark(start, s.encodedEnd)
	}
}
