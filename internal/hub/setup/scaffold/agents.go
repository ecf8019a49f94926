package scaffold

import (
	"fmt"
	"net"
	"strings"

	"hubd/internal/hub/config"
)

// Agent is a well-known MCP client with a fresh key of its own, so that the console shows which one asks.
type Agent struct {
	Name, Key, Hash string

	// howTo takes the URL, the key, and the URL as a shell word.
	howTo string
}

// NewAgents returns Claude Code, Cursor, Codex and the MCP Inspector.
func NewAgents() []Agent {
	agents := []Agent{
		{Name: "claude_code", howTo: `Claude Code
  claude mcp add --transport http hubd %[3]s --header "Authorization: Bearer %[2]s"`},
		{Name: "cursor", howTo: `Cursor, in ~/.cursor/mcp.json
  {"mcpServers": {"hubd": {"url": %[1]q, "headers": {"Authorization": "Bearer %[2]s"}}}}`},
		{Name: "codex", howTo: `Codex, in ~/.codex/config.toml
  [mcp_servers.hubd]
  url = %[1]q
  http_headers = { Authorization = "Bearer %[2]s" }`},
		{Name: "inspector", howTo: `MCP Inspector
  npx @modelcontextprotocol/inspector@2 --cli %[3]s --transport http --header "Authorization: Bearer %[2]s" --method tools/list`},
	}
	for i := range agents {
		agents[i].Key, agents[i].Hash = config.NewKey()
	}
	return agents
}

// Connections tells how to point each agent at the route on an address.
func Connections(listen string, encrypted bool, agents []Agent) string {
	url := "http://" + localAddress(listen) + "/mcp"
	if encrypted {
		url = strings.Replace(url, "http", "https", 1)
	}
	var text strings.Builder
	text.WriteString("Connect an agent. Each has its own key, shown only now; `hubd key` makes more.\n")
	for _, agent := range agents {
		fmt.Fprintf(&text, "\n"+agent.howTo+"\n", url, agent.Key, Shell(url))
	}
	return text.String()
}

// localAddress returns where this machine reaches a listener, which may be on every interface.
func localAddress(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
