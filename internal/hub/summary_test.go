package hub

import (
	"strings"
	"testing"

	"hubd/internal/hub/rawjson"
)

func TestSummaryIsOneShortLineOfTheArguments(t *testing.T) {
	long := strings.Repeat("é", 5000)
	cut := long[:48] + "…"
	for arguments, want := range map[string]string{
		`{"reason":"it hangs"}`:                                    `put`,
		`{"id":7,"reason":"why","name":"a/b","note":""}`:           `put id=7 name=a/b note=""`,
		`{"text":"a dry_run=true","a\nb":"\u001b[2J"}`:             `put text="a dry_run=true" "a\nb"="\x1b[2J"`,
		"{\"tags\":[\n  1,\n  2\n]}":                               `put tags=[ 1, 2 ]`,
		`{"body":"` + long + `","id":7}`:                           `put body=` + cut + ` id=7`,
		strings.ReplaceAll(`{"a":"L","b":"L","c":"L"}`, "L", long): `put a=` + cut + ` b=` + cut + ` …`,
	} {
		parsed, err := rawjson.Parse([]byte(arguments))
		if got := summarise("put", parsed); err != nil || got != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
