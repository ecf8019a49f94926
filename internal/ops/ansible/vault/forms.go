package vault

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
)

// forms returns a value and what quote, to_json, to_yaml, urlencode and Compose's escaping make of it.
func forms(value string) []string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(value)
	encoded := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	all := []string{
		value, escaped, asciiOnly(escaped), encoded, strings.ReplaceAll(encoded, "%2F", "/"),
		strings.ReplaceAll(value, "'", `'"'"'`), strings.ReplaceAll(value, "'", "''"), strings.ReplaceAll(value, "$", "$$"),
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func asciiOnly(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x80 {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
