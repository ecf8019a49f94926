package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"strconv"
	"time"
)

// Media types of Streamable HTTP.
const (
	JSONType   = "application/json"
	StreamType = "text/event-stream"
)

// KeepAlive is a comment, which readers of an event stream skip.
const KeepAlive = ": keep-alive\n\n"

// ErrTooLarge means that a line or an event passed its reader's limit.
var ErrTooLarge = errors.New("the message is too large")

// AppendEvent writes the message to dst as one server-sent event.
func (m *Message) AppendEvent(dst []byte) []byte {
	dst = append(dst, "event: message\ndata: "...)
	start := len(dst)
	dst = m.Append(dst)
	Flatten(dst[start:])
	return append(dst, "\n\n"...)
}

// ReadLine adds a line to dst, without its LF or CRLF, unless dst would grow past limit.
func ReadLine(r *bufio.Reader, dst *bytes.Buffer, limit int) error {
	start := dst.Len()
	for {
		part, err := r.ReadSlice('\n')
		if dst.Write(part); dst.Len() > limit {
			if err == nil {
				_ = r.UnreadByte() // so that the caller can always skip to the end of this line
			}
			return ErrTooLarge
		}
		if err == nil {
			line := bytes.TrimSuffix(dst.Bytes()[start:dst.Len()-1], []byte("\r"))
			dst.Truncate(start + len(line))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// EventReader reads server-sent events whose lines end in LF or CRLF.
type EventReader struct {
	Source *bufio.Reader
	// Limit bounds one event.
	Limit int
	// LastID and Retry are what the stream has said about resuming it.
	LastID string
	Retry  time.Duration
}

// Next replaces the content of data with that of the next event that has any, and returns
// the event's name. An event that the end of the stream cuts short is not returned.
func (r *EventReader) Next(data *bytes.Buffer) (name string, err error) {
	data.Reset()
	for id := r.LastID; ; {
		kept := data.Len()
		if prefix, _ := r.Source.Peek(1); len(prefix) == 1 && prefix[0] == 'd' && r.skipDataField() {
			if kept > 0 {
				data.WriteByte('\n')
			}
			if err := ReadLine(r.Source, data, r.Limit); err != nil {
				return "", err
			}
			continue
		}
		if err := ReadLine(r.Source, data, r.Limit); err != nil {
			return "", err
		}
		line := data.Bytes()[kept:]
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0 && kept > 0:
			if r.LastID = id; name == "" {
				name = "message"
			}
			return name, nil
		case len(line) == 0:
			r.LastID, name = id, ""
		case string(field) == "event":
			name = string(value)
		case string(field) == "id":
			id = string(value)
		case string(field) == "retry":
			if millis, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				r.Retry = time.Duration(millis) * time.Millisecond
			}
		}
		data.Truncate(kept)
	}
}

// skipDataField steps over "data: ", so that a large value is copied only once.
func (r *EventReader) skipDataField() bool {
	const field = "data:"
	if prefix, _ := r.Source.Peek(len(field)); string(prefix) != field {
		return false
	}
	_, _ = r.Source.Discard(len(field))
	if space, _ := r.Source.Peek(1); string(space) == " " {
		_, _ = r.Source.Discard(1)
	}
	return true
}
