// Package ops joins the built-in operations tools into one source. It knows nothing of routes or handlers.
package ops

import (
	"log/slog"
	"path/filepath"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/containers"
)

// Options are what the tools need of the hub.
type Options struct {
	StateDir string
	Plans    source.Plans
	Masker   *mask.Masker
	// Digest is keyed, for fingerprints of what may hold secrets.
	Digest func([]byte) string
	Log    *slog.Logger
}

// Ops offers the container tools if the config has hosts, and the Ansible tools if it has a repository.
type Ops struct {
	*source.Toolset

	closers []func()
}

// New contacts nothing.
func New(cfg *config.Ops, opts Options) (*Ops, error) {
	o := &Ops{}
	var tools []source.Tool
	if len(cfg.Hosts) > 0 {
		hosts, err := containers.New(cfg.Hosts, cfg.Protected, containers.Options{Masker: opts.Masker, Digest: opts.Digest, Log: opts.Log})
		if err != nil {
			return nil, err
		}
		tools, o.closers = append(tools, hosts.Tools()...), append(o.closers, hosts.Close)
	}
	if cfg.Ansible != nil {
		playbooks, err := ansible.New(cfg.Ansible, ansible.Options{
			Dir: filepath.Join(opts.StateDir, "ansible"), Plans: opts.Plans, Masker: opts.Masker, Digest: opts.Digest, Log: opts.Log,
		})
		if err != nil {
			o.Close()
			return nil, err
		}
		tools, o.closers = append(tools, playbooks.Tools()...), append(o.closers, playbooks.Close)
	}
	o.Toolset = source.NewToolset(tools...)
	return o, nil
}

// Close stops the tools' background work.
func (o *Ops) Close() {
	for _, stop := range o.closers {
		stop()
	}
}
