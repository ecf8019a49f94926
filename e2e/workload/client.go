package workload

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
)

// Client makes each call as one POST and keeps no session, so it outlives the hub that it talks to.
type Client struct {
	URL, Name string
	// Modern picks the revision in which a closed connection is a cancellation.
	Modern bool
	HTTP   *http.Client
}

// NewClient returns the client of that name for a hub of Config.
func NewClient(tb testing.TB, h *harness.Hub, name string) Client {
	web := &http.Client{Transport: &http.Transport{}}
	tb.Cleanup(web.CloseIdleConnections)
	return Client{URL: h.URL("main"), Name: name, HTTP: web}
}

// Request returns the POST of a tool call.
func (c Client) Request(ctx context.Context, tool string, arguments any) *http.Request {
	params := map[string]any{"name": tool, "arguments": arguments}
	header := http.Header{
		"Authorization": {"Bearer " + harness.Key(c.Name)}, "Content-Type": {protocol.JSONType},
		"Accept": {protocol.JSONType + ", " + protocol.StreamType}, protocol.HeaderVersion: {protocol.NewestLegacy},
	}
	if c.Modern {
		params["_meta"] = map[string]any{protocol.MetaVersion: protocol.Modern, protocol.MetaCapabilities: struct{}{}}
		header.Set(protocol.HeaderVersion, protocol.Modern)
		header.Set(protocol.HeaderMethod, source.CallTool)
		header.Set(protocol.HeaderName, tool)
	}
	body := harness.Must(json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": source.CallTool, "params": params}))
	request := harness.Must(http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body)))
	request.Header = header
	return request
}

// Call returns a *source.RPCError if the hub refused the request, and another error if no answer came.
func (c Client) Call(ctx context.Context, tool string, arguments any) harness.Result {
	response, err := c.HTTP.Do(c.Request(ctx, tool, arguments))
	if err != nil {
		return harness.Result{Err: err}
	}
	defer response.Body.Close()
	var data bytes.Buffer
	if strings.HasPrefix(response.Header.Get("Content-Type"), protocol.StreamType) {
		// No notification was asked for, so the first event is the answer.
		_, err = (&protocol.EventReader{Source: bufio.NewReader(response.Body), Limit: 64 << 20}).Next(&data)
	}
	if _, cut := io.Copy(&data, response.Body); data.Len() == 0 && err == nil {
		err = cut
	}
	var answer struct {
		Result *mcp.CallToolResult
		Error  *source.RPCError
	}
	if err == nil {
		err = json.NewDecoder(&data).Decode(&answer)
	}
	if answer.Error != nil {
		err = answer.Error
	}
	return harness.Result{CallToolResult: answer.Result, Err: err}
}
