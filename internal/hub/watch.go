package hub

import (
	"context"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
)

// Watch calls updated, which must not block, whenever a resource changes, until ctx ends.
// It reports only while the caller may read the resource, and follows its source across reloads.
func (h *Hub) Watch(ctx context.Context, caller Caller, toolsets []string, uri string, updated func()) *source.RPCError {
	owner, stale := h.watchable(caller, toolsets, uri)
	following, stop := context.WithCancel(ctx)
	err := source.Refuse("The resource %.200q is unknown, or its server does not report changes.", uri)
	if owner != nil {
		err = owner.Watch(following, uri, updated)
	}
	if err != nil {
		stop()
		refusal := &source.RPCError{Code: CodeInvalidParams, Message: h.Masker.Text(err.Error())}
		h.Refused(api.Event{Route: caller.Route, Client: caller.Name, Reason: refusal.Message})
		return refusal
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				stop()
				return
			case <-stale:
			}
			var next source.Watcher
			if next, stale = h.watchable(caller, toolsets, uri); next != owner {
				stop()
				following, stop = context.WithCancel(ctx)
				if owner = next; owner != nil && owner.Watch(following, uri, updated) != nil {
					owner = nil
				}
			}
		}
	}()
	return nil
}

// watchable returns the source of a resource that the caller may read, or nil, and when to ask again.
func (h *Hub) watchable(caller Caller, toolsets []string, uri string) (source.Watcher, <-chan struct{}) {
	g := h.grant(caller, toolsets)
	if g == nil {
		return nil, nil
	}
	offer := g.view.Resource(uri)
	if offer == nil || g.mayRead(offer) != nil {
		return nil, g.view.Stale()
	}
	watcher, _ := offer.Source.(source.Watcher)
	return watcher, g.view.Stale()
}
