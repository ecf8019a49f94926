package upstream_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/internal/hub/config"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/hub/upstream"
	"hubd/internal/testenv"
)

func TestEveryTransportAndEra(t *testing.T) {
	over := func(revisions []string, opts mcp.StreamableHTTPOptions) func(*testing.T) *config.Upstream {
		return func(t *testing.T) *config.Upstream { return serve(t, streamableHandler(sdkServer(revisions), opts)) }
	}
	for _, c := range []struct {
		name, transport, revision string
		config                    func(*testing.T) *config.Upstream
	}{
		{"modern", "http", protocol.Modern, over(nil, mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})},
		{"sessions", "http", protocol.NewestLegacy, over(nil, mcp.StreamableHTTPOptions{})},
		{"oldest streamable", "http", protocol.Unlabelled, over([]string{protocol.Unlabelled}, mcp.StreamableHTTPOptions{})},
		{"HTTP+SSE", "sse", protocol.NewestLegacy, func(t *testing.T) *config.Upstream {
			server := sdkServer(nil)
			return serve(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
		}},
		{"stdio", "stdio", protocol.Modern, func(*testing.T) *config.Upstream { return childConfig("sdk") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			u := startUp(t, c.config(t))
			if got := u.Catalog(); got.Transport != c.transport || got.Protocol != c.revision || got.Instructions != "Be brief." || len(got.Resources) != 1 {
				t.Fatalf("catalogue: %+v", got)
			}
			if got, want := toolNames(u), []string{"chatty", "echo", "grow", "touch", "wait", "waits"}; !slices.Equal(got, want) {
				t.Errorf("three pages gave %v", got)
			}
			const arguments = `{"region":" São Paulo","big":9007199254740993}`
			if got := callText(t, u, toolCall("echo", arguments)); got != arguments {
				t.Errorf("echo gave %s", got)
			}
			if _, err := u.Call(t.Context(), toolCall("absent", "{}")); verdict(err) != "answer" {
				t.Errorf("an unknown tool gave %v", err)
			}
			checkNotifications(t, u)
			checkCancellation(t, u)
			checkWatch(t, u)
			callText(t, u, toolCall("grow", "{}"))
			testenv.Eventually(t, "the new tool and resource", func() bool { return slices.Contains(toolNames(u), "grown") && len(u.Catalog().Resources) == 2 })
		})
	}
}

func checkNotifications(t *testing.T, u *upstream.Upstream) {
	var got []string
	call := toolCall("chatty", "{}")
	call.Peer = source.Peer{Progress: true, LogLevel: "warning"}
	call.Notify = func(_ string, params rawjson.Object) { got = append(got, string(params.JSON())) }
	callText(t, u, call)
	if len(got) != 2 || got[0] != `{"progress":1}` || !strings.Contains(got[1], "trouble") {
		t.Errorf("notifications: %q", got)
	}
}

func checkCancellation(t *testing.T, u *upstream.Upstream) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go u.Call(ctx, toolCall("wait", "{}")) //nolint:errcheck // the server's side is what is checked
	testenv.Eventually(t, "the call to start", func() bool { return callText(t, u, toolCall("waits", "{}")) == "1 0" })
	cancel()
	testenv.Eventually(t, "the server to drop the call", func() bool { return callText(t, u, toolCall("waits", "{}")) == "1 1" })
}

func checkWatch(t *testing.T, u *upstream.Upstream) {
	var updated atomic.Bool
	if err := u.Watch(t.Context(), "test://note", func() { updated.Store(true) }); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the resource's update", func() bool {
		callText(t, u, toolCall("touch", "{}"))
		return updated.Load()
	})
}

func TestProgressOnTheSessionsStreamFindsItsCall(t *testing.T) {
	heard, hear := context.WithCancel(t.Context())
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: false}},
	})
	server.AddTool(&mcp.Tool{Name: "slow", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for heard.Err() == nil && ctx.Err() == nil {
			// This context names no request, and the notification is lost until the stream is open.
			_ = r.Session.NotifyProgress(heard, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1})
			time.Sleep(10 * time.Millisecond)
		}
		return text("heard"), ctx.Err()
	})
	call := toolCall("slow", "{}")
	call.Peer.Progress, call.Notify = true, func(string, rawjson.Object) { hear() }
	if got := callText(t, startUp(t, serve(t, streamableHandler(server, mcp.StreamableHTTPOptions{}))), call); got != "heard" {
		t.Errorf("got %s", got)
	}
}

func TestJSONRepliesBehindARedirect(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/mcp/", streamableHandler(sdkServer(nil), mcp.StreamableHTTPOptions{JSONResponse: true}))
	if got := callText(t, startUp(t, serve(t, mux)), toolCall("echo", `{"a":1}`)); got != `{"a":1}` {
		t.Errorf("echo gave %s", got)
	}
}

func TestLostSessionIsReopenedWithinTheCall(t *testing.T) {
	var current atomic.Value
	restart := func() { current.Store(streamableHandler(sdkServer(nil), mcp.StreamableHTTPOptions{})) }
	restart()
	u := startUp(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, r) //nolint:errcheck // it holds nothing else
	})))
	since := u.Catalog().Since
	for _, call := range []*source.Call{toolCall("echo", "{}"), jobCall("echo")} {
		restart()
		callText(t, u, call)
	}
	if !u.Catalog().Since.Equal(since) {
		t.Error("the upstream was shown as down meanwhile")
	}
}

func TestAFailedRefreshCutsNoCallShort(t *testing.T) {
	for name, handler := range map[string]func(*mcp.Server) http.Handler{
		"http": func(s *mcp.Server) http.Handler { return streamableHandler(s, mcp.StreamableHTTPOptions{}) },
		"sse": func(s *mcp.Server) http.Handler {
			return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var failing atomic.Bool
			var failures atomic.Int32
			server := sdkServer(nil)
			server.AddTool(&mcp.Tool{Name: "spoil", InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				failing.Store(true)
				// The second failure shows that the hub has dealt with the first.
				for failures.Load() < 2 && ctx.Err() == nil {
					server.AddTool(&mcp.Tool{Name: "new", InputSchema: map[string]any{"type": "object"}}, nil)
					time.Sleep(50 * time.Millisecond)
				}
				return text("whole"), ctx.Err()
			})
			server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
					if method == protocol.ListTools && failing.Load() {
						failures.Add(1)
						return nil, errors.New("the database is locked")
					}
					return next(ctx, method, request)
				}
			})
			if got := callText(t, startUp(t, serve(t, handler(server))), jobCall("spoil")); got != "whole" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestProbe(t *testing.T) {
	catalog, err := upstream.Probe(t.Context(), "test", childConfig("sdk"), upstream.Options{})
	if err != nil || len(catalog.Tools) != 6 {
		t.Errorf("got %+v, %v", catalog, err)
	}
	_, err = upstream.Probe(t.Context(), "test", &config.Upstream{Command: []string{"no-such-mcp-server"}}, upstream.Options{})
	if err == nil || !strings.Contains(err.Error(), "no-such-mcp-server") {
		t.Errorf("a missing command gave %v", err)
	}
}
