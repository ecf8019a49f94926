package mask

import "strings"

// class is a set of bytes, one bit each, so that a test is one look-up.
type class uint16

const (
	lower class = 1 << iota
	upper
	digit
	underscore
	dash
	dot
	base64Sign // + / =
	blank      // space and tab
	lineBreak
	labelSign
	stopSign // ends a URL or a bare word
	hexLetter
	hashSign // parts a password hash

	letter     = lower | upper
	alnum      = letter | digit
	identifier = alnum | underscore
	base64URL  = identifier | dash
	base64Std  = alnum | base64Sign
	nameChar   = base64URL | dot
	labelChar  = nameChar | labelSign
	hashChar   = base64Std | dot | hashSign
	space      = blank | lineBreak
	hex        = digit | hexLetter
)

var classes = func() (table [256]class) {
	for set, members := range map[class]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		underscore: "_", dash: "-", dot: ".", base64Sign: "+/=", blank: " \t", lineBreak: "\r\n",
		labelSign: " :/@", stopSign: "\x00\x1b\"`<>", hexLetter: "abcdefABCDEF", hashSign: "$,",
	} {
		for _, c := range []byte(members) {
			table[c] |= set
		}
	}
	return table
}()

func is(c byte, set class) bool { return classes[c]&set != 0 }

// byteAt is text[i], or 0 outside the text.
func byteAt(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// skip returns the first position from i on whose byte is not in the set.
func skip(text string, i int, set class) int {
	for i < len(text) && is(text[i], set) {
		i++
	}
	return i
}

// skipBack returns where the run of the set's bytes that ends at i begins.
func skipBack(text string, i int, set class) int {
	for i > 0 && is(text[i-1], set) {
		i--
	}
	return i
}

// until returns the first position from i on whose byte is in the set.
func until(text string, i int, set class) int {
	for i < len(text) && !is(text[i], set) {
		i++
	}
	return i
}

func all(text string, set class) bool { return skip(text, 0, set) == len(text) }

func has(text string, set class) bool { return until(text, 0, set) < len(text) }

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// lineEnd returns the position of the next line feed from i on, or the text's end.
func lineEnd(text string, i int) int {
	if found := strings.IndexByte(text[i:], '\n'); found >= 0 {
		return i + found
	}
	return len(text)
}

// skipColour steps over terminal colour codes, which loggers put around names and values.
func skipColour(text string, i int) int {
	for byteAt(text, i) == '\x1b' && byteAt(text, i+1) == '[' {
		end := i + 2
		for is(byteAt(text, end), digit) || byteAt(text, end) == ';' {
			end++
		}
		if byteAt(text, end) != 'm' {
			break
		}
		i = end + 1
	}
	return i
}

// wordSet holds short lower-case words.
type wordSet map[string]bool

func words(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// has looks a word up in any case.
func (s wordSet) has(word string) bool {
	var folded [24]byte
	if len(word) > len(folded) {
		return false
	}
	for i := range len(word) {
		if folded[i] = word[i]; is(word[i], upper) {
			folded[i] += 'a' - 'A'
		}
	}
	return s[string(folded[:len(word)])]
}
