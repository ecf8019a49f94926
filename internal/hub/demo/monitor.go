package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// monitor is the sample upstream: an ordinary MCP server that knows nothing of the hub.
type monitor struct{ servers string }

type hostArgs struct {
	Host string `json:"host" jsonschema:"media-1 or media-2"`
}

type serviceArgs struct {
	Host string `json:"host" jsonschema:"media-1 or media-2"`
	Name string `json:"name" jsonschema:"The service, such as ollama."`
	// The hub shows a call's reason to the operator.
	Reason string `json:"reason,omitempty" jsonschema:"Why, in a sentence."`
}

func startMonitor(servers string) *httptest.Server {
	m := monitor{servers: servers}
	server := mcp.NewServer(&mcp.Implementation{Name: "sample-monitor", Version: "1"}, nil)
	read := &mcp.ToolAnnotations{ReadOnlyHint: true}
	addTool(server, &mcp.Tool{Name: "query_logs", Description: "Read a server's log.", Annotations: read}, m.queryLogs)
	addTool(server, &mcp.Tool{Name: "read_settings", Description: "Read jellyfin's settings on a server.", Annotations: read}, m.readSettings)
	addTool(server, &mcp.Tool{Name: "restart_service", Description: "Restart a service on a server."}, m.recorder("restarted"))
	addTool(server, &mcp.Tool{Name: "silence_alert", Description: "Silence a service's alert for an hour."}, m.recorder("had its alert silenced"))
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func addTool[A any](server *mcp.Server, tool *mcp.Tool, run func(A) (string, error)) {
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, args A) (*mcp.CallToolResult, any, error) {
		text, err := run(args)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	})
}

func (m monitor) path(host, name string) (string, error) {
	if !slices.Contains([]string{"media-1", "media-2"}, host) {
		return "", fmt.Errorf("no server is named %q: there are media-1 and media-2", host)
	}
	return filepath.Join(m.servers, host, name), nil
}

func (m monitor) read(host, name string) (string, error) {
	path, err := m.path(host, name)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

func (m monitor) queryLogs(args hostArgs) (string, error) { return m.read(args.Host, "services.log") }

// readSettings returns an API key with the rest, for the hub to mask.
func (m monitor) readSettings(args hostArgs) (string, error) {
	return m.read(args.Host, "jellyfin.env")
}

// recorder is a write whose whole effect is a line in the server's log.
func (m monitor) recorder(event string) func(serviceArgs) (string, error) {
	return func(args serviceArgs) (string, error) {
		path, err := m.path(args.Host, "services.log")
		if err != nil {
			return "", err
		}
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return "", err
		}
		line := fmt.Sprintf("%q %s at %s", args.Name, event, time.Now().Format(time.TimeOnly))
		_, err = fmt.Fprintln(log, line)
		return line, errors.Join(err, log.Close())
	}
}
