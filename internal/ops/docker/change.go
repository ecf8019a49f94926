package docker

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
)

// Failure is the definite answer that a change was tried and did not work.
type Failure struct{ Reason string }

func (f *Failure) Error() string { return f.Reason }

// Send makes one request that changes something, and says what its error means:
// source.ErrUnavailable if it never left, a *source.Refusal if the server turned it down,
// a *Failure if the server tried. Any other error leaves the outcome unknown.
// With an error, request returns the HTTP status, or zero if there was none.
func Send(ctx context.Context, request func(context.Context) (status int, err error)) error {
	var connected atomic.Bool
	status, err := request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	switch {
	case err == nil:
		return nil
	case !connected.Load():
		return fmt.Errorf("%w: %w", source.ErrUnavailable, err)
	case status == http.StatusInternalServerError:
		return &Failure{Reason: err.Error()}
	case status >= http.StatusMultipleChoices && status < http.StatusInternalServerError:
		return source.Refuse("Nothing was done: %v", err)
	}
	return err
}

// Redeploy is a stack's redeploy, prepared by whatever manages the stack.
type Redeploy struct {
	// Definition changes whenever what would be deployed does. It may hold secrets.
	Definition []byte
	// Variables are the stack's own, to be masked in all that Run prints or returns.
	Variables []Variable
	Facts     []api.Fact
	Warnings  []string
	// Containers are those that it recreates or, with OnlyChanged, may recreate.
	Containers  []Container
	OnlyChanged bool
	// OnFailure says what a failure does to the stack, as a sentence without its full stop.
	OnFailure string
	// Run deploys, once, and reports lines of progress. Its error is one of Send's.
	Run func(ctx context.Context, progress func(line string)) error
}
