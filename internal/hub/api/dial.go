package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"
)

const dialTimeout = 10 * time.Second

// Client calls the admin API. It is safe for concurrent use, and never repeats a decision.
type Client struct {
	address   *url.URL
	base      string
	key       string
	transport *http.Transport
	http      *http.Client
	tunnel    *tunnel
}

// Options are what a remote address needs.
type Options struct {
	Key string
	// CAFile holds, as PEM, the authorities to trust in place of the system's.
	CAFile string
	// Terminal, if set, gets what ssh says until it has first logged in, such as a request to touch a key.
	Terminal io.Writer
}

// NewClient returns a client of the hub at unix:///path, ssh://user@host[:port][/socket/path]
// or http(s)://host:port. It does not connect yet.
func NewClient(address string, opts Options) (*Client, error) {
	parsed, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	c := &Client{address: parsed, base: "http://localhost", transport: &http.Transport{
		MaxIdleConnsPerHost: 8, TLSHandshakeTimeout: dialTimeout, DialContext: dialer.DialContext,
	}}
	switch parsed.Scheme {
	case "unix":
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", parsed.Path)
		}
	case "ssh":
		c.tunnel, err = newTunnel(parsed, opts.Terminal)
		c.transport.DialContext = c.tunnel.dial
	default:
		c.base, c.key = strings.TrimSuffix(parsed.String(), "/"), opts.Key
		c.transport.TLSClientConfig, err = trust(opts.CAFile)
		if strings.ContainsFunc(c.key, func(r rune) bool { return r <= ' ' || r > '~' }) {
			err = errors.New("the operator key holds spaces, line breaks or other characters that no key has: give the key alone")
		}
	}
	if err != nil {
		return nil, err
	}
	c.http = &http.Client{
		Transport:     c.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

func parseAddress(address string) (*url.URL, error) {
	const forms = "use unix:///path/hubd.sock, ssh://user@host or http(s)://host:port"
	if strings.HasPrefix(address, "/") {
		return &url.URL{Scheme: "unix", Path: address}, nil
	}
	parsed, err := url.Parse(address)
	if err != nil {
		// The cause alone, since the address may hold a password.
		return nil, fmt.Errorf("the hub's address cannot be read (%w): %s", errors.Unwrap(err), forms)
	}
	_, hasPassword := parsed.User.Password()
	switch scheme := parsed.Scheme; {
	case hasPassword:
		return nil, errors.New("the hub's address holds a password: ssh asks for its own, and an operator key goes in HUB_KEY or --key-file")
	case parsed.RawQuery != "" || parsed.Fragment != "":
		return nil, fmt.Errorf("the hub's address takes nothing after ? or #: %s", forms)
	case scheme == "unix" && parsed.Host == "" && parsed.Path != "":
	case scheme == "unix":
		return nil, fmt.Errorf("%q does not name a socket: write three slashes and its whole path, as in unix://%s", address, DefaultSocket)
	case scheme != "ssh" && scheme != "http" && scheme != "https" || parsed.Hostname() == "":
		return nil, fmt.Errorf("%q is not a hub's address: %s", address, forms)
	}
	return parsed, nil
}

func trust(caFile string) (*tls.Config, error) {
	config := &tls.Config{}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
		return nil, fmt.Errorf("%s holds no certificate: it must be PEM, with a line that says BEGIN CERTIFICATE", caFile)
	}
	return config, nil
}

// Connect logs in to an ssh:// address, and gives the user all the time that a prompt takes.
// Without it, and for other addresses, the first request connects.
func (c *Client) Connect(ctx context.Context) error {
	if c.tunnel == nil {
		return nil
	}
	_, err := c.tunnel.open(ctx)
	return err
}

// Close ends the client's idle connections, and its ssh.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	if c.tunnel != nil {
		c.tunnel.close()
	}
}

// unreachable names the cause and the next step.
func (c *Client) unreachable(err error) error {
	if failed, ok := errors.AsType[*sshError](err); ok {
		return failed
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	next := c.nextStep(err)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("no hub answers at %s (%w): %s", c.address, err, next)
}

func (c *Client) nextStep(err error) string {
	switch local := c.address.Scheme == "unix"; {
	case c.tunnel != nil:
		return "ssh logged in, so check there that hubd listens on " + cmp.Or(c.address.Path, DefaultSocket) +
			", that your user may open it, and that sshd allows forwarding"
	case local && errors.Is(err, fs.ErrPermission):
		return "run as hubd's user, or join the group named in admin.group"
	case local:
		return "start hubd, or give hubtui its socket with --hub or HUB_URL"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "give the certificate of its authority with --ca-file"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "use a name that its certificate holds, or renew the certificate"
	case errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)):
		return "it does not speak TLS, so use http://"
	}
	return "check that hubd runs, that this is its admin.listen address, and that your VPN is up"
}
