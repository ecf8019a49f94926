package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/gateway"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
)

// The gateway's behaviour is tested through the real binary, in e2e/gateway.

// freeSource costs nothing, so that only the hub is measured.
type freeSource struct {
	source.Source

	catalog *source.Catalog
	result  rawjson.Object
}

func (s freeSource) Catalog() *source.Catalog { return s.catalog }

func (s freeSource) Call(context.Context, *source.Call) (rawjson.Object, error) { return s.result, nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newGateway stands on a real hub and journal. Its 200 reads, up_t0 and on, each return text.
func newGateway(tb testing.TB, text string) *gateway.Gateway {
	cfg := must(config.Parse(fmt.Appendf(nil, `
state_dir: state
upstreams: {up: {url: "http://127.0.0.1:1"}}
routes:
  main: {listen: "127.0.0.1:0", clients: {agent: {key_hash: %q, rate_limit: off}}, expose: {up: all}}
`, config.HashKey("key")), filepath.Join(tb.TempDir(), "hubd.yaml")))
	free := freeSource{catalog: &source.Catalog{Up: true, Since: time.Now()}, result: source.TextResult(text)}
	for i := range 200 {
		definition := fmt.Appendf(nil, `{"name":"t%d","description":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`, i, strings.Repeat("Reads. ", 40))
		free.catalog.Tools = append(free.catalog.Tools, must(rawjson.Parse(definition)))
	}
	log, db := slog.New(slog.DiscardHandler), must(store.Open(tb.Context(), cfg))
	events := must(journal.Open(tb.Context(), db, log, func(*api.Event) {}))
	h := must(hub.New(tb.Context(), hub.Options{Journal: events, Leases: events.Leases(0), Masker: mask.New(), Log: log, Tracing: func() bool { return false }}))
	h.Configure(hub.Setup{Config: cfg, Rules: must(policy.Compile(cfg)), Sources: map[string]source.Source{"up": free}})
	tb.Cleanup(func() {
		_ = events.Close()
		_ = db.Close()
	})
	return gateway.New(h, "main", gateway.Options{})
}

const (
	modernMeta = `"_meta":{"` + protocol.MetaVersion + `":"` + protocol.Modern + `","` + protocol.MetaCapabilities + `":{}}`
	callParams = `"name":"up_t7","arguments":{"query":"up"}`
)

func request(revision, method, params string) (*http.Request, string) {
	if revision == protocol.Modern {
		params = strings.TrimPrefix(params+","+modernMeta, ",")
	}
	r := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	r.Header = http.Header{
		"Authorization": {"Bearer key"}, "Accept": {protocol.JSONType + ", " + protocol.StreamType},
		protocol.HeaderVersion: {revision}, protocol.HeaderMethod: {method}, protocol.HeaderName: {"up_t7"}, protocol.HeaderSession: {"label"},
	}
	return r, `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + params + `}}`
}

type body struct{ *strings.Reader }

func (body) Close() error { return nil }

func serve(g *gateway.Gateway, w *httptest.ResponseRecorder, r *http.Request, text string) {
	w.Body.Reset()
	*w = httptest.ResponseRecorder{Body: w.Body}
	r.Body, r.ContentLength = body{strings.NewReader(text)}, int64(len(text))
	g.ServeHTTP(w, r)
}

func BenchmarkGateway(b *testing.B) {
	for _, c := range []struct {
		name, revision, method, params string
		size                           int
	}{
		{"legacy call", protocol.NewestLegacy, source.CallTool, callParams, 1},
		{"modern call", protocol.Modern, source.CallTool, callParams, 1},
		{"64KiB result", protocol.Modern, source.CallTool, callParams, 4 << 10},
		{"list of 200", protocol.Modern, protocol.ListTools, "", 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			g, w := newGateway(b, strings.Repeat("a line of a log ", c.size)), httptest.NewRecorder()
			r, text := request(c.revision, c.method, c.params)
			b.ReportAllocs()
			for b.Loop() {
				serve(g, w, r, text)
			}
			if reply, err := protocol.ParseReply(w.Body.Bytes()); err != nil || reply.Result == nil || reply.Result.True("isError") {
				b.Fatalf("got %.300s", w.Body)
			}
		})
	}
}

// Whatever a client posts, it gets no answer or one JSON-RPC response.
func FuzzPost(f *testing.F) {
	for _, revision := range []string{protocol.Modern, protocol.Unlabelled} {
		for _, method := range []string{source.CallTool, source.ReadResource, source.Complete, protocol.Initialize, protocol.ListTools, protocol.Subscribe, protocol.UpdateTask, protocol.Cancelled} {
			_, text := request(revision, method, callParams)
			f.Add(revision, method, text)
		}
	}
	g := newGateway(f, "fine")
	f.Fuzz(func(t *testing.T, revision, method, text string) {
		r, _ := request(revision, method, "")
		r.Header.Del("Accept") // a stream would not end
		w := httptest.NewRecorder()
		serve(g, w, r, text)
		if reply, err := protocol.ParseReply(w.Body.Bytes()); w.Code != http.StatusAccepted && (err != nil || reply.Method != "") {
			t.Fatalf("got HTTP %d and %q", w.Code, w.Body)
		}
	})
}
