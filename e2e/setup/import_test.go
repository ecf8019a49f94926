package setup_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

// guarded is an upstream with the given reads that wants a token, and remembers who it was told is calling.
func guarded(t *testing.T, token string, caller *atomic.Value, reads ...string) string {
	t.Helper()
	upstream := harness.NewUpstream(t)
	upstream.RemoveTools("echo", "slow")
	for _, name := range reads {
		upstream.Add(name, true, func(context.Context, string) string { return "from " + name })
	}
	proxy := httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(strings.TrimSuffix(upstream.URL, "/mcp"))))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		if name := r.Header.Get("X-Hub-Client"); name != "" {
			caller.Store(name)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { front.CloseClientConnections(); front.Close() })
	return front.URL
}

func TestAgentgatewaysClientsKeepTheirKeysAndTools(t *testing.T) {
	var caller atomic.Value
	sample := strings.NewReplacer(
		"http://127.0.0.1:8001", guarded(t, "backends-token", &caller, "query"),
		"http://127.0.0.1:8002", guarded(t, "backends-token", &caller, "query", "admin"),
		"http://127.0.0.1:8003", guarded(t, "backends-token", &caller, "logs"),
		"http://127.0.0.1:8004", guarded(t, "backends-token", &caller, "logs", "plan"),
		"http://127.0.0.1:8123", guarded(t, "home-assistant-token", &caller, "GetLiveContext", "GetDateTime"),
		"http://127.0.0.1:5678", guarded(t, "workflows-token", &caller, "search_workflows"),
		"http://127.0.0.1:3100", "http://"+harness.FreeAddress(),
		"127.0.0.1:15020", harness.FreeAddress(),
	).Replace(readFile(t, checkout+"/internal/hub/setup/importer/testdata/agentgateway.yaml"))
	h := emptyHub(t)
	h.WriteFile("old/agentgateway.yaml", sample)
	for name, token := range map[string]string{"backends": "backends-token", "ha": "home-assistant-token", "n8n": "workflows-token"} {
		h.WriteFile("old/secrets/"+name, token+"\n")
	}
	imported := hubd(t, h, "import", "old/agentgateway.yaml")
	harness.Contains(t, imported.Stderr, "Everything was carried over", "claude_code on route control (:4100)")
	// The ports are kept, on every interface; a test may not take those.
	h.WriteConfig(strings.NewReplacer(`":4000"`, "$listen(read)", `":4100"`, "$listen(control)", `":4200"`, "$listen(autonomous)").Replace(imported.OK(t)))
	h.Start()
	testenv.Eventually(t, "every upstream", func() bool { return len(h.Events("type:upstream outcome:up")) == 6 })

	for _, client := range []string{"oauth_proxy", "observer"} {
		hasTools(t, h.Connect("read", client), "grafana_query grafana_write homeassistant_GetLiveContext n8n_search_workflows ops_logs ops_write")
	}
	hasTools(t, h.Connect("control", "claude_code"), "grafana_admin grafana_query grafana_write homeassistant_GetDateTime homeassistant_GetLiveContext "+
		"homeassistant_write n8n_search_workflows n8n_write ops_logs ops_plan ops_write")
	assistant := h.Connect("autonomous", "assistant")
	hasTools(t, assistant, "grafana_query grafana_write homeassistant_GetLiveContext n8n_search_workflows ops_logs ops_plan ops_write")
	assistant.Call("ops_plan", map[string]any{}).OK(t, "from plan")
	if name := caller.Load(); name != "assistant" {
		t.Errorf("the upstream was told that %v calls", name)
	}
	written := assistant.Go("ops_write", map[string]any{})
	h.Approve(h.Pending())
	assistant.Finish(written()).OK(t)
}

func TestAClientsServersWorkBehindTheHub(t *testing.T) {
	node, server := testenv.Tool(t, "conda/bin/node"), testenv.Tool(t, "npm/node_modules/.bin/mcp-server-filesystem")
	h := emptyHub(t)
	note := h.WriteFile("project/notes/todo.txt", "water the plants")
	h.WriteFile("project/.cursor/mcp.json", `{"mcpServers": {
		"notes": {"command": "`+node+`", "args": ["`+server+`", "notes"], "includeTools": ["read_text_file"]},
		"wiki": {"url": "`+guarded(t, "inline-token", new(atomic.Value), "search")+`/mcp", "headers": {"Authorization": "Bearer inline-token"}}
	}}`)
	report := hubd(t, h, "import", "project/.cursor/mcp.json", "--output", "hubd.yaml")
	converted := readFile(t, h.ConfigPath())
	if report.OK(t) != "" || strings.Contains(converted+report.Stderr, "inline-token") || harness.Must(os.Stat(filepath.Join(h.Dir, "secrets/wiki"))).Mode() != 0o600 {
		t.Fatalf("the secret is not private:\n%s%s", converted, report.Stderr)
	}
	h.WriteConfig(strings.Replace(converted, `"127.0.0.1:4100"`, "$listen(main)", 1))
	h.Start()
	testenv.Eventually(t, "both upstreams", func() bool { return len(h.Events("type:upstream outcome:up")) == 2 })
	agent := harness.Connect(t, h.URL("main"), find(t, `(hub_[\w-]{43})`, report.Stderr))
	hasTools(t, agent, "notes_read_text_file wiki_search wiki_write")
	agent.Call("notes_read_text_file", map[string]any{"path": note}).OK(t, "water the plants")
}
