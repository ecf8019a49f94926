package harness

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Upstream is a go-sdk server with three tools. The read "echo" and the write "write" return their
// arguments; the write "slow" does so once Release is called. More can be added to Server.
type Upstream struct {
	*mcp.Server

	// URL is its MCP endpoint.
	URL string

	mu       sync.Mutex
	writes   []string
	released chan struct{}
	// Release lets every call of "slow" return, from now on.
	Release func()
}

// NewUpstream serves on loopback until the test ends.
func NewUpstream(tb testing.TB) *Upstream {
	u := &Upstream{Server: mcp.NewServer(&mcp.Implementation{Name: "test-upstream", Version: "1"}, nil), released: make(chan struct{})}
	u.Release = sync.OnceFunc(func() { close(u.released) })
	u.Add("echo", true, func(_ context.Context, arguments string) string { return arguments })
	u.Add("write", false, func(_ context.Context, arguments string) string { return u.note(arguments) })
	u.Add("slow", false, func(ctx context.Context, arguments string) string {
		u.note(arguments)
		select {
		case <-u.released:
		case <-ctx.Done():
		}
		return arguments
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return u.Server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	tb.Cleanup(func() {
		u.Release()
		server.CloseClientConnections()
		server.Close()
	})
	u.URL = server.URL + "/mcp"
	return u
}

// Add adds or replaces a tool that takes any arguments and returns a text.
func (u *Upstream) Add(name string, read bool, answer func(ctx context.Context, arguments string) string) {
	tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: read}}
	u.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(ctx, string(request.Params.Arguments))}}}, nil
	})
}

func (u *Upstream) note(arguments string) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.writes = append(u.writes, arguments)
	return arguments
}

// Writes returns the arguments of each call of "write" and "slow" that has arrived.
func (u *Upstream) Writes() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.writes)
}
