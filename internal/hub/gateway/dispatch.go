package gateway

import (
	"crypto/rand"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/catalog"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

func (x *exchange) dispatch() {
	switch x.message.Method {
	case source.CallTool, source.GetPrompt, source.ReadResource, source.Complete:
		x.call()
	case protocol.ListTools, protocol.ListPrompts, protocol.ListResources, protocol.ListTemplates:
		x.list()
	default:
		if x.modern() {
			x.dispatchModern()
		} else {
			x.dispatchLegacy()
		}
	}
}

func (x *exchange) dispatchModern() {
	switch x.message.Method {
	case protocol.Discover:
		x.introduce(uncached(protocol.Fields(map[string]any{"supportedVersions": protocol.Revisions()})))
	case protocol.Listen:
		x.listen()
	case protocol.GetTask, protocol.UpdateTask, protocol.CancelTask:
		x.task()
	default:
		x.unknownMethod(http.StatusNotFound)
	}
}

func (x *exchange) dispatchLegacy() {
	switch x.message.Method {
	case protocol.Initialize:
		revision := x.message.Params.Text("protocolVersion")
		if !protocol.IsLegacy(revision) {
			revision = protocol.NewestLegacy
		}
		x.reply.w.Header().Set(protocol.HeaderSession, rand.Text())
		x.introduce(protocol.Fields(map[string]any{"protocolVersion": revision, "serverInfo": x.gateway.serverInfo}))
	case protocol.Ping:
		x.respond(nil)
	case protocol.SetLevel:
		x.setLevel()
	case protocol.Subscribe:
		x.subscribe()
	case protocol.Unsubscribe:
		x.unsubscribe()
	default:
		x.unknownMethod(http.StatusOK) // to a legacy client, 404 means that its session is lost
	}
}

func (x *exchange) unknownMethod(status int) {
	x.refuse(status, protocol.Errorf(protocol.CodeMethodNotFound, "The method %.80q is not served in revision %s.", x.message.Method, x.revision))
}

// view returns what the caller may see. If its key has just been removed, it refuses the request.
func (x *exchange) view() (*catalog.View, bool) {
	view, ok := x.gateway.hub.View(x.caller, x.toolsets)
	if !ok {
		x.refusef(http.StatusUnauthorized, "This client is no longer in the hub's config.")
	}
	return view, ok
}

// admit is view for a request that counts against the rate limit.
func (x *exchange) admit() (*catalog.View, bool) {
	if failure := x.gateway.hub.Admit(x.caller); failure != nil {
		x.fail(failure)
		return nil, false
	}
	return x.view()
}

// introduce declares prompts and resources even while there are none, since upstreams come and go.
func (x *exchange) introduce(result rawjson.Object) {
	view, ok := x.view()
	if !ok {
		return
	}
	changing := map[string]bool{"listChanged": true}
	capabilities := map[string]any{
		"tools": changing, "prompts": changing, "logging": struct{}{},
		"resources": map[string]bool{"listChanged": true, "subscribe": true},
	}
	if view.Completions {
		capabilities["completions"] = struct{}{}
	}
	if x.modern() {
		capabilities["extensions"] = map[string]struct{}{protocol.TasksExtension: {}}
	}
	result = result.With("capabilities", protocol.Fields(capabilities).JSON())
	if view.Instructions != "" {
		result = result.With("instructions", rawjson.Quote(view.Instructions))
	}
	x.respond(result)
}

func (x *exchange) list() {
	view, ok := x.admit()
	if !ok {
		return
	}
	if x.message.Params.Text("cursor") != "" {
		x.fail(protocol.Errorf(protocol.CodeInvalidParams, "The cursor is not the hub's: it sends each list in one page. Ask without one."))
		return
	}
	field, entries := encodedList(view, x.message.Method, x.modern())
	result := rawjson.Object{{Name: field, Value: entries}}
	if x.modern() {
		result = uncached(result)
	}
	x.respond(result)
}

// encodedList returns a list as JSON that is built once for each view, and its name in a result.
func encodedList(view *catalog.View, method string, modern bool) (field string, entries []byte) {
	field, definitions := "tools", view.Tools
	switch method {
	case protocol.ListPrompts:
		field, definitions = "prompts", view.Prompts
	case protocol.ListResources:
		field, definitions = "resources", view.Resources
	case protocol.ListTemplates:
		field, definitions = "resourceTemplates", view.Templates
	}
	key, adapt := field, !modern && method == protocol.ListTools
	if adapt {
		key = "legacy tools"
	}
	return field, view.Encoded(key, func() []byte {
		if adapt {
			definitions = legacyTools(definitions)
		}
		values := make([]jsontext.Value, len(definitions))
		for i, definition := range definitions {
			values[i] = definition.JSON()
		}
		return rawjson.Array(values)
	})
}

func (x *exchange) setLevel() {
	level := x.message.Params.Text("level")
	if failure := checkLevel(level); failure != nil {
		x.fail(failure)
		return
	}
	x.client.update(x.session, func(s *session) { s.logLevel = level })
	x.respond(nil)
}
