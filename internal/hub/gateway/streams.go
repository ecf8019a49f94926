package gateway

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
)

// filter is what a stream is to report.
type filter struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// listen serves subscriptions/listen. The acknowledgement names the resources that can be followed.
func (x *exchange) listen() {
	view, ok := x.admit()
	if !ok {
		return
	}
	var wanted filter
	if err := json.Unmarshal(x.message.Params.Get("notifications"), &wanted); err != nil || !x.reply.streams || len(wanted.URIs) > hub.MaxWatches {
		x.refuse(http.StatusBadRequest, protocol.Errorf(protocol.CodeInvalidParams,
			`%s needs "notifications" in its params, with at most %d resources, and an Accept header with %s.`, protocol.Listen, hub.MaxWatches, protocol.StreamType))
		return
	}
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	x.reply.keepAlive()
	defer x.reply.stop()
	// No update may come before the acknowledgement.
	acknowledged, acknowledge := context.WithCancel(context.Background())
	granted := wanted
	granted.URIs = nil
	for _, uri := range wanted.URIs {
		updated := func() { context.AfterFunc(acknowledged, func() { x.announceUpdate(uri) }) }
		if x.gateway.hub.Watch(ctx, x.caller, x.toolsets, uri, updated) == nil {
			granted.URIs = append(granted.URIs, uri)
		}
	}
	x.announce(protocol.Acknowledged, protocol.Fields(map[string]any{"notifications": granted}))
	acknowledge()
	x.follow(ctx, view, granted)
	x.respond(x.tagged(nil))
}

// serveSessionStream serves a legacy client's GET.
func (x *exchange) serveSessionStream() {
	view, ok := x.admit()
	if !ok {
		return
	}
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	x.reply.keepAlive()
	defer x.reply.stop()
	label := cmp.Or(x.session, x.requestID) // streams without a session do not replace one another
	x.client.update(label, func(s *session) {
		if s.stream != nil {
			s.endStream()
		}
		s.stream, s.endStream = x, cancel
	})
	defer x.client.peek(label, func(s *session) {
		if s.stream == x {
			s.stream, s.used = nil, time.Now()
		}
	})
	x.reply.flush()
	x.follow(ctx, view, filter{Tools: true, Prompts: true, Resources: true})
}

// follow reports changed lists until the client leaves, loses its right to listen, or the hub stops.
func (x *exchange) follow(ctx context.Context, view *catalog.View, wanted filter) {
	var expired <-chan time.Time
	if !x.expires.IsZero() {
		expired = time.After(time.Until(x.expires))
	}
	for {
		select {
		case <-view.Stale():
		case <-ctx.Done():
			return
		case <-expired:
			return
		case <-x.gateway.life.Done():
			return
		}
		next, ok := x.gateway.hub.View(x.caller, x.toolsets)
		if !ok || x.gateway.hub.Blocked(x.caller) {
			return
		}
		differs := func(method string) bool {
			_, before := encodedList(view, method, x.modern())
			_, after := encodedList(next, method, x.modern())
			return !bytes.Equal(before, after)
		}
		if wanted.Tools && differs(protocol.ListTools) {
			x.announce(protocol.ToolsChanged, nil)
		}
		if wanted.Prompts && differs(protocol.ListPrompts) {
			x.announce(protocol.PromptsChanged, nil)
		}
		if wanted.Resources && (differs(protocol.ListResources) || differs(protocol.ListTemplates)) {
			x.announce(protocol.ResourcesChanged, nil)
		}
		view = next
	}
}

func (x *exchange) announce(method string, params rawjson.Object) {
	x.reply.notify(&protocol.Message{Method: method, Params: x.tagged(params)})
}

func (x *exchange) announceUpdate(uri string) {
	x.announce(protocol.ResourceUpdated, rawjson.Object{{Name: "uri", Value: rawjson.Quote(uri)}})
}

// tagged adds the id of the listen request, in the modern era.
func (x *exchange) tagged(object rawjson.Object) rawjson.Object {
	if !x.modern() {
		return object
	}
	return protocol.WithMeta(object, rawjson.Object{{Name: protocol.MetaSubscription, Value: x.message.ID}})
}

// subscribe serves resources/subscribe. Updates go to the session's stream, while it has one.
func (x *exchange) subscribe() {
	if _, ok := x.admit(); !ok {
		return
	}
	if x.session == "" {
		x.fail(protocol.Errorf(protocol.CodeInvalidRequest, "A subscription needs the %s that initialize gave.", protocol.HeaderSession))
		return
	}
	uri, client, label := x.message.Params.Text("uri"), x.client, x.session
	ctx, stop := context.WithCancel(x.gateway.life)
	failure := x.gateway.hub.Watch(ctx, x.caller, x.toolsets, uri, func() {
		client.peek(label, func(s *session) {
			if s.stream != nil {
				s.stream.announceUpdate(uri)
			}
		})
	})
	if failure != nil {
		stop()
		x.fail(failure)
		return
	}
	client.update(label, func(s *session) {
		if earlier := s.watches[uri]; earlier != nil {
			earlier()
		}
		s.watches[uri] = stop
	})
	x.respond(nil)
}

func (x *exchange) unsubscribe() {
	uri := x.message.Params.Text("uri")
	x.client.peek(x.session, func(s *session) {
		if stop := s.watches[uri]; stop != nil {
			stop()
			delete(s.watches, uri)
		}
	})
	x.respond(nil)
}
