// Package listener is what all of the hub's addresses share: TLS, the health
// endpoints, the Host allow-list, and the throttle on failed keys.
package listener

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"hubd/internal/hub/config"
)

// readTimeout drops a peer whose request's body stalls, which needs no key. It does not limit the reply.
const readTimeout = 2 * time.Minute

// Site is what a listener serves. It can be replaced while connections stay open.
type Site struct {
	Handler http.Handler
	// Hosts are the Host names accepted besides IP addresses and localhost; "*" accepts all.
	Hosts []string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Listener serves one address.
type Listener struct {
	net.Listener

	server http.Server
	site   atomic.Pointer[Site]
	ready  func() bool
}

// Bind takes a TCP address, and says what to do if it cannot.
func Bind(address string) (net.Listener, error) {
	socket, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("the address %s is already in use: stop the program that has it, or choose another port", address)
	case err != nil:
		return nil, fmt.Errorf("%w: choose an address of this machine, and a port above 1023", err)
	}
	return socket, nil
}

// LoadTLS reads a certificate and its key. It returns nil for nil.
func LoadTLS(files *config.TLS) (*tls.Config, error) {
	if files == nil {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("load the certificate %s: %w", files.CertFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

type connKey struct{}

// Conn returns the connection that a request came on.
func Conn(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}

// Serve starts serving the socket in the background.
func Serve(socket net.Listener, site Site, ready func() bool, log *slog.Logger) *Listener {
	l := &Listener{Listener: socket, ready: ready}
	l.site.Store(&site)
	l.server = http.Server{
		Handler: l, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readTimeout, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: stdlog.New(serverLog{log}, "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go func() {
		if err := l.server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped listening", "address", socket.Addr().String(), "error", err)
		}
	}()
	return l
}

// serverLog takes net/http's reports, such as a handler's panic or a lack of file descriptors.
type serverLog struct{ log *slog.Logger }

func (s serverLog) Write(line []byte) (int, error) {
	// Anybody on the network can cause a failed handshake.
	if text := strings.TrimSpace(string(line)); !strings.HasPrefix(text, "http: TLS handshake error") {
		s.log.Error("the HTTP server reports a fault", "error", text)
	}
	return len(line), nil
}

// Replace changes what the listener serves, from the next request on.
func (l *Listener) Replace(site Site) { l.site.Store(&site) }

// Accept implements net.Listener, with the site's present certificate.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if settings := l.site.Load().TLS; err == nil && settings != nil {
		return tls.Server(conn, settings), nil
	}
	return conn, err
}

// Shutdown stops listening at once, and lets open requests finish until ctx ends.
func (l *Listener) Shutdown(ctx context.Context) {
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
}

func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	site := l.site.Load()
	switch {
	case r.URL.Path == "/health/ready" && !l.ready():
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	case r.URL.Path == "/health/ready" || r.URL.Path == "/health/live":
		_, _ = w.Write([]byte("ok\n"))
	case !site.accepts(r.Host):
		http.Error(w, "this Host name is not accepted: add it to `hosts` in hubd's config", http.StatusForbidden)
	default:
		site.Handler.ServeHTTP(w, r)
	}
}

// accepts stops DNS rebinding, which needs a name that the attacker controls.
func (s *Site) accepts(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	host = strings.TrimSuffix(host, ".")
	return strings.EqualFold(host, "localhost") || slices.ContainsFunc(s.Hosts, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(allowed, host) || strings.EqualFold(allowed, hostPort)
	})
}
