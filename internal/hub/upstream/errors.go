package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
)

// unsent is a failure after which the server has certainly done nothing.
type unsent struct {
	text string
	// status is the HTTP status that turned the request away, or 0 if it never arrived.
	status int
}

func unsentf(format string, args ...any) error { return &unsent{text: fmt.Sprintf(format, args...)} }

func (e *unsent) Error() string        { return e.text }
func (e *unsent) Is(target error) bool { return target == source.ErrUnavailable }

// turnedAway returns the HTTP status with which a request was refused, or 0.
func turnedAway(err error) int {
	if refusal, ok := errors.AsType[*unsent](err); ok {
		return refusal.status
	}
	return 0
}

// neverArrived reports whether the server could not even be reached.
func neverArrived(err error) bool {
	return errors.Is(err, source.ErrUnavailable) && turnedAway(err) == 0
}

// maybeLostSession covers the 404 that the protocol asks for, and the 400 that many servers give.
func maybeLostSession(err error) bool {
	status := turnedAway(err)
	return status == http.StatusNotFound || status == http.StatusBadRequest
}

// isAnswer reports whether err is the server's own JSON-RPC error.
func isAnswer(err error) bool { return errors.As(err, new(*source.RPCError)) }

func noSuchMethod(err error) bool {
	failure, ok := errors.AsType[*source.RPCError](err)
	return ok && failure.Code == protocol.CodeMethodNotFound
}

// castsDoubt reports whether a call's failure is a reason to check on the upstream.
func castsDoubt(ctx context.Context, err, timeout error) bool {
	callerLeft := ctx.Err() != nil && !errors.Is(context.Cause(ctx), timeout)
	return !callerLeft && !isAnswer(err) && turnedAway(err) != http.StatusTooManyRequests
}

func tooLarge(limit int) error {
	return fmt.Errorf("its reply passed the limit of %d MiB; ask for less", limit>>20)
}

// nonsense does not quote the reply: a piece of a secret could not be masked.
func nonsense(cause error) error { return fmt.Errorf("its reply is not JSON-RPC: %w", cause) }
