// Package gateway_test puts real MCP clients and servers, and some that misbehave, around the real hubd.
package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

const modern, legacy = protocol.Modern, protocol.NewestLegacy

// oneUpstream is a config with the upstream "up", the trusted client "agent", and "asker", whose writes wait.
func oneUpstream(settings string) string {
	return `
state_dir: state
upstreams:
  up: {` + settings + `}
routes:
  main:
    listen: $listen(main)
    clients:
      agent: {key_hash: $key(agent), trusted: true, rate_limit: off}
      asker: {key_hash: $key(asker), hold: 10m, rate_limit: off}
    expose: {up: all}
`
}

// start also waits until each upstream is up and its tools are offered.
func start(t *testing.T, yaml string) *harness.Hub {
	t.Helper()
	h := harness.Start(t, yaml)
	testenv.Eventually(t, "the upstreams", func() bool {
		return !slices.ContainsFunc(h.Status().Upstreams, func(u api.UpstreamStatus) bool { return !u.Up })
	})
	return h
}

// npmFile returns the path of a file of an @modelcontextprotocol package.
func npmFile(t *testing.T, path string) string {
	return testenv.Tool(t, "npm/node_modules/@modelcontextprotocol/"+path)
}

// node runs with a home of its own, and with no proxy that could lead off loopback.
func node(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 4*testenv.Patience)
	t.Cleanup(cancel)
	program := testenv.Tool(t, "conda/bin/node")
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "NO_COLOR=1"}
	return cmd
}

// everything runs go-sdk's conformance fixture in one era, until stop or the end of the test.
func everything(t *testing.T, address, revision string) (stop func()) {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "bin/everything-server"), "-http="+address, fmt.Sprint("-stateless=", revision == modern))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	testenv.Eventually(t, "the everything-server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return stop
}

// answer writes a tool's reply.
type answer func(w http.ResponseWriter, r *http.Request, request protocol.Message)

func result(w io.Writer, request protocol.Message, json string) {
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, json)
}

func returns(json string) answer {
	return func(w http.ResponseWriter, _ *http.Request, request protocol.Message) { result(w, request, json) }
}

