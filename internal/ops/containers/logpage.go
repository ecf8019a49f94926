package containers

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/mask"
	"hubd/internal/ops/docker"
)

const (
	lineTime = "2006-01-02T15:04:05.000Z "
	// maxShownLine keeps one line from pushing out all the others.
	maxShownLine = maxOutput / 2
	// maskMargin is the longest secret, in bytes, that is sure to be masked as a whole.
	maskMargin = 16 << 10
	maskBatch  = 16 * maskMargin
	// lineCost is about what holding a line takes besides its text.
	lineCost   = 64
	maxLogRead = 512 << 20
)

var (
	errLogTooLong = errors.New("the log is too long")
	// Colours cost a model tokens, and one inside a secret would hide it from the masker.
	colour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// logPage keeps the newest masked lines that a query wants, in bounded memory however long the log is.
type logPage struct {
	query  logQuery
	masker *mask.Masker

	// read and entries count all that the engine has sent. The line that follows the first marginEntries is from afterMargin.
	read, entries int
	afterMargin   time.Time

	// raw waits to be masked. Its first `done` lines were offered already, and stay as context for the next.
	raw             []docker.Line
	done, sinceMask int

	// kept is the page so far; passed counts the lines that newer ones have pushed out of it.
	kept             []docker.Line
	keptSize, passed int
}

func (p *logPage) add(line docker.Line) error {
	if p.read += len(line.Text) + lineCost; p.read > maxLogRead {
		return errLogTooLong
	}
	if p.entries <= marginEntries {
		p.afterMargin = line.Time
	}
	p.entries += line.Entries
	if strings.Contains(line.Text, "\x1b") {
		line.Text = colour.ReplaceAllLiteralString(line.Text, "")
	}
	line.Text = strings.ToValidUTF8(line.Text, "\uFFFD")
	p.raw = append(p.raw, line)
	if p.sinceMask += len(line.Text) + 1; p.sinceMask >= maskBatch {
		p.maskUpTo(marginBefore(p.raw, len(p.raw)))
	}
	return nil
}

func (p *logPage) finish() {
	p.maskUpTo(len(p.raw))
	if p.startsMidway() { // perhaps inside a secret, which the masker then cannot know
		p.kept = slices.DeleteFunc(p.kept, func(line docker.Line) bool { return line.Time.Before(p.afterMargin) })
	}
}

// startsMidway reports whether the engine has held back older entries.
func (p *logPage) startsMidway() bool {
	limit := p.query.window().Entries
	return limit > 0 && p.entries >= limit
}

// marginBefore returns where the lines start that hold the maskMargin bytes before end.
func marginBefore(lines []docker.Line, end int) int {
	for size := 0; end > 0 && size < maskMargin; end-- {
		size += len(lines[end-1].Text) + 1
	}
	return end
}

// maskUpTo masks all raw lines as one text, since a secret may span them, and offers those before end.
func (p *logPage) maskUpTo(end int) {
	var joined strings.Builder
	for _, line := range p.raw {
		joined.WriteString(line.Text)
		joined.WriteByte('\n')
	}
	masked := p.masker.Text(joined.String())
	for i, line := range p.raw[:end] {
		line.Text, masked, _ = strings.Cut(masked, "\n")
		if i >= p.done {
			p.offer(line)
		}
	}
	start := marginBefore(p.raw, end)
	p.raw, p.done, p.sinceMask = append(p.raw[:0], p.raw[start:]...), end-start, 0
}

func (p *logPage) offer(line docker.Line) {
	if line.Time.Before(p.query.since) || !p.query.until.IsZero() && !line.Time.Before(p.query.until) {
		return
	}
	if line.Cut { // perhaps in the middle of a secret
		line.Text = strings.ToValidUTF8(line.Text[:max(0, len(line.Text)-maskMargin)], "") + "[the rest of the line was not read]"
	}
	at, found := p.query.grep.find(line.Text)
	if !found {
		return
	}
	line.Cut = len(line.Text) > maxShownLine
	// A copy, or each kept line would keep its whole batch alive.
	line.Text = strings.Clone(excerpt(line.Text, at, maxShownLine))
	p.kept = append(p.kept, line)
	p.keptSize += shownSize(line)
	for len(p.kept) > p.query.tail || p.keptSize > maxOutput {
		p.keptSize -= shownSize(p.kept[0])
		p.kept = p.kept[1:]
		p.passed++
	}
}

func shownSize(line docker.Line) int { return len(lineTime) + len(line.Text) + 1 }

// summary says what the page holds, what it leaves out, and how to get that.
func (p *logPage) summary() string {
	what := count(len(p.kept), "line")
	if p.query.grep.pattern != nil {
		what += " matching `grep`"
	}
	older := p.startsMidway()
	leftOut := count(p.passed, "older line")
	if older {
		leftOut = "at least " + leftOut
	}
	switch {
	case older && (p.passed == 0 || len(p.kept) == 0):
		what += ". Older lines were not read; get them with " + until(p.afterMargin)
	case p.passed > 0 && len(p.kept) < p.query.tail:
		what = fmt.Sprintf("the newest %s. Left out to stay within 40 kB: %s. Narrow with `grep`, or get them with %s", what, leftOut, until(p.kept[0].Time))
	case p.passed > 0:
		what = fmt.Sprintf("the newest %s. Left out by `tail`: %s. Raise `tail`, or get them with %s", what, leftOut, until(p.kept[0].Time))
	}
	if slices.ContainsFunc(p.kept, func(line docker.Line) bool { return line.Cut }) {
		what += ". Long lines were cut; `grep` shows the part around its match"
	}
	return what + "."
}

func until(t time.Time) string { return fmt.Sprintf("until=%q", t.UTC().Format(time.RFC3339Nano)) }

func (p *logPage) text() string {
	text := make([]byte, 0, p.keptSize)
	for _, line := range p.kept {
		text = append(append(line.Time.UTC().AppendFormat(text, lineTime), line.Text...), '\n')
	}
	return string(text)
}
