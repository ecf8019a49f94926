package api_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"hubd/internal/hub/api"
)

var now = time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)

func TestFilter(t *testing.T) {
	event := &api.Event{
		Time: now.Add(-time.Hour), Type: api.TypeCall, Client: "agents", Route: "vpn", Tool: "ops_container_logs", Outcome: "error",
		Micros: 1_500_000, Arguments: []byte(`{"url":"http://nas/a"}`), Result: "The Disk is full",
	}
	for text, want := range map[string]bool{
		"": true, "client:agents": true, "client:agent": false, "client:x,agents route:vpn": true, "tool:ops_*": true, "tool:*logs?": false,
		"!outcome:ok": true, "-outcome:error": false, "since:2h": true, "since:30m": false, "since:1d": true, "since:2027-01-31": true,
		"since:2027-01-31T11:30": false, "slower:1s": true, "slower:2s": false, "disk": true, `"disk is"`: true, `"is disk"`: false,
		"!disk": false, "http://nas": true, `"client:agents"`: false, "client:agents nothing": false,
	} {
		filter, err := api.ParseFilter(text, now)
		if err != nil || filter.Match(event) != want {
			t.Errorf("%q: matches %v with the error %v, want %v", text, !want, err, want)
		}
	}
}

func TestFilterErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"clint:x": "client, tool", "tool:": "needs a value", "since:soon": "15m", "slower:5": "500ms", `"open`: "not closed", strings.Repeat("x", 2000): "1024",
	} {
		if _, err := api.ParseFilter(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %q", text, err, want)
		}
	}
}

// A filter must mean on the hub what it meant in the console.
func FuzzFilterSurvivesItsText(f *testing.F) {
	for _, seed := range []string{`client:"a b",c !since:1h -x "tool:y" slower:1.5s`, `! - "" !!a`, "tool://x a:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := api.ParseFilter(text, now)
		if err != nil || len(filter.String()) > api.MaxFilterLength {
			return
		}
		again, err := api.ParseFilter(filter.String(), now.Add(time.Hour))
		if err != nil || again.String() != filter.String() || len(again.Terms) != len(filter.Terms) {
			t.Fatalf("%q became %q and then %q (%v)", text, filter, again, err)
		}
		for i, term := range filter.Terms {
			if !reflect.DeepEqual(term.Values, again.Terms[i].Values) || term.Not != again.Terms[i].Not {
				t.Fatalf("%+v became %+v", term, again.Terms[i])
			}
		}
	})
}

func FuzzGlobAgreesWithRegexp(f *testing.F) {
	f.Add("*a?b*", "x/aébb")
	f.Add("[a]*", "[a]")
	f.Add("*ab", "aab*")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if !utf8.ValidString(pattern+" "+name) || len(pattern) > 100 {
			return
		}
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\\`, `\\`).Replace(regexp.QuoteMeta(pattern))
		if want := regexp.MustCompile(`(?s)\A` + expression + `\z`).MatchString(name); api.Glob(pattern, name) != want {
			t.Fatalf("Glob(%q, %q) is %v", pattern, name, !want)
		}
	})
}