// rawUpstream is a server that writes its own bytes, as no SDK would let it. It returns the config's settings for it.
// Every call is answered by onCall; the tool "look" is a read, and "act" a write.
func rawUpstream(t *testing.T, revision string, onCall answer, moreTools ...string) string {
	tools := strings.Join(append(moreTools,
		`{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`, `{"name":"act","inputSchema":{"type":"object"}}`), ",")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := protocol.ParseRequest(body)
		w.Header().Set("Content-Type", protocol.JSONType)
		switch {
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case request.Method == source.CallTool:
			onCall(w, r, request)
		case request.Method == protocol.ListTools:
			result(w, request, `{"tools":[`+tools+`]}`)
		case request.Method == protocol.Discover && revision == modern:
			result(w, request, `{"supportedVersions":["`+modern+`"],"capabilities":{"tools":{}}}`)
		case request.Method == protocol.Initialize && revision != modern:
			result(w, request, `{"protocolVersion":"`+revision+`","capabilities":{"tools":{}}}`)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return "url: " + server.URL
}

// wire is a client that writes its own bytes.
type wire struct {
	t             *testing.T
	url, revision string
	header        http.Header
	// capabilities are declared in the modern era.
	capabilities string
	transport    *http.Transport
}

func newWire(t *testing.T, h *harness.Hub, client, revision string) *wire {
	c := &wire{t: t, url: h.URL("main"), revision: revision, capabilities: "{}", transport: &http.Transport{}, header: http.Header{
		"Authorization": {"Bearer " + harness.Key(client)}, "Content-Type": {protocol.JSONType},
		"Accept": {protocol.JSONType + ", " + protocol.StreamType}, protocol.HeaderVersion: {revision},
	}}
	t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

// with returns a client that sends these headers too, given as names and values.
func (c *wire) with(pairs ...string) *wire {
	other := *c
	other.header = c.header.Clone()
	for pair := range slices.Chunk(pairs, 2) {
		other.header.Set(pair[0], pair[1])
	}
	return &other
}

// reply is an HTTP response that is read as far as the test wants.
type reply struct {
	*http.Response

	t      *testing.T
	events *protocol.EventReader
}

func (c *wire) open(method string, body io.Reader) *reply {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*testenv.Patience)
	c.t.Cleanup(cancel)
	request := harness.Must(http.NewRequestWithContext(ctx, method, c.url, body))
	request.Header, request.Host = c.header, c.header.Get("Host")
	response, err := c.transport.RoundTrip(request) //nolint:bodyclose // the context ends with the test
	if err != nil {
		c.t.Fatal(err)
	}
	return &reply{Response: response, t: c.t, events: &protocol.EventReader{Source: bufio.NewReader(response.Body), Limit: 1 << 30}}
}

func (c *wire) post(body string) *reply {
	c.t.Helper()
	return c.open(http.MethodPost, strings.NewReader(body))
}

// send makes a request with the id 1, framed for the client's era.
func (c *wire) send(method, params string) *reply {
	c.t.Helper()
	object := harness.Must(rawjson.Parse([]byte(params)))
	if c.revision == modern {
		meta := object.Object("_meta").With(protocol.MetaVersion, rawjson.Quote(modern)).With(protocol.MetaCapabilities, []byte(c.capabilities))
		object = object.With("_meta", meta.JSON())
		c = c.with(protocol.HeaderMethod, method, protocol.HeaderName, protocol.EncodeHeader(object.Text(protocol.NameKey(method))))
	}
	return c.post(string((&protocol.Message{ID: []byte("1"), Method: method, Params: object}).Append(nil)))
}

func (c *wire) call(tool, arguments string) *reply {
	c.t.Helper()
	return c.send(source.CallTool, `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

// tools lists the client's tools, less the hub's own.
func (c *wire) tools() (names []string) {
	c.t.Helper()
	for _, entry := range harness.Must(rawjson.Elements(c.send(protocol.ListTools, "{}").result().Get("tools"))) {
		if name := harness.Must(rawjson.Parse(entry)).Text("name"); !strings.HasPrefix(name, "hub_") {
			names = append(names, name)
		}
	}
	return names
}

// next returns the next message, or false at the end of a stream.
func (r *reply) next() (protocol.Message, bool) {
	r.t.Helper()
	var data bytes.Buffer
	if r.Header.Get("Content-Type") != protocol.StreamType {
		harness.Must(data.ReadFrom(r.Body))
	} else if _, err := r.events.Next(&data); err == io.EOF { //nolint:errorlint // a wrapped one is no clean end
		return protocol.Message{}, false
	}
	message, err := protocol.ParseReply(data.Bytes())
	if err != nil {
		r.t.Fatalf("HTTP %d, and %v: %.300s", r.StatusCode, err, &data)
	}
	return message, true
}

// response skips notifications.
func (r *reply) response() protocol.Message {
	r.t.Helper()
	defer r.Body.Close()
	for {
		message, ok := r.next()
		if !ok {
			r.t.Fatal("the stream ended with no response")
		}
		if message.Method == "" {
			return message
		}
	}
}

func (r *reply) result() rawjson.Object {
	r.t.Helper()
	response := r.response()
	if response.Error != nil {
		r.t.Fatalf("HTTP %d, and the error %d: %s", r.StatusCode, response.Error.Code, response.Error.Message)
	}
	return response.Result
}

// says checks that the result's JSON holds each of the texts.
func (r *reply) says(texts ...string) rawjson.Object {
	r.t.Helper()
	result := r.result()
	harness.Contains(r.t, string(result.JSON()), texts...)
	return result
}

// refused checks the HTTP status, and that the error's JSON holds each of the texts.
func (r *reply) refused(status int, texts ...string) {
	r.t.Helper()
	response := r.response()
	if response.Error == nil || r.StatusCode != status {
		r.t.Fatalf("want HTTP %d and an error, got HTTP %d and %.500s", status, r.StatusCode, response.Append(nil))
	}
	harness.Contains(r.t, string(protocol.ErrorJSON(response.Error)), texts...)
}

// awaits reads a stream up to a notification.
func (r *reply) awaits(method string) protocol.Message {
	r.t.Helper()
	for {
		message, ok := r.next()
		if !ok {
			r.t.Fatalf("the stream ended before %s", method)
		}
		if message.Method == method {
			return message
		}
	}
}

// listen opens the client's stream of notifications, with resources to follow.
func (c *wire) listen(uris ...string) *reply {
	c.t.Helper()
	if c.revision == modern {
		filter := map[string]any{"toolsListChanged": true, "resourceSubscriptions": uris}
		stream := c.send(protocol.Listen, string(protocol.Fields(map[string]any{"notifications": filter}).JSON()))
		stream.awaits(protocol.Acknowledged)
		return stream
	}
	c = c.with(protocol.HeaderSession, "listener")
	for _, uri := range uris {
		c.send(protocol.Subscribe, `{"uri":"`+uri+`"}`).result()
	}
	return c.open(http.MethodGet, nil)
}

func inBothEras(t *testing.T, test func(t *testing.T, revision string)) {
	for _, revision := range []string{legacy, modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			test(t, revision)
		})
	}
}
