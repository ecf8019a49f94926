package admin

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
)

const (
	// frameEvery lets the events of a flood share frames.
	frameEvery = 10 * time.Millisecond
	liveEvery  = 100 * time.Millisecond
	// A reader that takes no frame for stalledAfter is dropped, and resumes from its last number.
	stalledAfter = time.Minute
	briefText    = 200
)

// stream follows the journal for one console. It holds no queue, so a slow reader only falls behind.
type stream struct {
	*Server

	conn        *websocket.Conn
	request     request
	after       int64
	live, brief bool
	lastLive    []byte
	lastSent    time.Time
	frame       []byte
}

func (s *Server) stream(w http.ResponseWriter, r request) error {
	after, err := r.number("after")
	if err != nil {
		return err
	}
	// A number beyond the head is from another store; the first frame tells the console so.
	// Without the store, it may as well be one that another replica wrote, and starting earlier would repeat events.
	switch status := s.hub.Journal.Status(r.Context()); {
	case after > status.Head && status.Error != "":
		return problem(http.StatusServiceUnavailable, status.Error)
	case after > status.Head || !r.URL.Query().Has("after"):
		after = status.Head
	}
	s.streams.Add(1)
	defer s.streams.Done()
	upgrader := websocket.Upgrader{EnableCompression: true, Error: func(w http.ResponseWriter, _ *http.Request, status int, reason error) {
		s.writeProblem(w, problem(status, reason.Error()))
	}}
	conn, err := upgrader.Upgrade(w, r.Request, nil)
	if err != nil {
		return nil //nolint:nilerr // the upgrader has answered
	}
	defer conn.Close()

	ctx, gone := context.WithCancel(context.WithoutCancel(r.Context()))
	defer gone()
	go func() {
		defer gone()
		for conn.SetReadLimit(1024); ; {
			if _, _, err := conn.ReadMessage(); err != nil {
				return
			}
		}
	}()
	go func() {
		select {
		case <-s.closing: // a stalled reader must not hold up the shutdown
			time.AfterFunc(time.Second, func() { _ = conn.Close() })
		case <-ctx.Done():
		}
	}()
	st := &stream{Server: s, conn: conn, request: r, after: after, live: r.query("live") == "true", brief: r.query("brief") == "true"}
	if reason := st.run(ctx); reason != "" {
		_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseGoingAway, reason), time.Now().Add(time.Second))
	}
	return nil
}

// run returns why the hub ends the stream, or "" if the console has gone.
func (st *stream) run(ctx context.Context) string {
	every := time.Second
	if st.live {
		every = liveEvery
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	ready := make(chan struct{})
	close(ready)
	changed, closing := st.hub.Changed(), false
	for err := st.send(st.after, journal.Batch{}, nil); err == nil; {
		head, grown := st.hub.Journal.Head()
		switch {
		case st.after < head:
			grown = ready
		case closing:
			return "the hub is stopping"
		}
		select {
		case <-ctx.Done():
			return ""
		case <-st.closing:
			closing, err = true, st.sendEvents(ctx)
		case <-changed:
			changed = st.hub.Changed()
			if operator, err := st.identify(st.request.Request); err != nil || operator != st.request.operator {
				return "the operator's key was removed or changed"
			}
		case <-grown:
			err = st.sendEvents(ctx)
		case <-ticker.C:
			err = st.sendLive(head)
		}
	}
	return ""
}

func (st *stream) sendEvents(ctx context.Context) error {
	batch, err := st.hub.Journal.After(ctx, st.after)
	if err != nil {
		time.Sleep(liveEvery) // the store is away; heartbeats and Live go on, and say so
		return nil            //nolint:nilerr // it is tried again
	}
	st.after = batch.Through
	head, _ := st.hub.Journal.Head()
	if err = st.send(head, batch, nil); st.after >= head {
		time.Sleep(frameEvery)
	}
	return err
}

func (st *stream) sendLive(head int64) error {
	if st.live {
		live, err := st.present.encoded(st.hub)
		if err != nil {
			return err
		}
		if !bytes.Equal(live, st.lastLive) {
			st.lastLive = live
			return st.send(head, journal.Batch{}, live)
		}
	}
	if time.Since(st.lastSent) < api.HeartbeatEvery-time.Second {
		return nil
	}
	return st.send(head, journal.Batch{}, nil)
}

// present is the hub's Live, encoded once for all the streams that ask at about the same time.
type present struct {
	mu   sync.Mutex
	at   time.Time
	json []byte
}

func (p *present) encoded(h *hub.Hub) (encoded []byte, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.at) > liveEvery/2 {
		p.json, err = json.Marshal(h.Live(), api.JSON)
		p.at = time.Now()
	}
	return p.json, err
}

// send writes an api.Frame from the stored JSON, without decoding it.
func (st *stream) send(head int64, batch journal.Batch, live []byte) error {
	frame := strconv.AppendInt(append(st.frame[:0], `{"head":`...), head, 10)
	separator := `,"events":[`
	for _, record := range batch.Records {
		frame = append(append(frame, separator...), st.body(record)...)
		separator = ","
	}
	if len(batch.Records) > 0 {
		frame = append(frame, ']')
	}
	if batch.Pruned != nil {
		pruned, _ := json.Marshal(batch.Pruned) // two numbers
		frame = append(append(frame, `,"pruned":`...), pruned...)
	}
	if live != nil {
		frame = append(append(frame, `,"live":`...), bytes.ToValidUTF8(live, nil)...)
	}
	frame = append(frame, '}')
	st.frame, st.lastSent = frame, time.Now()
	if err := st.conn.SetWriteDeadline(st.lastSent.Add(stalledAfter)); err != nil {
		return err
	}
	return st.conn.WriteMessage(websocket.TextMessage, st.frame)
}

func (st *stream) body(record journal.Record) []byte {
	if !st.brief || len(record.Body) < 5*briefText {
		return record.Body
	}
	event, err := record.Event()
	if err != nil {
		return record.Body
	}
	if len(event.Arguments) > briefText {
		start, isCut := rawjson.String(event.Arguments)
		if !isCut {
			start = string(event.Arguments)
		}
		event.Arguments, event.ArgumentsCut = rawjson.Quote(results.Start(start, briefText)), true
	}
	event.Result = results.Start(event.Result, briefText)
	if body, err := json.Marshal(&event, api.JSON); err == nil {
		return body
	}
	return record.Body
}
