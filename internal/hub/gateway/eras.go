package gateway

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// checkEra finds the request's revision, and holds a modern request to its rules.
func (x *exchange) checkEra() *source.RPCError {
	message := &x.message
	x.meta = message.Params.Object("_meta")
	if raw := message.Params.Get("_meta"); raw != nil && x.meta == nil && raw.Kind() != 'n' {
		return protocol.Errorf(protocol.CodeInvalidParams, `"_meta" must be an object.`)
	}
	if err := x.meta.Distinct(); err != nil {
		return protocol.Errorf(protocol.CodeInvalidParams, "The _meta is ambiguous: %v.", err)
	}
	x.revision = x.r.Header.Get(protocol.HeaderVersion)
	declared := x.meta.Text(protocol.MetaVersion)
	if declared != "" {
		if err := protocol.Mirrors(x.r.Header, protocol.HeaderVersion, declared); err != nil {
			return headerMismatch(err)
		}
	}
	switch {
	case x.revision == "" || declared == "" && message.Method == protocol.Initialize:
		x.revision = protocol.Unlabelled
		return nil
	case x.modern():
		return x.checkModern(declared)
	case protocol.IsLegacy(x.revision):
		return nil
	}
	failure := protocol.Errorf(protocol.CodeUnsupportedVersion, "The protocol revision %.40q is not supported. Use one of %v.", x.revision, protocol.Revisions())
	failure.Data = protocol.Fields(map[string]any{"supported": protocol.Revisions(), "requested": x.revision}).JSON()
	return failure
}

func (x *exchange) checkModern(declared string) *source.RPCError {
	message, header := &x.message, x.r.Header
	if message.ID == nil || message.Method == "" {
		return nil
	}
	if err := protocol.Mirrors(header, protocol.HeaderMethod, message.Method); err != nil {
		return headerMismatch(err)
	}
	if key := protocol.NameKey(message.Method); key != "" {
		if err := protocol.Mirrors(header, protocol.HeaderName, message.Params.Text(key)); err != nil {
			return headerMismatch(err)
		}
	}
	if declared == "" || x.meta.Get(protocol.MetaCapabilities).Kind() != '{' {
		return protocol.Errorf(protocol.CodeInvalidParams, "A request of revision %s needs %q and %q in params._meta.", protocol.Modern, protocol.MetaVersion, protocol.MetaCapabilities)
	}
	if x.meta.Get(protocol.MetaLogLevel) != nil {
		return checkLevel(x.meta.Text(protocol.MetaLogLevel))
	}
	return nil
}

func checkLevel(level string) *source.RPCError {
	if protocol.Severity(level) < 0 {
		return protocol.Errorf(protocol.CodeInvalidParams, "%.40q is not a log level. They run from debug to emergency.", level)
	}
	return nil
}

func headerMismatch(err error) *source.RPCError {
	return protocol.Errorf(protocol.CodeHeaderMismatch, "Header mismatch: %v.", err)
}

// respond sends a result, framed for the client's era.
func (x *exchange) respond(result rawjson.Object) {
	if x.modern() {
		result = x.gateway.framed(result)
	}
	x.reply.finish(http.StatusOK, &protocol.Message{ID: x.message.ID, Result: result})
}

func (g *Gateway) framed(result rawjson.Object) rawjson.Object {
	stamp := g.stamp
	if meta := result.Object("_meta"); meta != nil {
		stamp = meta.With(protocol.MetaServerInfo, g.serverInfo).JSON()
	}
	return typed(result).With("_meta", stamp)
}

func typed(result rawjson.Object) rawjson.Object {
	if result.Get("resultType") != nil {
		return result
	}
	return result.With("resultType", jsontext.Value(`"complete"`))
}

// uncached marks a result as this client's alone, and as stale at once unless it says otherwise.
func uncached(result rawjson.Object) rawjson.Object {
	if result.Get("ttlMs") == nil {
		result = result.With("ttlMs", jsontext.Value("0"))
	}
	return result.With("cacheScope", jsontext.Value(`"private"`))
}

// fail sends an error of the hub's or an upstream's, with the code of the client's era.
func (x *exchange) fail(failure *source.RPCError) {
	translated, status := *failure, cmp.Or(failure.Status, http.StatusOK)
	switch code := failure.Code; {
	case !x.modern() && code == protocol.CodeInvalidParams && x.message.Method == source.ReadResource:
		translated.Code = protocol.CodeResourceNotFound
	case !x.modern():
	case code == protocol.CodeMissingCapability:
		status = http.StatusBadRequest
	case code == protocol.CodeResourceNotFound:
		translated.Code = protocol.CodeInvalidParams
	case code == protocol.CodeURLElicitation || protocol.AboutFraming(code):
		translated.Code = protocol.CodeInternal
	}
	x.reply.finish(status, &protocol.Message{ID: x.message.ID, Error: &translated})
}

// conclude sends what a call has come to.
func (x *exchange) conclude(reply hub.Reply) {
	method, result := x.message.Method, reply.Result
	asksForInput := result.Text("resultType") == protocol.InputRequired
	switch {
	case reply.Task != nil:
		x.respond(taskResult(reply.Task).With("resultType", jsontext.Value(`"task"`)))
	case !x.modern() && (asksForInput || reply.Error != nil && reply.Error.Code == protocol.CodeMissingCapability):
		text := fmt.Sprintf("This did not finish: the server behind the hub needs more input from the client. The hub can pass such a question only to a client of MCP %s or later, and this one speaks %s.", protocol.Modern, x.revision)
		if method == source.CallTool {
			x.respond(source.ErrorResult(text))
		} else {
			x.fail(protocol.Errorf(protocol.CodeInternal, "%s", text))
		}
	case reply.Error != nil:
		x.fail(reply.Error)
	case x.modern() && method == source.ReadResource && !asksForInput:
		x.respond(uncached(result))
	case x.modern():
		x.respond(result)
	default:
		x.respond(legacyResult(result.Without("resultType"), method, x.revision))
	}
}

// legacyResult rewrites only what an older client's SDK would reject.
func legacyResult(result rawjson.Object, method, revision string) rawjson.Object {
	if method == source.ReadResource {
		return result.Without("ttlMs", "cacheScope")
	}
	if structured := result.Get("structuredContent"); structured.Kind() == 'n' {
		result = result.Without("structuredContent")
	} else if structured != nil && structured.Kind() != '{' {
		result = result.With("structuredContent", rawjson.Object{{Name: "result", Value: structured}}.JSON())
	}
	if revision >= protocol.WithLinks {
		return result
	}
	result = rewriteLinks(result, "content", linkAsText)
	return rewriteLinks(result, "messages", func(message rawjson.Object) rawjson.Object {
		if content := message.Object("content"); content != nil {
			return message.With("content", linkAsText(content).JSON())
		}
		return message
	})
}

func rewriteLinks(result rawjson.Object, field string, rewrite func(rawjson.Object) rawjson.Object) rawjson.Object {
	if !bytes.Contains(result.Get(field), []byte(`"resource_link"`)) {
		return result
	}
	items, err := rawjson.Elements(result.Get(field))
	if err != nil {
		return result
	}
	for i, item := range items {
		if object, err := rawjson.Parse(item); err == nil {
			items[i] = rewrite(object).JSON()
		}
	}
	return result.With(field, rawjson.Array(items))
}

func linkAsText(item rawjson.Object) rawjson.Object {
	if item.Text("type") != "resource_link" {
		return item
	}
	return rawjson.Object{{Name: "type", Value: rawjson.Quote("text")}, {Name: "text", Value: rawjson.Quote(string(item.JSON()))}}
}
