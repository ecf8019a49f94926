// Package docker speaks to one Docker Engine, directly or through a proxy.
//
// It acts only on full container ids, so no caller's text reaches a URL or the engine's
// own lookup, which takes any prefix of an id for a name. Nothing it returns is masked.
package docker

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"
)

// Engine is a connection for one operation. Each agrees on the API version anew,
// since an engine that was upgraded may no longer speak the old one.
type Engine struct {
	api *client.Client
	// lastStatus tells the engine's own failure from a gateway's, which the client's errors do not.
	lastStatus atomic.Int32
}

// Connect reaches the engine at a unix://, tcp://, http:// or https:// address.
func Connect(ctx context.Context, address string) (*Engine, error) {
	host, tls := Host(address)
	if tls {
		return connect(ctx, client.WithHost(host), client.WithScheme("https"))
	}
	return connect(ctx, client.WithHost(host))
}

// Host spells an address as DOCKER_HOST does, which has no scheme for TLS.
func Host(address string) (host string, tls bool) {
	if scheme, rest, _ := strings.Cut(address, "://"); scheme == "http" || scheme == "https" {
		return "tcp://" + rest, scheme == "https"
	}
	return address, false
}

// ConnectThrough reaches an engine whose API a proxy serves under base.
func ConnectThrough(ctx context.Context, base *url.URL, proxy *http.Client) (*Engine, error) {
	return connect(ctx, client.WithHost("tcp://"+base.Host+base.EscapedPath()), client.WithScheme(base.Scheme), client.WithHTTPClient(proxy))
}

func connect(ctx context.Context, options ...client.Opt) (*Engine, error) {
	e := &Engine{}
	var err error
	e.api, err = client.New(append(options, client.WithHTTPResponseHook(func(r *http.Response) {
		e.lastStatus.Store(int32(r.StatusCode))
	}))...)
	if err != nil {
		return nil, err
	}
	if _, err := e.api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close drops the idle connections.
func (e *Engine) Close() { _ = e.api.Close() }

// Restart stops and starts a container, or starts a stopped one. Its error is one of Send's.
func (e *Engine) Restart(ctx context.Context, c Details) error {
	// The engine goes on when the request is dropped, so outwait the container's own time to stop.
	ctx, cancel := context.WithTimeout(ctx, c.StopTimeout+2*time.Minute)
	defer cancel()
	return Send(ctx, func(ctx context.Context) (int, error) {
		e.lastStatus.Store(0)
		if _, err := e.api.ContainerRestart(ctx, c.ID, client.ContainerRestartOptions{}); err != nil {
			return int(e.lastStatus.Load()), fmt.Errorf("restart %s: %w", c.Name, err)
		}
		return 0, nil
	})
}
