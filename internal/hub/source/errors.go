package source

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/rawjson"
)

var (
	// ErrUnavailable means that the call certainly did not reach the source. It is wrapped with its cause.
	ErrUnavailable = errors.New("unavailable")
	// ErrNoPlan means that no plan has that id.
	ErrNoPlan = errors.New("no such plan")
)

// Refusal is a "no" with nothing done. Reason says why, and what would work.
type Refusal struct {
	Reason string
	// Detail is the difference that made a job stale, as lines of a diff.
	Detail string
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a *Refusal.
func Refuse(format string, args ...any) error {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

// RPCError is a JSON-RPC error, with the code that the newest revision gives it.
type RPCError struct {
	Code    int            `json:"code"`
	Message string         `json:"message"`
	Data    jsontext.Value `json:"data,omitzero"`
	// Status is the HTTP status of a request that the hub itself turned away. An upstream's error has none, whatever its code.
	Status int `json:"-"`
	// RetryAfter, when set, is how soon such a request could pass.
	RetryAfter time.Duration `json:"-"`
}

func (e *RPCError) Error() string { return e.Message }

// TextResult is a tool result that holds one text.
func TextResult(text string) rawjson.Object {
	item := rawjson.Object{{Name: "type", Value: jsontext.Value(`"text"`)}, {Name: "text", Value: rawjson.Quote(text)}}
	return rawjson.Object{{Name: "content", Value: rawjson.Array([]jsontext.Value{item.JSON()})}}
}

// ErrorResult is a tool result that tells the model what went wrong.
func ErrorResult(text string) rawjson.Object {
	return TextResult(text).With("isError", jsontext.Value("true"))
}
