package hub

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
	"hubd/internal/hub/source"
)

const (
	defaultMaxResult = 128 << 10
	// maxOwnOutput keeps the hub's own texts under what clients show inline.
	maxOwnOutput = 40_000
	maxReason    = 4000
	maxLabel     = 256
)

// label masks a text and then bounds it.
func (h *Hub) label(text string, limit int) string {
	if text == "" {
		return ""
	}
	return results.Start(h.Masker.Text(text), limit)
}

func (h *Hub) maskAll(texts []string) []string {
	masked := slices.Clone(texts)
	for i, text := range masked {
		masked[i] = h.Masker.Text(text)
	}
	return masked
}

// maskMembers masks every member but the one named, which must reach the client as it is.
func (h *Hub) maskMembers(object rawjson.Object, spare string) rawjson.Object {
	masked := slices.Clone(object)
	for i, member := range masked {
		switch {
		case member.Name == spare && spare != "":
		case mask.SecretName(member.Name): // the masker must see the name
			named, _ := rawjson.Parse(h.Masker.JSON(rawjson.Object{member}.JSON()))
			masked[i] = named[0]
		default:
			masked[i].Value = h.Masker.JSON(member.Value)
		}
	}
	return masked
}

func (r Reply) asksForInput() bool { return r.Result.Text("resultType") == "input_required" }

func (h *Hub) maskReply(reply Reply) Reply {
	if reply.asksForInput() {
		return Reply{Result: h.maskMembers(reply.Result, requestState)}
	}
	if reply.Error == nil {
		return Reply{Result: h.maskMembers(reply.Result, "")}
	}
	masked := &source.RPCError{Code: reply.Error.Code, Message: h.Masker.Text(reply.Error.Message)}
	if reply.Error.Data != nil {
		masked.Data = h.Masker.JSON(reply.Error.Data)
	}
	return Reply{Error: masked}
}

// answerOf makes a Reply, not yet masked, of what a source's Call returned, if that is a definite answer.
func answerOf(result rawjson.Object, err error) (reply Reply, answered bool) {
	if err == nil {
		return Reply{Result: append(rawjson.Object{}, result...)}, true
	}
	rpcError, answered := errors.AsType[*source.RPCError](err)
	return Reply{Error: rpcError}, answered
}

func (h *Hub) maskNotifications(offer *catalog.Offer, notify func(string, rawjson.Object)) func(string, rawjson.Object) {
	if !offer.Masked() {
		return notify
	}
	return func(method string, params rawjson.Object) { notify(method, h.maskMembers(params, "")) }
}

func (g *grant) maxResult(offer *catalog.Offer) int {
	limit := config.Size(defaultMaxResult)
	if offer.Upstream != nil {
		limit = offer.Upstream.MaxResult
	}
	if g.access.MaxResult > 0 {
		limit = min(limit, g.access.MaxResult)
	}
	return int(limit)
}

// cut shortens a tool's reply that is too long for the client, and returns the id under which all of it is kept.
func (h *Hub) cut(g *grant, tool *catalog.Tool, reply Reply, masked bool) (cut Reply, id string, err error) {
	keep := func(whole string) (string, error) {
		id, err = h.shelf.Keep(g.stored(), whole, masked)
		return id, err
	}
	if limit := g.maxResult(tool.Offer); reply.Error != nil {
		cut.Error, err = results.CutError(reply.Error, limit, keep)
	} else {
		cut.Result, err = results.Cut(reply.Result, limit, tool.Definition.Get("outputSchema"), keep)
	}
	if err != nil {
		return Reply{}, "", internal{err}
	}
	return cut, id, nil
}

// encodeReply is how a job's reply is stored: as in JSON-RPC, under "result" or "error".
func encodeReply(reply Reply) []byte {
	if reply.Error == nil {
		return append(reply.Result.Append(append(make([]byte, 0, reply.Result.Size()+len(`{"result":}`)), `{"result":`...)), '}')
	}
	encoded, _ := json.Marshal(map[string]any{"error": reply.Error}, api.JSON) // it holds only JSON that was parsed
	return encoded
}

func decodeReply(stored []byte) Reply {
	outer, result, _ := rawjson.ParseNested(stored, "result")
	if result != nil {
		return Reply{Result: result}
	}
	reply := Reply{Error: &source.RPCError{Code: CodeInternal, Message: "the job's stored reply is damaged"}}
	_ = json.Unmarshal(outer.Get("error"), reply.Error, api.JSON) // the default stands
	return reply
}

// internal marks an error as the hub's own, not a source's. Unless it wraps a *source.Refusal, its text is for the log only.
type internal struct{ error }

func (i internal) Unwrap() error { return i.error }

// explainFault tells a client why it got no answer.
func (h *Hub) explainFault(offer *catalog.Offer, err error) string {
	switch {
	case errors.Is(err, jobs.ErrInDoubt):
		return "The hub lost touch with its store, and cannot tell whether this call was stored as a job. Nothing has run yet. " +
			"Make the same call again later: if it was stored, the repeat joins that job instead of running twice."
	case errors.Is(err, journal.ErrUnwritable):
		return cannotRecord
	case errors.As(err, new(internal)):
		return h.InternalError(err)
	case errors.Is(err, source.ErrUnavailable):
		return fmt.Sprintf("%s is %v. Nothing was done. The hub keeps trying to reach it: call again later.", offer.Name, err)
	}
	return fmt.Sprintf("%s gave no usable answer: %v", offer.Name, err)
}

// InternalError logs a fault, and returns a text that holds only the id of that log line.
func (h *Hub) InternalError(err error) string {
	id := source.NewID("e")
	h.Log.Error("internal error", "error_id", id, "error", err)
	return "The hub had an internal error. Its log has the cause under the id " + id + "."
}
