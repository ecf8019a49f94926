package notify

import (
	"time"

	"golang.org/x/time/rate"

	"hubd/internal/hub/api"
)

// The kinds of notification, which a target's `on` picks from.
const (
	kindWaiting = "waiting"
	kindAction  = "action"
	kindRefusal = "refusal"
	kindFailure = "failure"
)

// kinds are in the order of a digest, most urgent first.
var kinds = []string{kindWaiting, kindFailure, kindAction, kindRefusal}

// lane is a stream of events with its own cursor and pace, so that noise in one delays no other.
type lane struct {
	name string
	// pace, after a first burst, is how often the lane may send.
	pace  rate.Limit
	burst int
	// kind is empty for an event that is not the lane's.
	kind func(typ api.EventType, outcome string) string
}

var lanes = []lane{
	{name: "jobs", pace: rate.Inf, kind: jobKind},
	{name: "health", pace: rate.Every(time.Minute), burst: 10, kind: healthKind},
	// Anybody who reaches a route can cause these.
	{name: "refusals", pace: rate.Every(10 * time.Minute), burst: 10, kind: refusalKind},
}

func jobKind(typ api.EventType, outcome string) string {
	switch state := api.JobState(outcome); {
	case typ == api.TypeFreeze:
		return kindAction
	case typ != api.TypeJob:
		return ""
	case state == api.Pending:
		return kindWaiting
	case state == api.Succeeded:
		return kindAction
	case state.Unrun():
		return kindRefusal
	case state.Ended():
		return kindFailure
	}
	return ""
}

func healthKind(typ api.EventType, outcome string) string {
	switch {
	case typ == api.TypeAlert:
		return kindRefusal
	case typ == api.TypeUpstream, typ == api.TypePin && outcome == api.OutcomeHeld, typ == api.TypeHub && outcome == api.OutcomeReloadFailed:
		return kindFailure
	}
	return ""
}

func refusalKind(_ api.EventType, outcome string) string {
	if outcome == api.OutcomeRefused {
		return kindRefusal
	}
	return ""
}

// outages holds the upstreams that were last seen down.
type outages map[string]bool

// newsworthy leaves out what another event tells, or what nobody waits to hear.
func (o outages) newsworthy(event *api.Event) bool {
	switch event.Type {
	case api.TypeUpstream:
		down := event.Outcome == api.OutcomeDown
		was, seen := o[event.Upstream]
		o[event.Upstream] = down
		// The outage may have been told before a reload. Only a recovery has a reason; a start has none.
		return was != down || !seen && event.Reason != ""
	case api.TypeCall:
		return event.Job == "" || !event.Write
	case api.TypeJob:
		return event.Outcome != string(api.Succeeded) || event.Write || event.Operator != ""
	}
	return true
}
