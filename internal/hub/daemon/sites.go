package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"hubd/internal/hub/admin"
	"hubd/internal/hub/config"
	"hubd/internal/hub/gateway"
	"hubd/internal/hub/listener"
)

const socketName = "admin.socket"

// sites are the addresses that the hub serves. A reload keeps each one that stays, with its connections.
type sites struct {
	*daemon

	// listeners are by site.key, and gateways by route.
	listeners map[string]*listener.Listener
	gateways  map[string]*gateway.Gateway
	// files are the certificates that the newest config names, even if it was refused for one of them.
	files   []string
	closing sync.WaitGroup
}

// site is an address that a config wants. Socket is set if it was bound for this config.
type site struct {
	listener.Site

	// name is the site's place in the config.
	name, address string
	tls           *config.TLS
	socket        net.Listener
}

// key tells apart the sites that leave the port to the system.
func (s *site) key() string {
	if strings.HasSuffix(s.address, ":0") {
		return s.name + " " + s.address
	}
	return s.address
}

type siteChange struct {
	sites    []*site
	gateways map[string]*gateway.Gateway
}

func (s *sites) wanted(cfg *config.Config) siteChange {
	change := siteChange{gateways: map[string]*gateway.Gateway{}}
	add := func(name, address string, tls *config.TLS, handler http.Handler, hosts ...string) {
		if address != "" {
			change.sites = append(change.sites, &site{Site: listener.Site{Handler: handler, Hosts: hosts}, name: name, address: address, tls: tls})
		}
	}
	for name, route := range cfg.Routes {
		if change.gateways[name] = s.gateways[name]; change.gateways[name] == nil {
			change.gateways[name] = gateway.New(s.hub, name, gateway.Options{Log: s.log, Version: s.opts.Version})
		}
		add("routes."+name, route.Listen, route.TLS, change.gateways[name], route.Hosts...)
	}
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", s.telemetry.Metrics())
	add("metrics", cfg.Metrics.Listen, cfg.Metrics.TLS, metrics, "*")
	add("admin", cfg.Admin.Listen, cfg.Admin.TLS, s.admin, cfg.Admin.Hosts...)
	add(socketName, s.first.Admin.Socket, nil, s.admin, "*")
	return change
}

// prepare binds the new addresses and reads the certificates, and serves nothing yet.
func (s *sites) prepare(ctx context.Context, cfg *config.Config) (siteChange, error) {
	change := s.wanted(cfg)
	s.files = change.certificates()
	for _, site := range change.sites {
		var err error
		switch site.TLS, err = listener.LoadTLS(site.tls); {
		case err != nil, s.listeners[site.key()] != nil:
		case site.name == socketName:
			site.socket, err = admin.Listen(ctx, site.address, cfg.Admin.Group)
		default:
			site.socket, err = listener.Bind(site.address)
		}
		if err != nil {
			change.abandon()
			return change, fmt.Errorf("%s: %s: %w", cfg.Locate(strings.Split(site.name, ".")...), site.name, err)
		}
	}
	return change, nil
}

func (c siteChange) certificates() (files []string) {
	for _, site := range c.sites {
		if site.tls != nil {
			files = append(files, site.tls.CertFile, site.tls.KeyFile)
		}
	}
	slices.Sort(files)
	return files
}

func (c siteChange) abandon() {
	for _, site := range c.sites {
		if site.socket != nil {
			_ = site.socket.Close()
		}
	}
}

func (s *sites) commit(ctx context.Context, change siteChange) {
	for name, old := range s.gateways {
		if change.gateways[name] == nil {
			old.Close()
		}
	}
	before := s.listeners
	s.listeners, s.gateways = map[string]*listener.Listener{}, change.gateways
	for _, site := range change.sites {
		if kept := before[site.key()]; kept != nil {
			kept.Replace(site.Site)
			s.listeners[site.key()] = kept
			continue
		}
		s.listeners[site.key()] = listener.Serve(site.socket, site.Site, s.hub.Ready, s.log)
		s.log.Info("listening", "for", site.name, "address", site.socket.Addr().String())
	}
	for key, old := range before {
		if s.listeners[key] == nil {
			s.closing.Go(func() { old.Shutdown(ctx) })
		}
	}
}

func (s *sites) close(ctx context.Context) {
	for _, g := range s.gateways {
		g.Close()
	}
	for _, l := range s.listeners {
		s.closing.Go(func() { l.Shutdown(ctx) })
	}
	s.closing.Wait()
}
