package importer_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/config"
)

const (
	keys      = "apiKey: {mode: strict, keys: [{key: a-key, metadata: {client: a}}, {key: b-key, metadata: {client: b, role: admin}}]}, "
	oneTarget = `{name: x, mcp: {host: "http://127.0.0.1:8001/mcp"}}`
)

func gateway(policies, targets string) string {
	return fmt.Sprintf(`binds:
- port: 4000
  listeners:
  - routes:
    - name: main
      policies: {%s}
      backends:
      - mcp:
          targets: [%s]
`, policies, targets)
}

func TestTheSampleConvertsWhole(t *testing.T) {
	sample, err := config.ReadText("testdata/agentgateway.yaml")
	same(t, err, nil)
	result := convert(t, "agentgateway.yaml", sample)
	noted(t, result)
	cfg := result.Config
	same(t, []string{cfg.Metrics.Listen, cfg.Tracing.Endpoint}, []string{"127.0.0.1:15020", "http://127.0.0.1:3100/api/public/otel"})

	var got []string
	for _, name := range slices.Sorted(maps.Keys(cfg.Routes)) {
		route := cfg.Routes[name]
		got = append(got, fmt.Sprint(name, route.Listen, slices.Sorted(maps.Keys(route.Clients))))
		for client, settings := range route.Clients {
			same(t, settings.KeyHash, config.KeyHashes{sha256.Sum256([]byte(client + "-key"))})
		}
		for _, source := range slices.Sorted(maps.Keys(route.Expose)) {
			u := cfg.Upstreams[source]
			got = append(got, strings.TrimSpace(fmt.Sprintln(*u.Prefix, u.URL[17:], filepath.Base(u.TokenFile), route.Expose[source], u.ClientHeader)))
		}
	}
	same(t, strings.Join(got, "\n"), `autonomous:4200[agents assistant]
grafana 8001/mcp backends {false false [*]}
homeassistant 8123/api/mcp ha {false false [GetLiveContext]}
n8n 5678/mcp-server/http n8n {false false [search_workflows]}
ops 8004/mcp backends {false false [*]} x-hub-client
control:4100[claude_code]
grafana 8002/mcp backends {true false []}
homeassistant 8123/api/mcp ha {true false []}
n8n 5678/mcp-server/http n8n {true false []}
ops 8004/mcp backends {true false []} x-hub-client
read:4000[oauth_proxy observer]
grafana 8001/mcp backends {false false [*]}
homeassistant 8123/api/mcp ha {false false [GetLiveContext]}
n8n 5678/mcp-server/http n8n {false false [search_workflows]}
ops 8003/mcp backends {false false [*]} x-hub-client`)
	same(t, strings.Count(result.YAML, "token_file: secrets/"), 6)
	same(t, strings.Contains(result.Report, `  agents, assistant on route autonomous (:4200)
    before  grafana_*, ops_*, homeassistant_GetLiveContext, n8n_search_workflows
    after   grafana_*, ops_*, homeassistant_GetLiveContext, n8n_search_workflows
`), true)
}

func TestWhatMayHaveRestrictedAccessClosesTheRoute(t *testing.T) {
	plain := gateway(keys, oneTarget)
	for name, text := range map[string]string{
		"jwtAuth":       gateway(keys+"jwtAuth: {issuer: a}", oneTarget),
		"authorization": gateway(keys+"authorization: {rules: ['source.address == \"10.0.0.1\"']}", oneTarget),
		"fromTheFuture": gateway(keys+"fromTheFuture: true", oneTarget),
		"extAuthz":      strings.Replace(plain, "  - routes:", "  - policies: {extAuthz: {host: a}}\n    routes:", 1),
		"root":          strings.Replace(plain, "  - routes:", "  - tls: {cert: a, key: b, root: c}\n    routes:", 1),
		"headers":       strings.Replace(plain, "      backends:", "      matches: [{headers: [{name: a}]}]\n      backends:", 1),
		"policies":      plain + "policies: [{name: a}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, "config.yaml", text)
			same(t, result.Config.Routes["main"].Expose, map[string]config.Expose{})
			noted(t, result, `"`+name+`" is not carried over`)
			same(t, strings.Contains(result.Report, "after   none"), true)
		})
	}
}

