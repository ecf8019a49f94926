package hub

import (
	"strconv"
	"strings"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
)

// summarise says on one short line what a call does, for a tool that has no words of its own.
// The arguments must be masked already, since a secret that is cut short may not be recognised.
func summarise(tool string, arguments rawjson.Object) string {
	const maxName, maxValue, maxShown = 32, 48, 120
	var shown string
	for _, member := range arguments.Without("reason") {
		value := strings.Join(strings.Fields(ellipsis(string(member.Value), maxValue)), " ")
		if text, ok := rawjson.String(member.Value); ok {
			value = quoteUnlessWord(ellipsis(text, maxValue))
		}
		pair := " " + quoteUnlessWord(ellipsis(member.Name, maxName)) + "=" + value
		if len(shown)+len(pair) > maxShown {
			return tool + shown + " …"
		}
		shown += pair
	}
	return tool + shown
}

func ellipsis(text string, limit int) string {
	if len(text) > limit {
		return results.Start(text, limit) + "…"
	}
	return text
}

// quoteUnlessWord keeps an agent's text from passing for further arguments, or for the hub's words.
func quoteUnlessWord(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) > len(text)+len(`""`) || strings.ContainsAny(text, " =") {
		return quoted
	}
	return text
}
