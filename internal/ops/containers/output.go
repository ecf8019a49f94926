package containers

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

const (
	// maxOutput bounds the lines of a result, and leaves room for its notes within 40 kB.
	maxOutput = 38_000
	maxReason = 4000
	maxGrep   = 1000
)

// filter is a caller's grep. The zero filter matches everything.
type filter struct {
	pattern *regexp.Regexp
	// note tells the caller if the pattern was not read as a regular expression.
	note string
}

func newFilter(grep string) (filter, error) {
	if len(grep) > maxGrep {
		return filter{}, source.Refuse("`grep` may have %d bytes at most.", maxGrep)
	}
	if grep == "" {
		return filter{}, nil
	}
	if pattern, err := regexp.Compile("(?i)" + grep); err == nil {
		return filter{pattern: pattern}, nil
	}
	pattern, err := regexp.Compile("(?i)" + regexp.QuoteMeta(grep))
	return filter{pattern: pattern, note: "`grep` is not a regular expression, so it was taken as plain text."}, err
}

// find returns where the first match starts.
func (f filter) find(line string) (at int, found bool) {
	if f.pattern == nil {
		return 0, true
	}
	if match := f.pattern.FindStringIndex(line); match != nil {
		return match[0], true
	}
	return 0, false
}

// excerpt returns about limit bytes of text, around the offset at, and says what it leaves out.
func excerpt(text string, at, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := min(max(0, at-limit/2), len(text)-limit)
	end := start + limit
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	gap := func(size int) string {
		if size == 0 {
			return ""
		}
		return fmt.Sprintf("[%d bytes left out]", size)
	}
	return gap(start) + text[start:end] + gap(len(text)-end)
}

func shorten(text string, limit int) string {
	return excerpt(strings.ToValidUTF8(text, "\uFFFD"), 0, limit)
}

// sentences joins those that are not empty, one to a line.
func sentences(all ...string) string {
	return strings.Join(those(all, func(s string) bool { return s != "" }), "\n")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// commonWord would, if masked, hide words that have nothing to do with the variable.
var commonWord = regexp.MustCompile(`(?i)^(true|false|none|null|.{0,3})$`)

func looksSecret(v docker.Variable) bool { return mask.SecretName(v.Name) }

// allBut picks every variable, since a change's errors may quote any. It spares those that
// only repeat a part of these containers' names or images, which every list shows.
func allBut(containers ...docker.Container) func(docker.Variable) bool {
	return func(v docker.Variable) bool {
		return looksSecret(v) || !slices.ContainsFunc(containers, func(c docker.Container) bool {
			return strings.Contains(c.Name, v.Value) || strings.Contains(c.Image, v.Value) || c.Stack == v.Value
		})
	}
}

// maskerFor also masks the values of the variables that are picked, and the password of any that is a URL.
func (c *Containers) maskerFor(variables []docker.Variable, pick func(docker.Variable) bool) *mask.Masker {
	var secrets []mask.Secret
	add := func(name, value string) {
		if !commonWord.MatchString(value) {
			secrets = append(secrets, mask.Secret{Value: value, Label: name})
		}
	}
	for _, v := range variables {
		if pick(v) {
			add(v.Name, v.Value)
		}
		if address, err := url.Parse(v.Value); err == nil {
			password, _ := address.User.Password()
			add(v.Name, password)
		}
	}
	return c.Masker.With(secrets...)
}