func TestAnOpenGatewayGetsFreshKeys(t *testing.T) {
	result := convert(t, "config.yaml", `mcp:
  port: 3000
  policies: {cors: {allowOrigins: ["*", "https://app.example.org"]}}
  targets:
  - {name: everything, stdio: {cmd: npx, args: [server-everything]}}
`)
	route := result.Config.Routes["main"]
	same(t, []any{route.Listen, route.Origins, len(route.Clients), *result.Config.Upstreams["everything"].Prefix},
		[]any{":3000", []string{"https://app.example.org"}, 4, ""})
	noted(t, result, "has no key to carry over", "wildcard origin", "no longer inherits")
	same(t, strings.Contains(result.Report, "http://127.0.0.1:3000/mcp --header \"Authorization: Bearer hub_"), true)
}

func TestKeys(t *testing.T) {
	result := convert(t, "config.yaml", gateway(`localRateLimit: [{maxTokens: 10, tokensPerFill: 10, fillInterval: 60s}], apiKey: {
        location: {header: {name: x-key}}, keys: [
        {key: `+planted+`, metadata: {client: a}}, {key: rotated, metadata: {client: a}},
        {key: other, metadata: {client: a, role: admin}},
        {key: $FROM_THE_ENVIRONMENT}]}`, oneTarget))
	clients := result.Config.Routes["main"].Clients
	same(t, slices.Sorted(maps.Keys(clients)), []string{"a", "a_2"})
	same(t, clients["a"].KeyHash, config.KeyHashes{sha256.Sum256([]byte(planted)), sha256.Sum256([]byte("rotated"))})
	same(t, clients["a"].RateLimit, config.Rate{Calls: 5, Per: time.Minute})
	noted(t, result, "without a key were let in", "rate limit is shared out", "Authorization: Bearer", "line 10: this key is left out")
}

func TestTargets(t *testing.T) {
	result := convert(t, "config.yaml", gateway(keys+"backendAuth: {key: {file: shared}}", `
            {name: a, sse: {host: a.example.org, port: 8443, path: /sse}, policies: {backendTLS: {root: ca.pem}, backendAuth: {key: `+planted+`}}},
            {name: b, mcp: {host: "http://b/mcp"}, policies: {backendAuth: {key: $B_TOKEN}, requestHeaderModifier: {set: {x-read-only: "true"}}}},
            {name: c, mcp: {host: "http://c/mcp"}, policies: {transformations: {request: {set: {x-role: apiKey.role}}}}},
            {name: d, mcp: {host: "http://d/mcp"}, policies: {backendAuth: {passthrough: {}}}},
            {name: e, openapi: {host: e}},
            {name: f, mcp: {host: "f:8000"}}`))
	a, b := result.Config.Upstreams["a"], result.Config.Upstreams["b"]
	f := result.Config.Upstreams["f"]
	same(t, []any{len(result.Config.Upstreams), f.URL, filepath.Base(f.TokenFile)}, []any{3, "http://f:8000", "shared"})
	same(t, []string{a.URL, a.Transport, filepath.Base(a.CAFile), read(t, a.Token)}, []string{"https://a.example.org:8443/sse", "sse", "ca.pem", planted})
	same(t, []string{b.TokenEnv, b.Headers["x-read-only"].Text}, []string{"B_TOKEN", "true"})
	noted(t, result, `"c" is left out: "x-role"`, `"d" is left out: "passthrough"`, `"e" is left out`)
	same(t, strings.Contains(result.Report, "before  a_*, b_*, c_*, d_*, e_*, f_*\n    after   a_*, b_*, f_*\n"), true)
}
