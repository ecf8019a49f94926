package upstream_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
	"hubd/internal/hub/upstream"
	"hubd/internal/testenv"
)

type behaviour = func(http.ResponseWriter, *http.Request, protocol.Message)

// says answers with a status and a body, in which ID stands for the request's id.
func says(status int, contentType, body string) behaviour {
	return func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "ID", string(request.ID)))
	}
}

func hangsUp(http.ResponseWriter, *http.Request, protocol.Message) { panic(http.ErrAbortHandler) }

func floods(contentType, piece string) behaviour {
	return func(w http.ResponseWriter, r *http.Request, _ protocol.Message) {
		w.Header().Set("Content-Type", contentType)
		for chunk := strings.Repeat(piece, 100); r.Context().Err() == nil; {
			fmt.Fprint(w, chunk)
		}
	}
}

func TestWhatAFailureSaysAboutAJob(t *testing.T) {
	const jsonType, stream = protocol.JSONType, protocol.StreamType
	for name, c := range map[string]struct {
		onCall        behaviour
		verdict, text string
	}{
		"hangs up":       {hangsUp, "unknown", "connection broke"},
		"hangs":          {func(_ http.ResponseWriter, r *http.Request, _ protocol.Message) { <-r.Context().Done() }, "unknown", "timeout of 2s"},
		"half a stream":  {says(200, stream, `data: {"jsonrpc":"2.0","id":ID,"res`), "unknown", "before the reply was complete"},
		"half a body":    {says(200, jsonType, `{"jsonrpc":"2.0","id":ID,"res`), "unknown", "not JSON-RPC"},
		"another id":     {says(200, jsonType, `{"jsonrpc":"2.0","id":"x","result":{}}`), "unknown", "request's id"},
		"no object":      {says(200, jsonType, `{"jsonrpc":"2.0","id":ID,"result":7}`), "unknown", "neither a result"},
		"a task":         {says(200, jsonType, `{"jsonrpc":"2.0","id":ID,"result":{"resultType":"task"}}`), "unknown", "did not ask for"},
		"a web page":     {says(200, "text/html", "<html>"), "unknown", "web page"},
		"accepted":       {says(202, "", ""), "unknown", "not JSON-RPC"},
		"bad gateway":    {says(502, "text/html", "<html>"), "unknown", "HTTP 502"},
		"endless body":   {floods(jsonType, strings.Repeat(" ", 1000)), "unknown", "limit of 32 MiB"},
		"endless events": {floods(stream, `data: {"method":"notifications/progress","params":{"message":"`+strings.Repeat("x", 1000)+"\"}}\n\n"), "unknown", "limit of 32 MiB"},
		"unauthorized":   {says(401, "text/plain", "bad token"), "nothing done", "check its token"},
		"rate limited":   {says(429, jsonType, `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"slow down"}}`), "nothing done", "slow down"},
		"bad request":    {says(400, "text/plain", "no"), "nothing done", "HTTP 400"},
		"its own -32020": {says(200, jsonType, `{"jsonrpc":"2.0","id":ID,"error":{"code":-32020,"message":"half done"}}`), "answer", "half done"},
		"its own error":  {says(200, stream, "data: {\"jsonrpc\":\"2.0\",\r\ndata: \"id\":ID,\"error\":{\"code\":7,\"message\":\"no disk\"}}\r\n\r\n"), "answer", "no disk"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := &scripted{onCall: c.onCall}
			cfg := serve(t, server)
			if name == "hangs" {
				cfg.Timeout = shortTimeout
			}
			u := startUp(t, cfg)
			// This header would make net/http send the request again.
			call := jobCall("act")
			call.Header = http.Header{"Idempotency-Key": {"1"}}
			const calls = 2 // the second finds an idle connection
			for range calls {
				if _, err := u.Call(t.Context(), call); verdict(err) != c.verdict || !strings.Contains(err.Error(), c.text) {
					t.Errorf("got %s: %v", verdict(err), err)
				}
			}
			if sent := server.count(source.CallTool); sent != calls {
				t.Errorf("%d jobs were sent %d times", calls, sent)
			}
		})
	}
}

