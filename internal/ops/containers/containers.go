// Package containers is the built-in tools for containers and stacks on several named hosts.
//
// Every call asks the hosts afresh. A name must be exact, so that a rule about a name
// cannot be passed by another spelling, and it must be known to be on one host only.
// What the tools return is masked, then filtered, then cut to about 40 kB.
package containers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
)

// Options are what the tools need from the hub.
type Options struct {
	Masker *mask.Masker
	// Digest is a keyed hash, as a stack's definition holds secrets that could be guessed from a plain one.
	Digest func([]byte) string
	Log    *slog.Logger
}

// Containers is safe for concurrent use.
type Containers struct {
	Options

	hosts      []*host
	protection protection
	// hostTimeout is how long a host may take to list what it has.
	hostTimeout time.Duration
	// watch is the least time for which containers are watched after a change, to see one that crashes at once.
	watch time.Duration
}

// New is quick, and reaches no host.
func New(hosts map[string]*config.Host, protected config.Protected, opts Options) (*Containers, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	c := &Containers{Options: opts, protection: newProtection(protected, ownContainers()), hostTimeout: 10 * time.Second, watch: 1500 * time.Millisecond}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		h, err := newHost(name, hosts[name], func(token string) { opts.Masker.Learn(mask.Secret{Value: token}) })
		if err != nil {
			return nil, fmt.Errorf("ops.hosts.%s: %w", name, err)
		}
		c.hosts = append(c.hosts, h)
	}
	return c, nil
}

// Tools returns the five tools, or none if there is no host.
func (c *Containers) Tools() []source.Tool {
	if len(c.hosts) == 0 {
		return nil
	}
	return []source.Tool{c.containersTool(), c.stacksTool(), c.logsTool(), c.restartTool(), c.redeployTool()}
}

// Close drops idle connections. Calls under way go on.
func (c *Containers) Close() {
	for _, h := range c.hosts {
		h.close()
	}
}

// Probe makes the requests that the tools depend on, and changes nothing.
func Probe(ctx context.Context, name string, settings *config.Host) error {
	h, err := newHost(name, settings, func(string) {})
	if err != nil {
		return err
	}
	defer h.close()
	seen, err := h.look(ctx, true)
	if err != nil {
		if settings.Portainer != nil {
			return fmt.Errorf("%w; see ops.hosts.%s.portainer", err, name)
		}
		return fmt.Errorf("%w; check ops.hosts.%s.docker, and that hubd's user may use that socket (often by the group docker)", err, name)
	}
	seen.engine.Close()
	return nil
}
