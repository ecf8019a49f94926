package hub

import (
	"context"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
)

const (
	// MaxWatches bounds the subscriptions of one client. It is well below an upstream's limit, which all clients share.
	MaxWatches = 256
	// maxWatchedURI bounds what a subscription keeps in memory after its request has ended.
	maxWatchedURI = 4096
)

// Watch calls updated, which must not block, whenever a resource changes, until ctx ends.
// It reports only while the caller may read the resource, and follows its source across reloads.
func (h *Hub) Watch(ctx context.Context, caller Caller, toolsets []string, uri string, updated func()) *source.RPCError {
	watches := &h.client(caller).watches
	owner, stale := h.watchable(caller, toolsets, uri)
	following, stop := context.WithCancel(ctx)
	var err error
	switch count := watches.Add(1); {
	case count > MaxWatches:
		err = source.Refuse("This client is at its limit of %d subscriptions. End one first.", MaxWatches)
	case len(uri) > maxWatchedURI:
		err = source.Refuse("The URI is longer than the limit of %d bytes for a subscription.", maxWatchedURI)
	case owner == nil:
		err = source.Refuse("The resource %.200q is unknown, or its server does not report changes.", uri)
	default:
		err = owner.Watch(following, uri, updated)
	}
	if err != nil {
		stop()
		watches.Add(-1)
		refusal := &source.RPCError{Code: CodeInvalidParams, Message: h.Masker.Text(err.Error())}
		h.Refused(api.Event{Route: caller.Route, Client: caller.Name, Reason: refusal.Message})
		return refusal
	}
	go func() {
		defer watches.Add(-1)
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
	if offer == nil || g.mayRead(offer) != nil || h.Blocked(caller) {
		return nil, g.view.Stale()
	}
	watcher, _ := offer.Source.(source.Watcher)
	return watcher, g.view.Stale()
}

// Blocked reports whether an operator has blocked the client. Its view goes stale when that changes.
func (h *Hub) Blocked(caller Caller) bool {
	return h.freezes.Now().Check(caller.Route, caller.Name, false) != nil
}
