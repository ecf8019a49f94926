package daemon

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/hub/upstream"
	"hubd/internal/ops"
)

const (
	// settleWithin is how long new upstreams get for their first attempt, so that a client's first list is whole.
	settleWithin = 2 * time.Second
	// retireAfter is how long a replaced source must have been unused before it is closed.
	retireAfter = time.Second
)

// running is a source that counts its users, so that a reload can close it without dropping a call.
type running struct {
	source.Source

	settings any
	close    func()
	// offered is this source as the hub gets it.
	offered source.Source
	users   atomic.Int64
	used    atomic.Bool
}

func (r *running) use() func() {
	r.users.Add(1)
	return func() { r.used.Store(true); r.users.Add(-1) }
}

func (r *running) Resolve(ctx context.Context, call *source.Call) (source.Target, error) {
	defer r.use()()
	return r.Source.Resolve(ctx, call)
}

func (r *running) Recheck(ctx context.Context, call *source.Call) error {
	defer r.use()()
	return r.Source.Recheck(ctx, call)
}

func (r *running) Call(ctx context.Context, call *source.Call) (rawjson.Object, error) {
	defer r.use()()
	return r.Source.Call(ctx, call)
}

// sources are the running upstreams and ops. A reload keeps those whose settings are the same.
type sources struct {
	*daemon

	config   *config.Config
	running  map[string]*running
	closing  atomic.Bool
	retiring sync.WaitGroup
}

type sourceChange struct{ before, after map[string]*running }

func (s *sources) prepare(cfg *config.Config) (sourceChange, error) {
	change := sourceChange{before: s.running, after: map[string]*running{}}
	kept := func(name string, settings any) bool {
		if old := s.running[name]; old != nil && reflect.DeepEqual(old.settings, settings) {
			change.after[name] = old
		}
		return change.after[name] != nil
	}
	if cfg.Ops != nil && !kept(config.OpsName, cfg.Ops) {
		tools, err := ops.New(cfg.Ops, ops.Options{
			StateDir: s.first.StateDir, Plans: s.hub.Plans(), Masker: s.masker, Log: s.log,
			Digest: func(data []byte) string { return s.db.Keys.Digest(data) },
		})
		if err != nil {
			return change, fmt.Errorf("%s: ops: %w", cfg.Locate(config.OpsName), err)
		}
		started := &running{Source: tools, settings: cfg.Ops, close: tools.Close}
		started.offered, change.after[config.OpsName] = started, started
	}
	for name, settings := range cfg.Upstreams {
		if kept(name, settings) {
			continue
		}
		server := upstream.Start(name, settings, upstream.Options{Log: s.log, Masker: s.masker, Version: s.opts.Version, Changed: s.hub.Refresh})
		started := &running{Source: server, settings: settings, close: server.Close}
		started.offered, change.after[name] = &watchable{started, server}, started
	}
	return change, nil
}

type watchable struct {
	*running
	source.Watcher
}

func (c sourceChange) abandon() {
	for name, started := range c.after {
		if c.before[name] != started {
			started.close()
		}
	}
}

func (c sourceChange) replacesAny() bool {
	for name, started := range c.after {
		if old := c.before[name]; old != nil && old != started {
			return true
		}
	}
	return false
}

// settle waits until each new source has been tried once, but not for long.
func (c sourceChange) settle(ctx context.Context) {
	deadline := time.Now().Add(settleWithin)
	for name, started := range c.after {
		for c.before[name] != started && started.Catalog().Since.IsZero() && time.Now().Before(deadline) && ctx.Err() == nil {
			time.Sleep(2 * time.Millisecond)
		}
	}
}

func (c sourceChange) sources() map[string]source.Source {
	offered := map[string]source.Source{}
	for name, r := range c.after {
		offered[name] = r.offered
	}
	return offered
}

// meanwhile has the old upstreams in place of those that replace them.
func (c sourceChange) meanwhile() map[string]source.Source {
	offered := c.sources()
	for name, old := range c.before {
		if offered[name] != nil && name != config.OpsName {
			offered[name] = old.offered
		}
	}
	return offered
}

func (s *sources) commit(cfg *config.Config, change sourceChange) {
	s.config, s.running = cfg, change.after
	for name, old := range change.before {
		if change.after[name] != old {
			s.retiring.Go(func() { s.retire(old) })
		}
	}
}

func (s *sources) retire(old *running) {
	for idleSince := time.Now(); time.Since(idleSince) < retireAfter && !s.closing.Load(); time.Sleep(retireAfter / 10) {
		if old.users.Load() > 0 || old.used.Swap(false) {
			idleSince = time.Now()
		}
	}
	old.close()
}

func (s *sources) close() {
	s.closing.Store(true)
	for _, r := range s.running {
		s.retiring.Go(r.close)
	}
	s.retiring.Wait()
}
