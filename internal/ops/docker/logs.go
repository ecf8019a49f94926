package docker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

const (
	// MaxLine is how much of one line is read.
	MaxLine = 1 << 20
	// splitAt is where the engine cuts a long line into entries, each with a timestamp of its own.
	splitAt = 16 << 10
)

var innerTimestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z `)

// Line is one whole line of a log, without its ending.
type Line struct {
	Time time.Time
	Text string
	// Entries is how many of the engine's entries it was joined from.
	Entries int
	// Cut is set if it was longer than MaxLine.
	Cut bool
}

// Window picks a part of a log. A zero field sets no bound.
type Window struct {
	// Entries counts back from the end of the whole log, whatever Until says.
	Entries      int
	Since, Until time.Time
}

// Logs streams the lines of both outputs, oldest first, and stops at the first error of each.
func (e *Engine) Logs(ctx context.Context, c Details, window Window, each func(Line) error) error {
	options := client.ContainerLogsOptions{
		ShowStdout: true, ShowStderr: true, Timestamps: true, Since: timestamp(window.Since), Until: timestamp(window.Until),
	}
	if window.Entries > 0 {
		options.Tail = strconv.Itoa(window.Entries)
	}
	body, err := e.api.ContainerLogs(ctx, c.ID, options)
	if err != nil {
		return err
	}
	defer body.Close()
	return readLines(body, c.TTY, each)
}

func timestamp(t time.Time) string {
	if t.Unix() <= 0 {
		return ""
	}
	return fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond())
}

// readLines goes by the container's TTY setting, as older engines give frames and raw text one content type.
func readLines(body io.Reader, tty bool, each func(Line) error) (err error) {
	stdout, stderr := &lineJoiner{each: each}, &lineJoiner{each: each}
	if tty {
		_, err = io.Copy(stdout, body)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, body)
	}
	for _, stream := range []*lineJoiner{stdout, stderr} {
		if err == nil && len(stream.partial) > 0 {
			err = stream.endLine()
		}
	}
	return err
}

// lineJoiner turns the pieces of one output into lines.
type lineJoiner struct {
	each    func(Line) error
	partial []byte
	size    int
}

func (j *lineJoiner) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		j.size += len(piece)
		j.partial = append(j.partial, piece[:min(len(piece), MaxLine-len(j.partial))]...)
		if ended {
			if err := j.endLine(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (j *lineJoiner) endLine() error {
	line := Line{Text: strings.TrimSuffix(string(j.partial), "\r"), Entries: 1 + j.size/splitAt, Cut: j.size > MaxLine}
	j.partial, j.size = j.partial[:0], 0
	stamp, rest, _ := strings.Cut(line.Text, " ")
	if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
		line.Time, line.Text = at, rest
	}
	if len(line.Text) > splitAt {
		line.Text = line.Text[:splitAt] + innerTimestamp.ReplaceAllLiteralString(line.Text[splitAt:], "")
	}
	return j.each(line)
}