func TestFewLargeRepliesAreReadAtOnceAndSmallOnesNeverWait(t *testing.T) {
	const calls, turns = 12, 8
	// This is more than the buffers of a socket hold, so it is written only if the hub reads it.
	padding := []byte(strings.Repeat(" ", 24<<20))
	for contentType, frame := range map[string][2]string{protocol.JSONType: {"", ""}, protocol.StreamType: {"data: ", "\n\n"}} {
		var started, written atomic.Int32
		ctx, release := context.WithCancel(t.Context())
		u := startUp(t, serve(t, &scripted{onCall: func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, frame[0])
			if request.Params.Text("name") == "large" {
				started.Add(1)
				_, _ = w.Write(padding)
				written.Add(1)
				<-ctx.Done()
			}
			fmt.Fprint(w, response(request, `{"content":[{"text":"whole"}]}`), frame[1])
		}}))
		var callers sync.WaitGroup
		for range calls {
			callers.Go(func() {
				if _, err := u.Call(t.Context(), toolCall("large", "{}")); err != nil {
					t.Error(err)
				}
			})
		}
		testenv.Eventually(t, "the large replies", func() bool { return started.Load() == calls && written.Load() >= turns })
		for range 50 {
			callText(t, u, toolCall("small", "{}"))
		}
		if written.Load() != turns {
			t.Errorf("%d large replies of %s were read at once", written.Load(), contentType)
		}
		release()
		callers.Wait()
	}
}

func TestOnlyAReadIsSentAgainWhenItsIdleConnectionBreaks(t *testing.T) {
	var breakNext atomic.Bool
	server := &scripted{onCall: func(w http.ResponseWriter, r *http.Request, request protocol.Message) {
		if breakNext.Swap(false) {
			hangsUp(w, r, request)
		}
		fmt.Fprint(w, response(request, `{}`))
	}}
	for want, call := range map[string]*source.Call{"result": toolCall("look", "{}"), "unknown": jobCall("act")} {
		u := startUp(t, serve(t, server))
		call.Header = http.Header{"Idempotency-Key": {"1"}}
		_, warmUp := u.Call(t.Context(), call)
		breakNext.Store(true)
		if _, err := u.Call(t.Context(), call); warmUp != nil || verdict(err) != want {
			t.Errorf("%s gave %v, then %v", call.Name, warmUp, err)
		}
	}
}

func TestABrokenStreamIsResumedNotResent(t *testing.T) {
	var first atomic.Pointer[protocol.Message]
	server := &scripted{onCall: func(w http.ResponseWriter, r *http.Request, request protocol.Message) {
		w.Header().Set("Content-Type", protocol.StreamType)
		if r.Header.Get("Last-Event-Id") != "e1" {
			first.Store(&request)
			fmt.Fprint(w, "id: e1\nretry: 1\ndata:\n\n")
			return
		}
		fmt.Fprintf(w, "id: e2\ndata: %s\n\n", response(*first.Load(), `{"content":[{"type":"text","text":"late"}]}`))
	}}
	if got := callText(t, startUp(t, serve(t, server)), jobCall("act")); got != "late" || server.count(source.CallTool) != 1 {
		t.Errorf("got %q after %d sends", got, server.count(source.CallTool))
	}
}

