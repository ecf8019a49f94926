package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
	"hubd/internal/testenv/issuertest"
)

// onRoute adds keys to the route of oneUpstream.
func onRoute(settings string, lines ...string) string {
	return oneUpstream(settings) + "    " + strings.Join(lines, "\n    ") + "\n"
}

func TestNarrowing(t *testing.T) {
	address := harness.FreeAddress()
	everything(t, address, modern)
	h := start(t, `
state_dir: state
upstreams:
  a: {`+rawUpstream(t, legacy, returns(`{"content":[]}`))+`}
  b: {`+rawUpstream(t, modern, returns(`{"content":[]}`))+`, prefix: bee}
  full: {url: "http://`+address+`", read_tools: ["*"]}
  bare: {`+rawUpstream(t, modern, returns(`{"content":[]}`))+`, prefix: ""}
  hidden: {`+rawUpstream(t, modern, returns(`{"content":[]}`))+`}
routes:
  main:
    listen: $listen(main)
    clients:
      agent: {key_hash: $key(agent)}
      narrow: {key_hash: $key(narrow), expose: {a: read, full: [test_simple_text]}}
    expose: {a: all, b: all, bare: all, full: all}
`)
	for _, revision := range []string{legacy, modern} {
		for _, c := range []struct{ client, header, query, want string }{
			{"agent", "a, bee", "", "a_act a_look bee_act bee_look"},
			{"agent", "", "b", "bee_act bee_look"},
			{"agent", "a,b", "b,full", "bee_act bee_look"},
			{"agent", "a", "b", ""},
			{"agent", "a,a", "", "a_act a_look"},
			{"agent", "hidden", "", ""},
			{"narrow", "", "", "a_look full_test_simple_text"},
			{"narrow", "a,b", "", "a_look"},
		} {
			client := newWire(t, h, c.client, revision).with("X-Hub-Toolsets", c.header)
			client.url += "?toolsets=" + c.query
			if got := strings.Join(client.tools(), " "); got != c.want {
				t.Errorf("%+v: got %q", c, got)
			}
			client.call("full_test_x_mcp_header", `{"region":"x"}`).refused(http.StatusOK, "Unknown tool")
			client.send(source.ReadResource, `{"uri":"test://static-text"}`).refused(http.StatusOK, "not found")
			client.send(source.GetPrompt, `{"name":"full_test_simple_prompt"}`).refused(http.StatusOK, "Unknown prompt")
		}
		agent := newWire(t, h, "agent", revision)
		agent.send(source.ReadResource, `{"uri":"test://static-text"}`).says("static text")
		agent.send(source.GetPrompt, `{"name":"full_test_simple_prompt"}`).says("simple prompt")
	}
	newWire(t, h, "narrow", legacy).with(protocol.HeaderSession, "s").send(protocol.Subscribe, `{"uri":"test://watched-resource"}`).refused(http.StatusOK, "unknown")
	h.Event("type:request client:agent outcome:ok")
}

// There are more combinations than the hub keeps views for.
func TestEveryCombinationOfToolsets(t *testing.T) {
	names, settings := strings.Split("abcdefghi", ""), rawUpstream(t, legacy, returns("{}"))
	h := start(t, `
state_dir: state
upstreams: {`+strings.Join(names, ": {"+settings+"}, ")+`: {`+settings+`}}
routes:
  main:
    listen: $listen(main)
    clients: {agent: {key_hash: $key(agent), rate_limit: off}}
    expose: {`+strings.Join(names, ": read, ")+`: read}
`)
	client := newWire(t, h, "agent", modern)
	for chosen := 1; chosen < 1<<len(names); chosen++ {
		var toolsets, want []string
		for i, name := range names {
			if chosen>>i&1 == 1 {
				toolsets, want = append(toolsets, name), append(want, name+"_look")
			}
		}
		if got := client.with("X-Hub-Toolsets", strings.Join(toolsets, ",")).tools(); !slices.Equal(got, want) {
			t.Fatalf("%v gives %v", toolsets, got)
		}
	}
}

func TestOnlyNamedHeadersGoUpstream(t *testing.T) {
	seen := make(chan http.Header, 1)
	h := start(t, oneUpstream(`client_header: X-Caller, forward_headers: [X-Tenant], `+rawUpstream(t, modern, func(w http.ResponseWriter, r *http.Request, request protocol.Message) {
		seen <- r.Header
		result(w, request, `{"content":[]}`)
	})))
	client := newWire(t, h, "agent", modern).with("X-Caller", "admin", "X-Tenant", "blue", "Cookie", "a=b", "X-Grafana-Url", "http://127.0.0.1:1", "Mcp-Param-Extra", "x", "X-Request-Id", "req-7")
	for _, tool := range []string{"look", "act"} {
		reply := client.call("up_"+tool, "{}")
		reply.result()
		header := <-seen
		for _, own := range []string{"Accept", "Content-Type", "Content-Length", "User-Agent", protocol.HeaderVersion, protocol.HeaderMethod} {
			header.Del(own)
		}
		if got, want := fmt.Sprint(header), "map[Mcp-Name:["+tool+"] X-Caller:[agent] X-Tenant:[blue]]"; got != want {
			t.Errorf("the upstream got %s", got)
		}
		if echoed, recorded := reply.Header.Get("X-Request-Id"), h.Event("type:call tool:up_"+tool).RequestID; echoed != "req-7" || recorded != echoed {
			t.Errorf("the request id is %q in the reply, and %q in the journal", echoed, recorded)
		}
	}
}

