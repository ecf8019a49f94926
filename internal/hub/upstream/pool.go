package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// use says how far a request got. With noConn it certainly was not sent.
type use int32

const (
	noConn use = iota
	newConn
	reusedConn
)

// pool sends each request at most once, on connections to one origin.
type pool interface {
	send(ctx context.Context, request *http.Request) (*http.Response, use, error)
	CloseIdleConnections()
}

func newPool(address *url.URL, trust *tls.Config, idleFor time.Duration) pool {
	anyRequest := general{&http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig: trust.Clone(), TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: idleFor, MaxResponseHeaderBytes: maxErrorBody,
	}}
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: address}); address.Scheme == "http" && proxy == nil && err == nil {
		return &direct{address: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80")), idleFor: idleFor, large: anyRequest}
	}
	return anyRequest
}

// general is net/http's own client, for TLS, proxies and large bodies. Without GetBody it has no way to send a body a second time.
type general struct{ *http.Transport }

func (g general) send(ctx context.Context, request *http.Request) (*http.Response, use, error) {
	var used atomic.Int32
	response, err := g.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(conn httptrace.GotConnInfo) {
		if used.Store(int32(newConn)); conn.Reused {
			used.Store(int32(reusedConn))
		}
	}})))
	return response, use(used.Load()), err
}
