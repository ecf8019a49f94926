package config

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Listener is one TCP address that the hub serves.
type Listener struct {
	// Key leads to its section of the file, as {"routes", "read"}.
	Key     []string
	Address string
	TLS     *TLS
}

// Listeners returns the routes' addresses by name, then the admin's and the metrics' if they are set.
func (c *Config) Listeners() []Listener {
	var listeners []Listener
	add := func(address string, tls *TLS, key ...string) {
		if address != "" {
			listeners = append(listeners, Listener{key, address, tls})
		}
	}
	for _, name := range sortedKeys(c.Routes) {
		add(c.Routes[name].Listen, c.Routes[name].TLS, "routes", name)
	}
	add(c.Admin.Listen, c.Admin.TLS, "admin")
	add(c.Metrics.Listen, c.Metrics.TLS, "metrics")
	return listeners
}

func (l *loader) settleListeners() {
	if l.Admin.Listen == "" {
		l.onlyWith(keyPath{"admin"}, "listen", "tls")
	}
	if l.Metrics.Listen == "" {
		l.onlyWith(keyPath{"metrics"}, "listen", "tls")
	}
	type binding struct {
		at   keyPath
		host string
	}
	bound := map[uint64][]binding{}
	for _, listener := range l.Listeners() {
		l.settleTLS(keyPath(listener.Key).to("tls"), listener.TLS)
		at := keyPath(listener.Key).to("listen")
		host, port := l.address(at, listener.Address)
		for _, other := range bound[port] {
			if port != 0 && (host == other.host || host == "" || other.host == "") {
				l.fail(at, "%q (line %d) listens there too: give each its own port", other.at, l.line(other.at))
				break
			}
		}
		bound[port] = append(bound[port], binding{at, host})
	}
}

func (l *loader) settleTLS(at keyPath, tls *TLS) {
	if tls == nil {
		return
	}
	l.require(at.to("cert_file"), tls.CertFile, "the certificate's PEM file")
	l.require(at.to("key_file"), tls.KeyFile, "the private key's PEM file")
	l.path(at.to("cert_file"), &tls.CertFile)
	l.path(at.to("key_file"), &tls.KeyFile)
}

// address checks host:port. The host it returns is "" for every interface.
func (l *loader) address(at keyPath, address string) (host string, port uint64) {
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		l.fail(at, `a port alone does not say who may connect: write "127.0.0.1:%s" for this machine, or ":%[1]s" for every interface`, address)
		return "", 0
	}
	host, digits, _ := net.SplitHostPort(strings.ToLower(address))
	if host == "localhost" {
		host = "127.0.0.1"
	}
	ip, notIP := netip.ParseAddr(host)
	port, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case err != nil || notIP != nil && host != "" && !hostSyntax.MatchString(host):
		l.fail(at, `expected HOST:PORT, as "127.0.0.1:4000" or ":4000", not %q`, address)
		return "", 0
	case port == 0 && !ip.IsLoopback():
		l.fail(at, "port 0, for any free port, is allowed only on loopback")
	case ip.IsUnspecified():
		host = ""
	}
	return host, port
}
