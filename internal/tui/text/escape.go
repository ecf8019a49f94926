// Package text makes strings safe for a terminal and lays them out in cells.
//
// A Line can only be built by functions that escape, and all output is made of Lines or goes
// through Escape or EscapeJSON, so no caller has to remember which fields are untrusted.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxMarks is how many combining marks a letter may carry. Taller piles draw over other rows.
const maxMarks = 3

// Escape returns raw with each control, invisible or invalid character as a visible escape.
func Escape(raw string) string { return Plain.Of(raw).String() }

// EscapeJSON returns encoded JSON of the same meaning that holds no character Escape would change.
// The input must be compact, so that such characters occur only inside strings.
func EscapeJSON(encoded string) string {
	var out strings.Builder
	scan(encoded, func(safe string) { out.WriteString(safe) }, func(unsafe string) {
		r, _ := utf8.DecodeRuneInString(unsafe)
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	})
	return out.String()
}

// scan splits raw into runs that may be shown as they are, and single characters that may not.
func scan(raw string, safe, unsafe func(string)) {
	start, marks := 0, maxMarks
	for i := 0; i < len(raw); {
		if ' ' <= raw[i] && raw[i] <= '~' {
			i, marks = i+1, 0
			continue
		}
		r, size := utf8.DecodeRuneInString(raw[i:])
		if marks++; !unicode.IsMark(r) {
			marks = 0
		}
		if size == 1 || marks > maxMarks || hidden(r) {
			safe(raw[start:i])
			unsafe(raw[i : i+size])
			start, marks = i+size, maxMarks
		}
		i += size
	}
	safe(raw[start:])
}

// hidden reports whether a character draws nothing, or joins its neighbour in a way
// that terminals measure differently.
func hidden(r rune) bool {
	const blankBraille, firstSkinTone, lastSkinTone = 0x2800, 0x1f3fb, 0x1f3ff
	return !unicode.IsPrint(r) || r == blankBraille || firstSkinTone <= r && r <= lastSkinTone ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector, unicode.Regional_Indicator)
}

func visible(character string) string {
	quoted := strconv.QuoteToASCII(character)
	return quoted[1 : len(quoted)-1]
}
