package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"regexp"
	"sync"

	"hubd/internal/hub/protocol"
)

const (
	// maxQueued bounds the notifications that wait for one caller; more are dropped.
	maxQueued = 256
	// maxAnswers bounds the answers to the server's requests that are on their way.
	maxAnswers = 16
	// edge is how much of each end of an unreadable message is searched for its id.
	edge = 64
)

// duplex matches responses to requests on a transport that is one connection for all calls.
// Its reader never waits for a caller.
type duplex struct {
	write    func(context.Context, *outgoing) error
	notified func(*protocol.Message)
	answers  chan struct{}

	life context.Context
	end  context.CancelCauseFunc

	mu      sync.Mutex
	pending map[string]*waiter
}

type waiter struct {
	// call is false for the hub's own requests.
	call  bool
	done  chan outcome
	notes chan protocol.Message
}

type outcome struct {
	reply protocol.Message
	err   error
}

func newDuplex(notified func(*protocol.Message)) *duplex {
	life, end := context.WithCancelCause(context.Background())
	return &duplex{notified: notified, answers: make(chan struct{}, maxAnswers), life: life, end: end, pending: map[string]*waiter{}}
}

func (d *duplex) ended() <-chan struct{} { return d.life.Done() }
func (d *duplex) cause() error           { return context.Cause(d.life) }

func (d *duplex) send(ctx context.Context, out *outgoing) (protocol.Message, error) {
	if err := d.cause(); err != nil {
		return protocol.Message{}, unsentf("%v", err)
	}
	if !out.isRequest() {
		return protocol.Message{}, d.write(ctx, out)
	}
	w := &waiter{call: out.call != nil, done: make(chan outcome, 1)}
	if call := out.call; call != nil && (call.Peer.Progress || call.Peer.LogLevel != "") {
		w.notes = make(chan protocol.Message, maxQueued)
	}
	defer d.expect(string(out.ID), w)()
	if err := d.write(ctx, out); err != nil {
		return protocol.Message{}, err
	}
	for {
		select {
		case note := <-w.notes:
			out.relay(&note)
		case result := <-w.done:
			for len(w.notes) > 0 {
				note := <-w.notes
				out.relay(&note)
			}
			return result.reply, result.err
		case <-ctx.Done():
			return protocol.Message{}, context.Cause(ctx)
		case <-d.life.Done():
			if len(w.done) == 0 {
				return protocol.Message{}, d.cause()
			}
		}
	}
}

func (d *duplex) expect(id string, w *waiter) (forget func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending[id] = w
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.pending, id)
	}
}

// receive takes one message from the server. What is not JSON-RPC, such as a banner, is skipped.
func (d *duplex) receive(data []byte) {
	message, err := protocol.ParseReply(bytes.Clone(data))
	switch {
	case err != nil && message.ID != nil:
		d.finish(message.ID, outcome{err: nonsense(err)})
	case err != nil:
		d.spoil(data, data, nonsense(err))
	case message.Method == "":
		d.finish(message.ID, outcome{reply: message})
	case message.ID != nil:
		d.answerLater(&message)
	case message.Method == protocol.Progress || message.Method == protocol.LogMessage:
		d.note(&message)
	default:
		d.notified(&message)
	}
}

func (d *duplex) finish(id []byte, result outcome) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w := d.pending[string(id)]; w != nil {
		delete(d.pending, string(id))
		w.done <- result
	}
}

var (
	leadingID  = regexp.MustCompile(`^\s*\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d+),\s*"(?:result|error|jsonrpc)"`)
	trailingID = regexp.MustCompile(`"id":\s*(\d+)\s*(?:,\s*"jsonrpc":\s*"2\.0"\s*)?\}\s*$`)
)

// spoil fails the call that an unreadable response was meant for, if either end of it says which.
func (d *duplex) spoil(head, tail []byte, err error) {
	match := leadingID.FindSubmatch(head[:min(edge, len(head))])
	if match == nil && bytes.HasPrefix(head, []byte(`{"result"`)) {
		match = trailingID.FindSubmatch(tail[max(0, len(tail)-edge):])
	}
	if match != nil {
		d.finish(match[1], outcome{err: err})
	}
}

// note passes on progress by its token, which is the request's id. A log message names
// no call, so it is passed on only while there is just one that it could belong to.
func (d *duplex) note(message *protocol.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.pending[string(message.Params.Get(protocol.MetaProgress))]
	if message.Method == protocol.LogMessage {
		w = d.soleCallLocked()
	}
	if w != nil {
		select {
		case w.notes <- *message:
		default:
		}
	}
}

func (d *duplex) soleCallLocked() (sole *waiter) {
	for _, w := range d.pending {
		if w.call && sole != nil {
			return nil
		} else if w.call {
			sole = w
		}
	}
	return sole
}

func (d *duplex) answerLater(request *protocol.Message) {
	select {
	case d.answers <- struct{}{}:
		go func() {
			defer func() { <-d.answers }()
			ctx, cancel := context.WithTimeout(d.life, askTimeout)
			defer cancel()
			_ = d.write(ctx, answer(request, "")) // a server that misses it ends the call itself
		}()
	default:
	}
}

// skipOversized reads past the rest of a line that is too long, and fails only the call that it answers.
func (d *duplex) skipOversized(r *bufio.Reader, head []byte, limit int) error {
	tail := bytes.Clone(head[max(0, len(head)-edge):])
	d.spoil(head, nil, tooLarge(limit))
	for {
		part, err := r.ReadSlice('\n')
		tail = append(tail[max(0, len(tail)-edge):], part[max(0, len(part)-edge):]...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			d.spoil(head, tail, tooLarge(limit))
			return err
		}
	}
}

// recycle empties a reader's buffer, and lets go of one that a large message has grown.
func recycle(buffer *bytes.Buffer) *bytes.Buffer {
	if buffer.Cap() > 2<<20 {
		return new(bytes.Buffer)
	}
	buffer.Reset()
	return buffer
}
