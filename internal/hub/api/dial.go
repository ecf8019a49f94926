package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Client calls the admin API. It is safe for concurrent use, and never repeats a request.
type Client struct {
	address   string
	base      string
	key       string
	transport *http.Transport
	http      *http.Client
}

// Options are what a TCP address needs.
type Options struct {
	Key string
}

// NewClient returns a client of the hub at unix:///path or http(s)://host:port. It does not connect yet.
func NewClient(address string, opts Options) (*Client, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("read the hub's address: %w", err)
	}
	c := &Client{address: address, transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	switch parsed.Scheme {
	case "unix":
		c.base = "http://localhost"
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", parsed.Path)
		}
	case "http", "https":
		c.base, c.key = strings.TrimSuffix(address, "/"), opts.Key
	default:
		return nil, fmt.Errorf("%q is not a hub's address: use unix:///path or http(s)://host:port", address)
	}
	c.http = &http.Client{
		Transport:     c.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) unreachable(err error) error {
	return fmt.Errorf("no hub answers at %s: %w", c.address, err)
}
