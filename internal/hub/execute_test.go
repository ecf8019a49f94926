package hub

import (
	"context"
	"errors"
	"testing"

	"hubd/internal/hub/api"
)

func TestAnUnansweredCallNamesItsCause(t *testing.T) {
	cancelled := errors.New("the operator ana cancelled it")
	for _, c := range []struct {
		err, stopped error
		state        api.JobState
		reason       string
	}{
		{undone(context.Canceled), cancelled, api.Failed, "Nothing was done: the operator ana cancelled it"},
		{undone(errors.New("no route")), nil, api.Failed, "Nothing was done: ops is unavailable: no route"},
		{context.Canceled, cancelled, api.Interrupted, "the operator ana cancelled it: context canceled"},
		{cancelled, cancelled, api.Interrupted, "the operator ana cancelled it"},
	} {
		if state, reason := unanswered("ops", c.err, c.stopped); state != c.state || reason != c.reason {
			t.Errorf("%v gives %s, %q; want %s, %q", c.err, state, reason, c.state, c.reason)
		}
	}
}
