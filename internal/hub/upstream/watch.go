package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
)

// maxWatched bounds the resources that one upstream is asked to report on.
const maxWatched = 1024

// watches are the resources that clients follow. They outlive sessions.
type watches struct {
	changed signal
	mu      sync.Mutex
	byURI   map[string][]*func()
}

// Watch implements source.Watcher. All who watch a resource share one subscription.
func (u *Upstream) Watch(ctx context.Context, uri string, updated func()) error {
	now := u.state.Load()
	if err := now.down(); err != nil {
		return explain(err)
	}
	if !now.session.canWatch() {
		return source.Refuse("The upstream %s does not report changes to its resources. Read the resource again instead.", u.name)
	}
	w := &u.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byURI[uri] == nil && len(w.byURI) >= maxWatched {
		return source.Refuse("The upstream %s is at its limit of %d subscribed resources.", u.name, maxWatched)
	}
	if w.byURI == nil {
		w.byURI = map[string][]*func(){}
	}
	w.byURI[uri] = append(w.byURI[uri], &updated)
	w.changed.raise()
	context.AfterFunc(ctx, func() { w.remove(uri, &updated) })
	return nil
}

func (w *watches) remove(uri string, watcher *func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byURI[uri] = slices.DeleteFunc(w.byURI[uri], func(other *func()) bool { return other == watcher })
	if len(w.byURI[uri]) == 0 {
		delete(w.byURI, uri)
		w.changed.raise()
	}
}

func (w *watches) updated(uri string) {
	w.mu.Lock()
	watchers := slices.Clone(w.byURI[uri])
	w.mu.Unlock()
	for _, watcher := range watchers {
		(*watcher)()
	}
}

func (w *watches) wanted() map[string][]*func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.byURI)
}

func (s *session) canWatch() bool { return s.capabilities.Object("resources").True("subscribe") }

// followResources keeps the session's subscriptions in step with the watches.
func (s *session) followResources(ctx context.Context) {
	subscribed := map[string]func(){}
	for {
		wanted := s.upstream.watches.wanted()
		for uri, unsubscribe := range subscribed {
			if wanted[uri] == nil {
				unsubscribe()
				delete(subscribed, uri)
			}
		}
		for uri := range wanted {
			if subscribed[uri] == nil {
				subscribed[uri] = s.subscribe(ctx, uri)
			}
		}
		select {
		case <-s.upstream.watches.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) subscribe(ctx context.Context, uri string) (unsubscribe func()) {
	if s.modern() {
		// One stream each, so that a URI that the server refuses costs only itself.
		ctx, cancel := context.WithCancel(ctx)
		go keepOpen(ctx, func() error { return s.listen(ctx, map[string]any{"resourceSubscriptions": []string{uri}}) })
		return cancel
	}
	tell := func(method string) {
		if _, err := s.ask(ctx, askTimeout, method, protocol.Fields(map[string]any{"uri": uri})); err != nil && ctx.Err() == nil {
			s.upstream.opts.Log.Warn("a resource subscription failed", "method", method, "error", s.upstream.opts.Masker.Text(err.Error()))
		}
	}
	tell(protocol.Subscribe)
	return func() { tell(protocol.Unsubscribe) }
}
