package telemetry

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
)

const (
	// maxLogBacklog is how much waits for a stalled reader before lines are dropped.
	maxLogBacklog = 4 << 20
	flushWithin   = 2 * time.Second
)

// NewLogger returns a logger that masks all it is given and never waits for w. It writes
// JSON lines, or text on a terminal. Flush waits a moment for the lines so far to be written.
func NewLogger(w io.Writer, terminal bool, m *mask.Masker) (log *slog.Logger, flush func()) {
	queue := &logQueue{out: w, masker: m, render: appendJSONLine}
	if terminal {
		queue.render = appendTextLine
	}
	return slog.New(slog.NewJSONHandler(queue, &slog.HandlerOptions{ReplaceAttr: readable})), queue.flush
}

// readable keeps durations from becoming nanoseconds, and bytes from becoming base64, which would hide them from the masker.
func readable(_ []string, attr slog.Attr) slog.Attr {
	switch attr.Value.Kind() {
	case slog.KindDuration:
		return slog.String(attr.Key, attr.Value.String())
	case slog.KindAny:
		if data, ok := attr.Value.Any().([]byte); ok {
			return slog.String(attr.Key, string(data))
		}
	}
	return attr
}

// logQueue takes JSON lines, and masks and writes them on a goroutine that runs while there are any.
type logQueue struct {
	out    io.Writer
	masker *mask.Masker
	render func(dst, line []byte) []byte

	mu      sync.Mutex
	lines   []byte
	dropped int
	// drained is nil while no goroutine runs, and closes when that one ends.
	drained chan struct{}
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines)+len(line) > maxLogBacklog {
		q.dropped++
	} else {
		q.lines = append(q.lines, line...)
	}
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	return len(line), nil
}

func (q *logQueue) drain() {
	var out []byte
	for lines := q.take(); len(lines) > 0; lines = q.take() {
		for line := range bytes.Lines(lines) {
			out = q.render(out[:0], q.masker.JSON(bytes.TrimSpace(line)))
			_, _ = q.out.Write(append(out, '\n')) // there is nowhere left to report it
		}
	}
}

func (q *logQueue) take() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := bytes.NewBuffer(q.lines)
	if q.dropped > 0 {
		slog.New(slog.NewJSONHandler(lines, nil)).Warn("log lines were dropped because the log's reader fell behind", "count", q.dropped)
	}
	q.lines, q.dropped = nil, 0
	if lines.Len() == 0 {
		close(q.drained)
		q.drained = nil
	}
	return lines.Bytes()
}

func (q *logQueue) flush() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(flushWithin):
		}
	}
}

// appendJSONLine also escapes the control and invisible characters that JSON allows, since logs are read on terminals.
func appendJSONLine(dst, line []byte) []byte {
	for _, r := range string(line) {
		switch {
		case r >= ' ' && r <= '~':
			dst = append(dst, byte(r))
		case unicode.IsGraphic(r):
			dst = append(dst, string(r)...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
	}
	return dst
}

func appendTextLine(dst, line []byte) []byte {
	const leading = 3 // time, level, message
	members, err := rawjson.Parse(line)
	if err != nil || len(members) < leading {
		return appendJSONLine(dst, line)
	}
	text := func(i int) string { value, _ := rawjson.String(members[i].Value); return value }
	at, _ := time.Parse(time.RFC3339Nano, text(0)) // slog wrote it
	message := strconv.Quote(text(2))
	dst = fmt.Appendf(dst, "%s %-5s %s", at.Format(time.TimeOnly), text(1), message[1:len(message)-1])
	for _, member := range members[leading:] {
		dst = append(appendJSONLine(append(dst, ' '), []byte(member.Name)), '=')
		value := member.Value
		if value.Kind() == '"' && len(value) > len(`""`) && !strings.ContainsAny(string(value), ` \=`) {
			value = value[1 : len(value)-1]
		}
		dst = appendJSONLine(dst, value)
	}
	return dst
}