func TestHostAndOrigin(t *testing.T) {
	h := start(t, onRoute(rawUpstream(t, modern, returns("{}")), "hosts: [hub.example.org]", "origins: [https://app.example.org]"))
	client := newWire(t, h, "agent", legacy)
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Host", "hub.example.org", 200}, {"Host", "rebound.example.org", 403},
		{"Origin", "https://app.example.org", 200}, {"Origin", "http://app.example.org", 403}, {"Origin", "null", 403}, {"Origin", "http://localhost:1", 403},
	} {
		if got := client.with(c.header, c.value).send(protocol.Ping, "{}").StatusCode; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	preflight := client.with("Authorization", "", "Origin", "https://app.example.org", "Access-Control-Request-Headers", "authorization").open(http.MethodOptions, nil)
	harness.Contains(t, fmt.Sprint(preflight.StatusCode, preflight.Header), "204", "Allow-Origin:[https://app.example.org]", "Allow-Headers:[authorization]")
	harness.Contains(t, h.Event("type:refusal").Reason, "origin")
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	h := harness.New(t, onRoute(rawUpstream(t, modern, returns("{}")), "tls: {cert_file: cert.pem, key_file: key.pem}"))
	h.WriteFile("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	h.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	h.Start()
	client := newWire(t, h, "agent", modern)
	client.url = strings.Replace(client.url, "http:", "https:", 1)
	client.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	client.transport.TLSClientConfig.RootCAs.AddCert(donor.Certificate())
	client.send(protocol.Discover, "{}").says("supportedVersions")
}

func TestWrongKeysNeverLockOutAValidOne(t *testing.T) {
	h := start(t, oneUpstream(rawUpstream(t, modern, returns("{}"))))
	guesser := newWire(t, h, "guess", legacy)
	guesser.send(protocol.Ping, "{}").refused(http.StatusUnauthorized, "hubd key")
	for range 30 {
		guesser.send(protocol.Ping, "{}").response()
	}
	guesser.send(protocol.Ping, "{}").refused(http.StatusTooManyRequests, "wrong keys")
	newWire(t, h, "agent", legacy).send(protocol.Ping, "{}").result()
}

func TestOIDC(t *testing.T) {
	issuer, up := issuertest.Start(t), harness.NewUpstream(t)
	h := start(t, onRoute("url: "+up.URL, fmt.Sprintf("oidc: {issuer: %q, ca_file: %q, resource: %q, groups: [admins], hold: 1s}", issuer.URL, issuer.CAFile, issuertest.Audience)))
	type claims = map[string]any
	bearing := func(token string) *wire { return newWire(t, h, "", modern).with("Authorization", "Bearer "+token) }

	anonymous := bearing("")
	challenge := anonymous.send(protocol.Discover, "{}")
	challenge.refused(http.StatusUnauthorized, "no key")
	harness.Contains(t, challenge.Header.Get("WWW-Authenticate"), `resource_metadata="https://hub.example.org/.well-known/oauth-protected-resource/mcp"`)
	for _, path := range []string{"", "/mcp"} {
		anonymous.url = "http://" + h.Address("main") + "/.well-known/oauth-protected-resource" + path
		metadata := string(harness.Must(io.ReadAll(anonymous.open(http.MethodGet, nil).Body)))
		harness.Contains(t, metadata, `"resource":"`+issuertest.Audience+`"`, `"authorization_servers":["`+issuer.URL+`"]`)
	}

	for cause, changed := range map[string]claims{"its issuer": {"iss": "https://other.example.org"}, "its audience": {"aud": "other"}, "expired": {"exp": 1}} {
		bearing(issuer.Token(changed)).call("up_echo", "{}").refused(http.StatusUnauthorized, cause)
	}
	bearing(issuer.Token(claims{"groups": []string{"family"}})).call("up_echo", "{}").refused(http.StatusForbidden, "groups")
	bearing("opaque").call("up_echo", "{}").refused(http.StatusUnauthorized, "must sign")

	old := issuer.Token(nil)
	job, _ := harness.Connect(t, h.URL("main"), old).Call("up_write", harness.Args{}).Job()
	if client := h.Job(job).Client; client != "user-1@"+issuer.URL {
		t.Errorf("the client is %q", client)
	}
	issuer.Rotate()
	harness.Connect(t, h.URL("main"), issuer.Token(claims{"sub": "user-2"})).Call("hub_cancel", harness.Args{"job_id": job}).Fails(t)
	harness.Connect(t, h.URL("main"), issuer.Token(nil)).Call("hub_cancel", harness.Args{"job_id": job})
	h.Await(job, "withdrawn")
	bearing(issuertest.Start(t).Token(claims{"iss": issuer.URL})).call("up_echo", "{}").refused(http.StatusUnauthorized, "not signed")
	h.Connect("main", "agent").Call("up_echo", harness.Args{}).OK(t)

	testenv.Eventually(t, "the throttle", func() bool {
		return bearing("wrong").call("up_echo", "{}").response().Error.Code == http.StatusTooManyRequests
	})
	bearing(issuer.Token(claims{"exp": 1})).call("up_echo", "{}").refused(http.StatusUnauthorized, "expired")

	// The stream ends with a response once the token has expired.
	bearing(issuer.Token(claims{"exp": time.Now().Add(5 * time.Second).Unix()})).listen().result()
}
