package harness

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// Agent is go-sdk's client, with a key.
type Agent struct {
	*mcp.ClientSession

	tb testing.TB
}

// Bearer adds a key to each request.
type Bearer struct {
	Key  string
	Next http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (b Bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.Key)
	return b.Next.RoundTrip(request)
}

// Connect connects the client with that name to the route at $listen(route).
func (h *Hub) Connect(route, client string) *Agent {
	h.tb.Helper()
	return Connect(h.tb, h.URL(route), Key(client))
}

// Connect connects to an MCP endpoint until the test ends.
func Connect(tb testing.TB, url, key string) *Agent {
	tb.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test-agent", Version: "1"}, nil).Connect(tb.Context(),
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: Bearer{key, transport}}, MaxRetries: -1}, nil)
	if err != nil {
		tb.Fatalf("connect to %s: %v", url, err)
	}
	tb.Cleanup(func() {
		_ = session.Close()
		transport.CloseIdleConnections()
	})
	return &Agent{session, tb}
}

// Args are a tool's arguments.
type Args = map[string]any

// Result is a tool's result, or the error in its place.
type Result struct {
	*mcp.CallToolResult

	Err error
}

// Try calls a tool.
func (a *Agent) Try(ctx context.Context, tool string, arguments any) Result {
	result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	return Result{result, err}
}

// Call calls a tool, and fails the test on a protocol error.
func (a *Agent) Call(tool string, arguments any) Result {
	a.tb.Helper()
	return a.Go(tool, arguments)()
}

// Go starts a call. The function that it returns waits for the result, as Call does.
func (a *Agent) Go(tool string, arguments any) func() Result {
	done := make(chan Result, 1)
	go func() {
		ctx, cancel := context.WithTimeout(a.tb.Context(), 4*testenv.Patience)
		defer cancel()
		done <- a.Try(ctx, tool, arguments)
	}()
	return func() Result {
		a.tb.Helper()
		result := <-done
		if result.Err != nil {
			a.tb.Fatalf("call %s: %v", tool, result.Err)
		}
		return result
	}
}

// Finish follows tickets with hub_wait until the job has ended.
func (a *Agent) Finish(result Result) Result {
	a.tb.Helper()
	for id, state := result.Job(); id != "" && !state.Ended(); id, state = result.Job() {
		result = a.Call("hub_wait", Args{"job_id": id})
	}
	return result
}

// ToolNames lists the agent's tools.
func (a *Agent) ToolNames() (names []string) {
	a.tb.Helper()
	for tool, err := range a.Tools(a.tb.Context(), nil) {
		if err != nil {
			a.tb.Fatalf("list tools: %v", err)
		}
		names = append(names, tool.Name)
	}
	return names
}

// Text joins the result's texts.
func (r Result) Text() string {
	var texts []string
	for _, content := range r.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Job is what a ticket, or the end of a job that did not run, says in its _meta.
func (r Result) Job() (id string, state api.JobState) {
	job, _ := r.Meta["hubd/job"].(map[string]any)
	id, _ = job["id"].(string)
	text, _ := job["state"].(string)
	return id, api.JobState(text)
}

// Field returns a string of the structuredContent.
func (r Result) Field(name string) string {
	fields, _ := r.StructuredContent.(map[string]any)
	text, _ := fields[name].(string)
	return text
}

// OK checks that the result is no error and holds each of the texts.
func (r Result) OK(tb testing.TB, texts ...string) Result {
	tb.Helper()
	if r.IsError {
		tb.Fatalf("the result is an error: %s", r.Text())
	}
	Contains(tb, r.Text(), texts...)
	return r
}

// Fails checks that the result is an error and holds each of the texts.
func (r Result) Fails(tb testing.TB, texts ...string) Result {
	tb.Helper()
	if !r.IsError {
		tb.Fatalf("the result is no error: %.2000s", r.Text())
	}
	Contains(tb, r.Text(), texts...)
	return r
}
