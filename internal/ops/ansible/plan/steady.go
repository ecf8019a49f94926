package plan

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	clock   = `\d\d:\d\d:\d\d(?:[.,]\d+)?`
	weekday = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?`
	month   = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*`
	// atTime may follow a date.
	atTime = `(?:(?:[T _@-]|, | at )\d\d?[:.-]?\d\d(?:[:.-]?\d\d(?:[.,]?\d+)?)?)?`
)

// volatile matches what differs between two runs that do the same. Its one group
// takes MAC and IPv6 addresses, whose pieces would otherwise pass for a time of day.
var volatile = regexp.MustCompile(strings.Join([]string{
	`((?:[[:xdigit:]]{1,4}::?){3,}[[:xdigit:]]{1,4})`,
	`(?:\d{4}[-/]\d\d[-/]\d\d|\d\d[./]\d\d[./]\d{4})` + atTime,
	weekday + `(?:` + month + ` +\d\d?(?:,? \d{4})?|\d\d? ` + month + ` \d{4})` + atTime,
	`20\d\d[01]\d[0-3]\d(?:[T_-]?\d{2,12}(?:\.\d+)?)?`,
	clock,
	`\d{10,19}(?:\.\d+)?`,
	`/tmp/[\w.-]+`,
	`ansible-(?:tmp|local)-[\w.-]+(?:/tmp\w+)?`,
}, "|"))

// fileTimes are in the diff of `state: touch`. They move whenever the file is used.
var fileTimes = regexp.MustCompile(`(?m)^[am]time: .*\n`)

// maxRemembered bounds the lines that a steadier keeps.
const maxRemembered = 20_000

// steadier takes timestamps and temporary paths out of texts.
type steadier struct {
	workspace string
	now       time.Time
	// lines are remembered because the search is slow, and hosts share most of a file.
	lines map[string]string
}

func newSteadier(workspace string, now time.Time) *steadier {
	return &steadier{workspace: workspace, now: now, lines: map[string]string{}}
}

func (s *steadier) steady(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		steady, known := s.lines[line]
		if !known {
			if len(s.lines) == maxRemembered {
				clear(s.lines)
			}
			line = strings.Clone(line)
			steady = steadyLine(strings.ReplaceAll(line, s.workspace, "\x00"), s.now)
			s.lines[line] = steady
		}
		out.WriteString(steady)
	}
	return out.String()
}

func steadyLine(text string, now time.Time) string {
	var out strings.Builder
	done := 0
	for _, at := range volatile.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 || isOtherNumber(text[at[0]:at[1]], now) {
			continue
		}
		out.WriteString(text[done:at[0]] + "\x00")
		done = at[1]
	}
	return out.String() + text[done:]
}

// isOtherNumber tells a size or an id from a timestamp, which is near the present.
func isOtherNumber(found string, now time.Time) bool {
	const near = 72 * time.Hour
	digits, _, _ := strings.Cut(found, ".")
	if _, err := strconv.ParseUint(digits, 10, 64); err != nil || len(digits) < 8 {
		return false
	}
	if day, err := time.Parse("20060102", digits[:8]); err == nil && now.Sub(day).Abs() < near {
		return false
	}
	seconds, _ := strconv.ParseInt(digits[:min(10, len(digits))], 10, 64)
	return now.Sub(time.Unix(seconds, 0)).Abs() > near
}
