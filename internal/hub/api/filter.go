package api

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Filter selects events. Its text is terms apart by spaces, all of which must hold:
//
//	client:agents tool:ops_* !outcome:ok,ticket since:15m slower:2s "disk full"
//
// A field takes whole values or globs, with commas between alternatives. Free text is
// looked for anywhere in what an event shows, in any case. ! or - negates a term.
// The zero Filter matches everything.
type Filter struct {
	Terms []Term
}

// Term is one condition of a Filter. Field is empty for free text.
type Term struct {
	Field  string
	Not    bool
	Values []string
	Since  time.Time
	Slower time.Duration
}

// FilterFields are the fields that a filter knows.
var FilterFields = []string{
	"client", "tool", "route", "outcome", "since", "slower",
	"type", "upstream", "operator", "chain", "job", "plan", "group", "trace",
}

// MaxFilterLength bounds a filter's text, in bytes.
const MaxFilterLength = 1024

// ParseFilter reads a filter. Ages in `since:` count back from now.
func ParseFilter(text string, now time.Time) (Filter, error) {
	if len(text) > MaxFilterLength {
		return Filter{}, fmt.Errorf("the filter is longer than %d bytes", MaxFilterLength)
	}
	words, err := splitWords(text)
	if err != nil {
		return Filter{}, err
	}
	var filter Filter
	for _, word := range words {
		term, err := parseTerm(word, now)
		if err != nil {
			return Filter{}, err
		}
		filter.Terms = append(filter.Terms, term)
	}
	return filter, nil
}

func splitWords(text string) ([]string, error) {
	quoted := false
	words := strings.FieldsFunc(text, func(r rune) bool {
		if r == '"' {
			quoted = !quoted
		}
		return !quoted && unicode.IsSpace(r)
	})
	if quoted {
		return nil, errors.New(`a quote in the filter is not closed: add "`)
	}
	return words, nil
}

func parseTerm(word string, now time.Time) (Term, error) {
	var term Term
	if len(word) > 1 && (word[0] == '!' || word[0] == '-') {
		term.Not, word = true, word[1:]
	}
	field, value, found := strings.Cut(word, ":")
	isField := found && field != "" && !strings.HasPrefix(value, "//") &&
		!strings.ContainsFunc(field, func(r rune) bool { return r < 'a' || r > 'z' })
	if !isField {
		term.Values = []string{strings.ToLower(strings.ReplaceAll(word, `"`, ""))}
		return term, nil
	}
	if !slices.Contains(FilterFields, field) {
		return term, fmt.Errorf("no field is named %q: use %s, or put the text in quotes", field, strings.Join(FilterFields, ", "))
	}
	term.Field, value = field, strings.ReplaceAll(value, `"`, "")
	var err error
	switch {
	case value == "":
		err = fmt.Errorf("%s: needs a value", field)
	case field == "since":
		term.Since, err = parseSince(value, now)
	case field == "slower":
		if term.Slower, err = ParseDuration(value); err != nil {
			err = fmt.Errorf("slower: takes a duration such as 500ms or 2s, not %q", value)
		}
	default:
		term.Values = strings.Split(value, ",")
	}
	return term, err
}

func parseSince(value string, now time.Time) (time.Time, error) {
	if age, err := ParseDuration(value); err == nil {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, value, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("since: takes an age such as 15m or 2d, or a date such as 2027-01-31, not %q", value)
}

// ParseDuration reads a Go duration that is not negative, or whole days as "30d".
func ParseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 45s, 30m, 12h or 7d", text)
	}
	return duration, nil
}

// String writes the filter with absolute times, so that it means the same on another machine.
func (f Filter) String() string {
	words := make([]string, len(f.Terms))
	for i, term := range f.Terms {
		switch term.Field {
		case "":
			words[i] = `"` + term.Values[0] + `"`
		case "since":
			words[i] = "since:" + term.Since.Format(time.RFC3339Nano)
		case "slower":
			words[i] = "slower:" + term.Slower.String()
		default:
			words[i] = term.Field + `:"` + strings.Join(term.Values, ",") + `"`
		}
		if term.Not {
			words[i] = "!" + words[i]
		}
	}
	return strings.Join(words, " ")
}

// Match reports whether every term holds for the event.
func (f Filter) Match(event *Event) bool {
	for i := range f.Terms {
		if term := &f.Terms[i]; term.match(event) == term.Not {
			return false
		}
	}
	return true
}

func (t *Term) match(event *Event) bool {
	switch t.Field {
	case "":
		return slices.ContainsFunc([]string{
			event.Tool, event.Client, event.Route, event.Operator, event.Outcome, string(event.Type), event.Upstream,
			event.Summary, event.Reason, event.Detail, event.Job, event.Plan, event.TraceID, event.RequestID,
			string(event.Arguments), event.Result,
		}, func(text string) bool { return strings.Contains(strings.ToLower(text), t.Values[0]) })
	case "since":
		return !event.Time.Before(t.Since)
	case "slower":
		return event.Duration() > t.Slower
	}
	value := event.field(t.Field)
	return slices.ContainsFunc(t.Values, func(pattern string) bool { return Glob(pattern, value) })
}

func (e *Event) field(name string) string {
	switch name {
	case "client":
		return e.Client
	case "tool":
		return e.Tool
	case "route":
		return e.Route
	case "outcome":
		return e.Outcome
	case "type":
		return string(e.Type)
	case "upstream":
		return e.Upstream
	case "operator":
		return e.Operator
	case "chain":
		return string(e.Chain)
	case "job":
		return e.Job
	case "plan":
		return e.Plan
	case "group":
		return e.Group
	default:
		return e.TraceID
	}
}

// Glob reports whether pattern matches all of name, where * stands for any run of
// characters and ? for one. Unlike in path.Match, a slash or bracket is plain text.
func Glob(pattern, name string) bool {
	var afterStar, retry string
	starred := false
	for name != "" {
		_, width := utf8.DecodeRuneInString(name)
		switch {
		case strings.HasPrefix(pattern, "*"):
			pattern = pattern[1:]
			afterStar, retry, starred = pattern, name, true
		case strings.HasPrefix(pattern, "?"):
			pattern, name = pattern[1:], name[width:]
		case strings.HasPrefix(pattern, name[:width]):
			pattern, name = pattern[width:], name[width:]
		case starred:
			_, width = utf8.DecodeRuneInString(retry)
			retry = retry[width:]
			pattern, name = afterStar, retry
		default:
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}
