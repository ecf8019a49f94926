package gateway_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

const clientCount = 16

// settings vary the hub's config.
type settings struct {
	// upstream names the upstream, route adds to the route, and more to the whole file.
	upstream, route, more string
}

func upstreamAt(up target) string { return `url: "` + up.url() + `", max_result: 8MiB` }

// config has all of it on: keys, a rule that reads the arguments, masking, metrics and the journal.
func (s settings) config() string {
	var clients strings.Builder
	for n := range clientCount {
		fmt.Fprintf(&clients, "      c%d: {key_hash: $key(c%[1]d), trusted: true, rate_limit: 100000000/m}\n", n)
	}
	return `
metrics: {listen: $listen(metrics)}
upstreams:
  up: {prefix: "", ` + s.upstream + `}
rules:
  - {when: 'mcp.tool.target == "up" && has(args.limit) && args.limit > 1000', then: deny}
routes:
  main:
    listen: $listen(main)
    expose: {up: all}
    ` + s.route + `
    clients:
      asking: {key_hash: $key(asking), hold: 10m, max_pending: 2000, rate_limit: off}
` + clients.String() + s.more
}

// rig is the real hubd with one event stream attached.
type rig struct {
	*harness.Hub
	target

	stream *stream
}

func startHub(b *testing.B, s settings) *rig {
	h := harness.Start(b, s.config())
	key := func(n int) string { return harness.Key(fmt.Sprint("c", n%clientCount)) }
	return &rig{Hub: h, target: target{name: "hubd", address: h.Address("main"), pid: h.Pid(), key: key}, stream: attach(b, h.Socket)}
}

// stream counts the calls that arrive on an event stream, and times the oldest of each frame.
// It decodes nothing else, since a console would run on another machine's cores.
type stream struct {
	calls atomic.Int64

	mu     sync.Mutex
	delays []time.Duration
}

func attach(b *testing.B, socket string) *stream {
	dialer := websocket.Dialer{ReadBufferSize: 64 << 10, NetDialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	conn, response, err := dialer.Dial("ws://localhost/v1/stream?live=true", nil)
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	b.Cleanup(func() { _ = conn.Close() })
	s := &stream{}
	go func() {
		var frame bytes.Buffer
		for {
			_, reader, err := conn.NextReader()
			if err != nil {
				return
			}
			frame.Reset()
			if _, err := frame.ReadFrom(reader); err == nil {
				s.note(frame.Bytes())
			}
		}
	}()
	return s
}

func (s *stream) note(frame []byte) {
	_, events, found := bytes.Cut(frame[:min(len(frame), 40)], []byte(`"events":[`))
	if !found {
		return
	}
	_, events, _ = bytes.Cut(events[:cap(events)], []byte(`"time":"`))
	text, _, _ := bytes.Cut(events, []byte(`"`))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delays = append(s.delays, time.Since(harness.Must(time.Parse(time.RFC3339Nano, string(text)))))
	s.calls.Add(int64(bytes.Count(frame, []byte(`Z","type":"call"`))))
}

// confirm checks that the journal holds that many calls, all of which the stream has carried, in intact chains.
func (r *rig) confirm(b *testing.B, calls int) {
	testenv.Eventually(b, "the stream to carry every call", func() bool { return r.stream.calls.Load() >= int64(calls) })
	verified := harness.Must(r.Admin.Verify(b.Context()))
	if streamed := r.stream.calls.Load(); streamed != int64(calls) || !verified.OK || verified.Events < streamed {
		b.Fatalf("%d calls were made and %d streamed, and the journal is %+v", calls, streamed, verified)
	}
}
