package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/internal/hub/api"
)

// agent is go-sdk's client with a key, as any real agent would be.
type agent struct {
	session *mcp.ClientSession
	// trace joins its calls in the console's Traces view.
	trace string
}

type arguments = map[string]any

type bearer string

func (key bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(request)
}

// connect returns an agent that stays connected until ctx ends.
func (d *demo) connect(ctx context.Context, route, name string) (agent, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "hubd-demo", Version: d.Version}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: "http://" + d.listen[route] + "/mcp", HTTPClient: &http.Client{Transport: bearer(d.keys[name])},
		MaxRetries: -1, DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return agent{}, fmt.Errorf("connect the agent %s: %w", name, err)
	}
	context.AfterFunc(ctx, func() { _ = session.Close() })
	return agent{session: session}.newTrace(), nil
}

func (a agent) newTrace() agent {
	a.trace = fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())
	return a
}

// answer is what a call came to. A protocol error is one too, since an agent would just read it.
type answer struct {
	text   string
	failed bool
	fields map[string]any
}

// call follows tickets with hub_wait, as their text tells a model to, until the call has its answer.
func (a agent) call(ctx context.Context, tool string, args arguments) answer {
	for {
		meta := mcp.Meta{"traceparent": fmt.Sprintf("00-%s-%016x-01", a.trace, rand.Uint64())}
		result, err := a.session.CallTool(ctx, &mcp.CallToolParams{Meta: meta, Name: tool, Arguments: args})
		if err != nil {
			return answer{text: err.Error(), failed: true}
		}
		job, _ := result.Meta["hubd/job"].(map[string]any)
		if state, _ := job["state"].(string); state != "" && !api.JobState(state).Ended() {
			tool, args = "hub_wait", arguments{"job_id": job["id"]}
			continue
		}
		var texts []string
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				texts = append(texts, text.Text)
			}
		}
		fields, _ := result.StructuredContent.(map[string]any)
		return answer{text: strings.Join(texts, "\n"), failed: result.IsError, fields: fields}
	}
}
