package journal

import (
	"bytes"
	"crypto/sha256"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

// rowOverhead is what an event takes on disk besides its body: columns, hash and indexes.
const rowOverhead = 160

// Tx is the journal's transaction: the store's statements, and Append.
type Tx struct {
	*store.Session

	head     head
	entries  []entry
	finished bool
}

type head struct {
	seq, minute, readBytes, actionsSeq int64
	readsHash, actionsHash             []byte
}

const headColumns = "seq, minute, read_bytes, actions_seq, reads_hash, actions_hash"

func (h *head) columns() []any {
	return []any{&h.seq, &h.minute, &h.readBytes, &h.actionsSeq, &h.readsHash, &h.actionsHash}
}

// entry is an event and its JSON. Until the entry is in a Tx, that starts with room for the number.
type entry struct {
	event *api.Event
	body  []byte
	hash  []byte
}

const numberRoom = len(`{"seq":9223372036854775807`)

var encodeBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// newEntry encodes on the caller's goroutine, to spare the writer.
func newEntry(event *api.Event) entry {
	event.Seq = 0
	if event.Time.IsZero() {
		event.Time = time.Now()
	}
	event.Time = event.Time.UTC().Truncate(time.Microsecond)
	if event.Chain == "" {
		event.Chain = api.ChainActions
	}
	buffer := encodeBuffers.Get().(*bytes.Buffer) //nolint:errcheck // the pool holds nothing else
	defer encodeBuffers.Put(buffer)
	if buffer.Reset(); json.MarshalWrite(buffer, event, api.JSON) != nil {
		// Only raw arguments can fail to encode, and the event matters more than they do.
		event.Arguments, event.ArgumentsCut = []byte(`""`), true
		buffer.Reset()
		_ = json.MarshalWrite(buffer, event, api.JSON)
	}
	encoded := buffer.Bytes()
	if !utf8.Valid(encoded) {
		encoded = bytes.ToValidUTF8(encoded, []byte("\uFFFD"))
	}
	return entry{event: event, body: append(make([]byte, numberRoom, numberRoom+len(encoded)), encoded...)}
}

// Append adds an event, by default to the actions chain, and returns its number.
func (tx *Tx) Append(event *api.Event) int64 {
	tx.add(newEntry(event))
	return tx.head.seq
}

// NextSeq is the number that the next event gets.
func (tx *Tx) NextSeq() int64 { return tx.head.seq + 1 }

func (tx *Tx) lockHead() {
	tx.Get("UPDATE head SET seq = seq RETURNING "+headColumns, nil, tx.head.columns()...)
}

func (tx *Tx) add(e entry) {
	h := &tx.head
	h.seq++
	e.event.Seq = h.seq
	start := strconv.AppendInt(append(make([]byte, 0, numberRoom), `{"seq":`...), h.seq, 10)
	e.body = e.body[numberRoom-len(start):]
	e.body[copy(e.body, start)] = ',' // in place of the opening brace
	if e.event.Chain == api.ChainActions {
		e.hash = link(h.actionsHash, e.body)
		h.actionsHash, h.actionsSeq = e.hash, h.seq
	} else {
		e.hash = link(h.readsHash, e.body)
		h.readsHash = e.hash
		h.readBytes += int64(len(e.body) + rowOverhead)
	}
	// Marking where each minute starts finds a time without an index on every event, even after a clock jump.
	if minute := minuteOf(e.event.Time); minute != h.minute {
		h.minute = minute
		tx.Exec("INSERT INTO minutes (seq, minute) VALUES (?, ?)", h.seq, minute)
	}
	tx.entries = append(tx.entries, e)
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// link is an event's hash: SHA-256 of the hash before it in its chain, then its body.
func link(previous, body []byte) []byte {
	hash := sha256.New()
	hash.Write(previous)
	hash.Write(body)
	return hash.Sum(nil)
}

// indexColumns repeat parts of the body, for searching.
const (
	indexColumns = "seq, action, at, type, outcome, micros, client, tool, job, grp"
	indexWidth   = 10
)

func appendIndex(values []any, e *api.Event) []any {
	return append(values, e.Seq, store.Flag(e.Chain == api.ChainActions), e.Time.UnixMilli(), string(e.Type), e.Outcome, e.Micros,
		store.TextOrNull(e.Client), store.TextOrNull(e.Tool), store.TextOrNull(e.Job), store.TextOrNull(e.Group))
}

func (tx *Tx) finish() {
	const width = indexWidth + 2
	values := make([]any, 0, width*len(tx.entries))
	for _, e := range tx.entries {
		// Nothing changes a body while the statement runs, so it need not be copied.
		values = append(appendIndex(values, e.event), e.hash, unsafe.String(&e.body[0], len(e.body)))
	}
	tx.Insert("events ("+indexColumns+", hash, body)", width, values)
	h := tx.head
	tx.Exec("UPDATE head SET ("+headColumns+") = (?, ?, ?, ?, ?, ?)", h.seq, h.minute, h.readBytes, h.actionsSeq, h.readsHash, h.actionsHash)
	tx.finished = tx.Check(nil)
}