func TestHeadersAndTokenRotation(t *testing.T) {
	seen := make(chan http.Header, 1)
	cfg := serve(t, &scripted{onCall: func(w http.ResponseWriter, r *http.Request, request protocol.Message) {
		seen <- r.Header
		fmt.Fprint(w, response(request, `{}`))
	}})
	cfg.TokenFile, cfg.ClientHeader = filepath.Join(t.TempDir(), "token"), "x-caller"
	cfg.Headers = map[string]config.Value{"X-Org": {Text: "home"}}
	masker := mask.New()
	u := start(t, cfg, upstream.Options{Masker: masker})
	testenv.Eventually(t, "the missing file to be reported", func() bool { return strings.Contains(u.Catalog().LastError, "token_file") })
	for _, token := range []string{"first-secret-token", "other-secret-token"} {
		if err := os.WriteFile(cfg.TokenFile, []byte(token+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the upstream", func() bool { return u.Catalog().Up })
		call := toolCall("look", "{}")
		call.Header = http.Header{"X-Caller": {"admin"}, "X-Org": {"other"}, "X-Tenant": {"blue"}, "Mcp-Session-Id": {"stolen"}}
		if _, err := u.Call(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		header := <-seen
		for name, want := range map[string]string{"Authorization": "Bearer " + token, "X-Caller": "agent", "X-Org": "home", "X-Tenant": "blue", "Mcp-Session-Id": ""} {
			if got := strings.Join(header[name], ","); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		if masker.Text(token) == token {
			t.Errorf("the masker does not know %s", token)
		}
	}
}

func TestTokenIsNotSentToAnotherOrigin(t *testing.T) {
	elsewhere := &scripted{}
	target := serve(t, elsewhere).URL
	for name, handler := range map[string]http.Handler{
		"http": http.RedirectHandler(target, http.StatusTemporaryRedirect),
		"sse": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", target)
		}),
	} {
		cfg := serve(t, handler)
		cfg.Transport = name
		if _, err := upstream.Probe(t.Context(), "test", cfg, upstream.Options{}); err == nil || len(elsewhere.methods) > 0 {
			t.Errorf("%s: got %v, and the other origin saw %v", name, err, elsewhere.methods)
		}
	}
}

func TestPrivateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(&scripted{})
	defer server.Close()
	cfg := &config.Upstream{URL: server.URL}
	if _, err := upstream.Probe(t.Context(), "test", cfg, upstream.Options{}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	cfg.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(cfg.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := upstream.Probe(t.Context(), "test", cfg, upstream.Options{}); err != nil {
		t.Error(err)
	}
}

func TestAMalformedToolCostsOnlyItself(t *testing.T) {
	const schema, sound = `"inputSchema":{"type":"object"}`, `{"name":"z","x-new":18446744073709551617,"inputSchema":{"type":"object","z":1,"a":2}}`
	broken := []string{
		`7`, `{` + schema + `}`, `{"name":"no_schema"}`, `{"name":"array","inputSchema":{"type":"array"}}`, `{"name":"z",` + schema + `}`,
		`{"name":"hint","annotations":{"readOnlyHint":"yes"},` + schema + `}`, `{"name":"a","name":"b",` + schema + `}`,
	}
	u := startUp(t, serve(t, &scripted{tools: sound + `,{"name":"nulls","description":null,` + schema + `},` + strings.Join(broken, ",")}))
	catalog := u.Catalog()
	if !slices.Equal(toolNames(u), []string{"nulls", "z"}) || len(catalog.Warnings) != len(broken) {
		t.Fatalf("tools %v, warnings %q", toolNames(u), catalog.Warnings)
	}
	if got := string(catalog.Tools[1].JSON()); got != sound || catalog.Tools[0].Get("description") != nil {
		t.Errorf("got %s and %s", got, catalog.Tools[0].JSON())
	}
}

func TestACallCostsOneRequest(t *testing.T) {
	server := &scripted{onCall: says(200, protocol.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{}}`)}
	var changes atomic.Int32
	u := start(t, serve(t, server), upstream.Options{Changed: func() { changes.Add(1) }})
	testenv.Eventually(t, "the upstream", func() bool { return changes.Load() > 0 })
	for range 20 {
		if _, err := u.Call(t.Context(), toolCall("look", "{}")); err != nil {
			t.Fatal(err)
		}
	}
	if server.count(protocol.Initialize) != 1 || server.count(source.CallTool) != 20 || server.count("") != 0 || changes.Load() != 1 {
		t.Errorf("%d changes, and the requests %v", changes.Load(), server.methods)
	}
}

func TestACheckAsksOnlyForTheTools(t *testing.T) {
	server := &scripted{onCall: says(http.StatusNotFound, "text/plain", "no")}
	u := startUp(t, serve(t, server))
	_, _ = u.Call(t.Context(), toolCall("look", "{}")) // it returns once the session has been checked
	if server.count(protocol.ListTools) < 2 || server.count(protocol.ListPrompts) != 1 || server.count(protocol.ListTemplates) != 1 || len(u.Catalog().Prompts) != 1 {
		t.Errorf("the requests %v gave %+v", server.methods, u.Catalog())
	}
}

func TestToolsGoAndComeWithTheirServer(t *testing.T) {
	var down atomic.Bool
	server := &scripted{tools: `{"name":"act","inputSchema":{"type":"object"}}`}
	u := startUp(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r)
	})))
	call := jobCall("act")
	call.Target, _ = u.Resolve(t.Context(), call)
	down.Store(true)
	_, _ = u.Call(t.Context(), call)
	testenv.Eventually(t, "the tools to go", func() bool { return !u.Catalog().Up && len(u.Catalog().Tools) == 0 })
	if _, err := u.Call(t.Context(), call); verdict(err) != "nothing done" || verdict(u.Recheck(t.Context(), call)) != "nothing done" {
		t.Errorf("while down: %v", err)
	}
	down.Store(false)
	testenv.Eventually(t, "the tools to return", func() bool { return len(u.Catalog().Tools) == 1 })
	if err := u.Recheck(t.Context(), call); err != nil {
		t.Error(err)
	}
	if err := startUp(t, serve(t, server)).Recheck(t.Context(), call); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("another address gave %v", err)
	}
}

func BenchmarkCall(b *testing.B) {
	for _, size := range []int{16, 64 << 10} {
		result := string(source.TextResult(strings.Repeat("x", size)).JSON())
		for contentType, frame := range map[string]string{protocol.JSONType: "%s", protocol.StreamType: "data: %s\n\n"} {
			b.Run(fmt.Sprint(filepath.Base(contentType), "/", size), func(b *testing.B) {
				u := startUp(b, serve(b, &scripted{onCall: func(w http.ResponseWriter, _ *http.Request, request protocol.Message) {
					w.Header().Set("Content-Type", contentType)
					fmt.Fprintf(w, frame, response(request, result))
				}}))
				call := toolCall("look", `{"query":"up"}`)
				call.Scratch = new(bytes.Buffer)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := u.Call(b.Context(), call); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
