package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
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

// The test binary is also the stdio servers.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "":
		os.Exit(m.Run())
	case "slow":
		time.Sleep(4 * time.Second)
		fallthrough
	case "sdk":
		_ = sdkServer(nil).Run(context.Background(), &mcp.StdioTransport{})
	default:
		scriptedChild(os.Getenv("ROLE"))
	}
}

func childConfig(role string) *config.Upstream {
	return &config.Upstream{Command: []string{os.Args[0]}, Env: map[string]config.Value{"ROLE": {Text: role}}}
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

// sdkServer is go-sdk's own server, with pages of two. Its tool "wait" ends only when cancelled,
// and "waits" tells how many have started and ended.
func sdkServer(revisions []string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ServerOptions{
		PageSize: 2, Instructions: "Be brief.", SupportedProtocolVersions: revisions,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	add := func(name string, run mcp.ToolHandler) {
		schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, run)
	}
	echo := func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text(string(r.Params.Arguments)), nil
	}
	add("echo", echo)
	add("grow", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		add("grown", echo)
		server.AddResource(&mcp.Resource{Name: "grown", URI: "test://grown"}, nil)
		return text("done"), nil
	})
	add("touch", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text("done"), server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "test://note"})
	})
	add("chatty", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text("done"), errors.Join(
			r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1}),
			r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "debug", Data: "detail"}),  //nolint:staticcheck // deprecated, and still relayed
			r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: "trouble"}), //nolint:staticcheck // as above
		)
	})
	var mu sync.Mutex
	var started, ended int
	count := func(counter *int) { mu.Lock(); *counter++; mu.Unlock() }
	add("wait", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		count(&started)
		<-ctx.Done()
		count(&ended)
		return nil, ctx.Err()
	})
	add("waits", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		mu.Lock()
		defer mu.Unlock()
		return text(fmt.Sprint(started, ended)), nil
	})
	server.AddResource(&mcp.Resource{Name: "note", URI: "test://note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://note", Text: "hello"}}}, nil
	})
	return server
}

func streamableHandler(server *mcp.Server, opts mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &opts)
}

func serve(tb testing.TB, handler http.Handler) *config.Upstream {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return &config.Upstream{URL: server.URL + "/mcp"}
}

// scripted is a legacy server without sessions, as Home Assistant is, that can misbehave as no SDK would.
type scripted struct {
	tools  string
	onCall func(w http.ResponseWriter, r *http.Request, request protocol.Message)

	mu      sync.Mutex
	methods []string
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, _ := protocol.ParseRequest(body)
	s.mu.Lock()
	s.methods = append(s.methods, request.Method)
	s.mu.Unlock()
	switch {
	case r.Method == http.MethodGet && s.onCall != nil && r.Header.Get("Last-Event-Id") != "", request.Method == source.CallTool:
		s.onCall(w, r, request)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case request.ID == nil || request.Method == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", protocol.JSONType)
		fmt.Fprint(w, plainReply(request, s.tools))
	}
}

func (s *scripted) count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.methods), func(other string) bool { return other != method }))
}

func plainReply(request protocol.Message, tools string) string {
	switch request.Method {
	case protocol.Initialize:
		return response(request, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{},"resources":{}}}`)
	case protocol.ListPrompts:
		return response(request, `{"prompts":[{"name":"assist"}]}`)
	case protocol.ListTools:
		return response(request, `{"tools":[`+tools+`]}`)
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, request.ID)
}

func response(request protocol.Message, result string) string {
	return fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%s}`, result, request.ID)
}

func start(tb testing.TB, cfg *config.Upstream, opts upstream.Options) *upstream.Upstream {
	tb.Helper()
	if cfg.Timeout == 0 {
		cfg.Timeout = testenv.Patience
	}
	u := upstream.Start("test", cfg, opts)
	tb.Cleanup(u.Close)
	return u
}

func startUp(tb testing.TB, cfg *config.Upstream) *upstream.Upstream {
	tb.Helper()
	u := start(tb, cfg, upstream.Options{})
	testenv.Eventually(tb, "the first attempt", func() bool { return !u.Catalog().Since.IsZero() })
	if !u.Catalog().Up {
		tb.Fatalf("the upstream is down: %s", u.Catalog().LastError)
	}
	return u
}

func toolCall(name, arguments string) *source.Call {
	params := rawjson.Object{{Name: "name", Value: rawjson.Quote(name)}, {Name: "arguments", Value: []byte(arguments)}}
	return &source.Call{Method: source.CallTool, Name: name, Params: params, Client: "agent"}
}

// job marks a call as a write. The upstream calls none of its methods.
type job struct{ source.Job }

func jobCall(name string) *source.Call {
	call := toolCall(name, "{}")
	call.Job = job{}
	return call
}

func callText(tb testing.TB, u *upstream.Upstream, call *source.Call) string {
	tb.Helper()
	result, err := u.Call(tb.Context(), call)
	if err != nil {
		tb.Fatalf("%s: %v", call.Name, err)
	}
	items, _ := rawjson.Elements(result.Get("content"))
	if len(items) == 0 {
		tb.Fatalf("%s gave no content: %s", call.Name, result.JSON())
	}
	item, _ := rawjson.Parse(items[0])
	return item.Text("text")
}

func toolNames(u *upstream.Upstream) (names []string) {
	for _, tool := range u.Catalog().Tools {
		names = append(names, tool.Text("name"))
	}
	return names
}

// verdict is how the hub reads an error.
func verdict(err error) string {
	switch {
	case err == nil:
		return "result"
	case errors.As(err, new(*source.RPCError)):
		return "answer"
	case errors.Is(err, source.ErrUnavailable):
		return "nothing done"
	}
	return "unknown"
}

const shortTimeout = 2 * time.Second
