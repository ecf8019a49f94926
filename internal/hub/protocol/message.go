package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// maxID bounds a request's id, which is echoed and kept while the request runs.
const maxID = 1024

// Message is one JSON-RPC message. It shares memory with the text it was parsed from.
// A request has ID and Method, a notification only Method, and a response Result or Error.
type Message struct {
	ID     jsontext.Value
	Method string
	Params rawjson.Object
	Result rawjson.Object
	Error  *source.RPCError
}

// Errorf returns a JSON-RPC error.
func Errorf(code int, format string, args ...any) *source.RPCError {
	return &source.RPCError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ParseRequest reads what a client sent, strictly: whatever two programs could read in
// different ways is refused. The ID is set beside an error, if it could be read.
// A client's response has no Method.
func ParseRequest(data []byte) (Message, *source.RPCError) {
	envelope, params, err := rawjson.ParseNested(data, "params")
	if err != nil {
		return Message{}, unreadable(data, err)
	}
	if err := envelope.Distinct(); err != nil {
		return Message{}, Errorf(CodeInvalidRequest, "The message is ambiguous: %v. Send each key once.", err)
	}
	id := envelope.Get("id")
	if id != nil && (id.Kind() != '"' && id.Kind() != '0' || len(id) > maxID) {
		return Message{}, Errorf(CodeInvalidRequest, "The id must be a number or a string, of at most %d bytes.", maxID)
	}
	message := Message{ID: id, Method: envelope.Text("method"), Params: params}
	switch raw := envelope.Get("params"); {
	case envelope.Text("jsonrpc") != "2.0":
		return message, Errorf(CodeInvalidRequest, `The message needs "jsonrpc": "2.0".`)
	case message.Method == "" && envelope.Get("result") == nil && envelope.Get("error") == nil:
		return message, Errorf(CodeInvalidRequest, `The message needs a "method", as a string.`)
	case raw != nil && params == nil && raw.Kind() != 'n':
		return message, Errorf(CodeInvalidParams, `"params" must be an object.`)
	}
	if err := plainKeys(params); err != nil {
		return message, Errorf(CodeInvalidParams, "The params are ambiguous: %v.", err)
	}
	return message, nil
}

func unreadable(data []byte, err error) *source.RPCError {
	switch {
	case jsontext.Value(data).Kind() == '[':
		return Errorf(CodeInvalidRequest, "Batches are not supported. Send one JSON-RPC message in each request.")
	case errors.Is(err, rawjson.ErrNotObject):
		return Errorf(CodeInvalidRequest, "The body must be a JSON-RPC message, which is a JSON object.")
	case len(bytes.TrimSpace(data)) == 0:
		return Errorf(CodeParse, "The body is empty. Send one JSON-RPC message.")
	case bytes.HasPrefix(data, []byte("\uFEFF")):
		return Errorf(CodeParse, "The body starts with a byte order mark, which JSON does not allow. Send UTF-8 without it.")
	}
	// The library's own text holds a path as long as the nesting is deep.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if strings.Contains(syntax.Err.Error(), "max depth") {
			return Errorf(CodeParse, "The JSON is nested deeper than the limit of 10,000 levels.")
		}
		return Errorf(CodeParse, "The body is not valid JSON: %.200v, at byte %d.", syntax.Err, syntax.ByteOffset)
	}
	return Errorf(CodeParse, "The body is not valid JSON: %v.", err)
}

// plainKeys also refuses a lone "Arguments": the hub would see no arguments,
// and an upstream that ignores case would.
func plainKeys(params rawjson.Object) error {
	for _, member := range params {
		for _, known := range []string{"name", "uri", "arguments", "ref", "_meta", "requestState", "inputResponses"} {
			if member.Name != known && strings.EqualFold(member.Name, known) {
				return fmt.Errorf("the key %q differs from %q only by case", member.Name, known)
			}
		}
	}
	return params.Distinct()
}

// ParseReply reads what a server sent.
func ParseReply(data []byte) (Message, error) {
	envelope, result, err := rawjson.ParseNested(data, "result")
	if err != nil {
		return Message{}, errors.New("it is not a well-formed JSON object")
	}
	message := Message{ID: envelope.Get("id"), Method: envelope.Text("method")}
	if message.ID.Kind() == 'n' {
		message.ID = nil
	}
	switch failure := envelope.Object("error"); {
	case message.Method != "":
		message.Params = envelope.Object("params")
	case failure != nil:
		code, err := strconv.Atoi(string(failure.Get("code")))
		if err != nil {
			return message, errors.New("its error has no code")
		}
		message.Error = &source.RPCError{Code: code, Message: failure.Text("message"), Data: failure.Get("data").Clone()}
	case result != nil:
		message.Result = result
	default:
		return message, errors.New("it has neither a result object nor an error")
	}
	return message, nil
}

// Append writes the message's JSON to dst.
func (m *Message) Append(dst []byte) []byte {
	switch {
	case m.Method != "":
		dst = rawjson.AppendQuote(append(appendHead(dst, m.ID), `"method":`...), m.Method)
		if m.Params != nil {
			dst = m.Params.Append(append(dst, `,"params":`...))
		}
	case m.Error != nil:
		id := m.ID
		if id == nil {
			id = jsontext.Value("null")
		}
		dst = append(append(appendHead(dst, id), `"error":`...), ErrorJSON(m.Error)...)
	default:
		dst = m.Result.Append(append(appendHead(dst, m.ID), `"result":`...))
	}
	return append(dst, '}')
}

// Size is about the length of the message's JSON, for making room.
func (m *Message) Size() int {
	const framing = 64
	return framing + len(m.ID) + len(m.Method) + m.Params.Size() + m.Result.Size()
}

func appendHead(dst []byte, id jsontext.Value) []byte {
	dst = append(dst, `{"jsonrpc":"2.0",`...)
	if id != nil {
		dst = append(append(append(dst, `"id":`...), id...), ',')
	}
	return dst
}

// ErrorJSON returns the error object, with its data unchanged.
func ErrorJSON(e *source.RPCError) jsontext.Value {
	object := rawjson.Object{{Name: "code", Value: strconv.AppendInt(nil, int64(e.Code), 10)}, {Name: "message", Value: rawjson.Quote(e.Message)}}
	if len(e.Data) > 0 {
		object = object.With("data", e.Data)
	}
	return object.JSON()
}

// Fields builds an object out of Go values and raw JSON. It is for the edges' own small messages.
func Fields(fields map[string]any) rawjson.Object {
	data, err := json.Marshal(fields, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		panic(err)
	}
	object, _ := rawjson.Parse(data)
	return object
}

// WithMeta returns object with that _meta, or with none if meta is empty.
func WithMeta(object, meta rawjson.Object) rawjson.Object {
	if len(meta) == 0 {
		return object.Without("_meta")
	}
	return object.With("_meta", meta.JSON())
}

// Flatten puts valid JSON on one line, in place. Line breaks can only be white space in it.
func Flatten(data []byte) {
	for _, lineBreak := range []byte("\n\r") {
		for rest := data; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}
