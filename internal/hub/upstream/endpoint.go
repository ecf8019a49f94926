package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

const (
	dialTimeout = 10 * time.Second
	idleConns   = 256
	readIdle    = 90 * time.Second
	// jobIdle is below any server's keep-alive time. A job must not be written to a
	// connection that the server is just closing, since it could not be sent again.
	jobIdle = time.Second
	// maxErrorBody is how much of an HTTP error is read, and maxErrorText how much is quoted.
	maxErrorBody = 64 << 10
	maxErrorText = 300
)

// endpoint sends HTTP requests to one server, with its credentials.
type endpoint struct {
	// address changes only in the handshake.
	address      *url.URL
	settings     []*setting
	clientHeader string
	userAgent    []string
	masker       *mask.Masker
	reads, jobs  pool
}

func newEndpoint(cfg *config.Upstream, opts Options) (*endpoint, error) {
	address, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, unsentf("its url cannot be parsed")
	}
	trust, err := config.ClientTLS(cfg.CAFile)
	if err != nil {
		return nil, unsentf("%v", err)
	}
	e := &endpoint{
		address: address, clientHeader: http.CanonicalHeaderKey(cfg.ClientHeader), masker: opts.Masker,
		userAgent: []string{strings.TrimSuffix("hubd/"+opts.Version, "/")},
		reads:     newPool(address, trust, readIdle), jobs: newPool(address, trust, jobIdle),
	}
	for name, value := range cfg.Headers {
		e.settings = append(e.settings, &setting{header: http.CanonicalHeaderKey(name), value: value, masker: opts.Masker})
	}
	if cfg.IsSet() {
		e.settings = append(e.settings, &setting{header: "Authorization", prefix: "Bearer ", value: config.Value{Token: cfg.Token}, masker: opts.Masker})
	}
	return e, nil
}

func (e *endpoint) closeIdle() {
	e.reads.CloseIdleConnections()
	e.jobs.CloseIdleConnections()
}

// header starts a request's header. The client's come first, so that they override nothing.
func (e *endpoint) header(call *source.Call) (http.Header, error) {
	header := make(http.Header, 8)
	header["User-Agent"] = e.userAgent
	if call != nil {
		for name, values := range call.Header {
			if name = http.CanonicalHeaderKey(name); !strings.HasPrefix(name, "Mcp-") && name != e.clientHeader {
				header[name] = values
			}
		}
		if call.Trace.Parent != "" {
			header["Traceparent"] = []string{protocol.EncodeHeader(call.Trace.Parent)}
		}
	}
	for _, s := range e.settings {
		values, err := s.current()
		if err != nil {
			return nil, unsentf("%v", err)
		}
		header[s.header] = values
	}
	if call != nil && e.clientHeader != "" {
		header[e.clientHeader] = []string{protocol.EncodeHeader(call.Client)}
	}
	return header, nil
}

// do makes one request. A response with any status is no error.
func (e *endpoint) do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte, job bool) (*http.Response, error) {
	transport := e.reads
	if job {
		transport = e.jobs
	}
	for retried := false; ; retried = true {
		request := &http.Request{Method: method, URL: address, Header: header, Host: header.Get("Host")}
		if body != nil {
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		response, used, err := transport.send(ctx, request)
		switch {
		case err == nil:
			return response, nil
		case used == noConn:
			return nil, unsentf("%v", err)
		case job || retried || used == newConn || ctx.Err() != nil:
			return nil, broken(ctx, err)
		}
	}
}

// broken explains an error in the midst of an exchange.
func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the connection broke before the reply was complete: %w", err)
}

// moved follows a redirect within the same origin, as from /mcp to /mcp/. Any other could leak the token.
func (e *endpoint) moved(response *http.Response) bool {
	target, err := response.Location()
	if !repeatsRequest(response.StatusCode) || err != nil || !sameOrigin(target, e.address) {
		return false
	}
	e.address = target
	return true
}

func repeatsRequest(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

func readError(response *http.Response) []byte {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody)) // the status says enough
	return body
}

// statusError explains an HTTP error. Only a 4xx or a redirect shows that nothing was done:
// a 5xx may come from a proxy that gave up on a call that is still running.
func (e *endpoint) statusError(status int, body []byte) error {
	text := strings.TrimSpace(fmt.Sprintf("it answered HTTP %d %s", status, http.StatusText(status)))
	said := string(body)
	if envelope, err := rawjson.Parse(body); err == nil && envelope.Object("error").Text("message") != "" {
		said = envelope.Object("error").Text("message")
	}
	if said = strings.Join(strings.Fields(e.masker.Text(said)), " "); said != "" && said[0] != '<' {
		text += fmt.Sprintf(" (%.*s)", maxErrorText, said)
	}
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		text += "; check its token in the hub's config, and the hosts that it allows"
	case status/100 == 3:
		text += "; set its url to where that leads"
	}
	if status/100 == 4 || repeatsRequest(status) {
		return &unsent{status: status, text: text}
	}
	return errors.New(text)
}

func hasType(response *http.Response, mediaType string) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), mediaType)
}
