package gateway_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"hubd/e2e/harness"
)

// withKey adds the key that the suite has no option for, and leaves Host and Origin alone.
func withKey(t *testing.T, h *harness.Hub) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: h.Address("main")})
	proxy.Transport, proxy.FlushInterval = harness.Bearer{Key: harness.Key("agent"), Next: &http.Transport{}}, -1
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick reply closes the request's body under the proxy, which then drops the reply.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/mcp"
}

var summaryLine = regexp.MustCompile(`(?m)^✓ ([\w-]+): [1-9]\d* passed, 0 failed`)

// The suite itself fails on a miss that the baseline lacks, and on an entry that now passes.
func TestConformance(t *testing.T) {
	unscored := map[string][]string{
		modern: {"http-header-validation", "http-custom-header-server-validation", "json-schema-2020-12"},
		legacy: {"server-session-lifecycle", "json-schema-2020-12"},
	}
	for _, c := range []struct{ name, client, upstream, settings, baseline string }{
		{"modern to modern", modern, modern, `read_tools: ["*"]`, "modern"},
		{"modern to modern, as jobs", modern, modern, `read_tools: []`, "modern"},
		{"legacy to legacy", legacy, legacy, `read_tools: ["*"]`, "legacy-client"},
		{"legacy to legacy, as jobs", legacy, legacy, `read_tools: []`, "legacy-client"},
		{"legacy to modern", legacy, modern, `read_tools: ["*"]`, "legacy-client"},
		{"modern to legacy", modern, legacy, `read_tools: ["*"]`, "modern-to-legacy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			address := harness.FreeAddress()
			everything(t, address, c.upstream)
			h := start(t, oneUpstream(`url: "http://`+address+`", prefix: "", `+c.settings))
			if spoken := h.Status().Upstreams[0].Protocol; spoken != c.upstream {
				t.Fatalf("the hub speaks %s to the upstream", spoken)
			}
			baseline := filepath.Join(harness.Must(os.Getwd()), "testdata", "baseline-"+c.baseline+".yaml")
			output := harness.Run(t, node(t, npmFile(t, "conformance/dist/index.js"),
				"server", "--url", withKey(t, h), "--requirements", c.client, "--expected-failures", baseline))
			var passed []string
			for _, match := range summaryLine.FindAllStringSubmatch(output.OK(t), -1) {
				passed = append(passed, match[1])
			}
			for _, scenario := range unscored[c.client] {
				if !slices.Contains(passed, scenario) {
					t.Errorf("%s did not pass:\n%s", scenario, output.Stdout)
				}
			}
		})
	}
}
