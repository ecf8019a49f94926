package report

import (
	"fmt"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

const maxAwayDetails = 100

// Away sums up what happened while an operator was not watching.
type Away struct {
	Since, Now time.Time
	// FirstVisit is set when the hub was never seen before, so its start is no news.
	FirstVisit bool

	done, failed, expired, outages, restarts, alerts int
	details                                          text.Doc
}

// Filter selects the events that Count needs.
func (a *Away) Filter() api.Filter {
	return api.Filter{Terms: []api.Term{
		{Field: "since", Since: a.Since},
		{Field: "type", Values: []string{string(api.TypeJob), string(api.TypeUpstream), string(api.TypeHub), string(api.TypeAlert)}},
		{Field: "outcome", Values: []string{
			string(api.Succeeded), string(api.Failed), string(api.Interrupted), string(api.Expired), string(api.Stale),
			api.OutcomeDown, api.OutcomeStarted, api.OutcomeLoop, api.OutcomeBudget,
		}},
	}}
}

// Count takes events in, newest first.
func (a *Away) Count(events []api.Event) {
	for i := range events {
		event := &events[i]
		switch event.Outcome {
		case string(api.Succeeded):
			a.done++
			continue
		case api.OutcomeStarted:
			if !a.FirstVisit {
				a.restarts++
			}
			continue
		case string(api.Failed), string(api.Interrupted):
			a.failed++
		case string(api.Expired), string(api.Stale):
			a.expired++
		case api.OutcomeDown:
			a.outages++
		default:
			a.alerts++
		}
		if len(a.details) < maxAwayDetails {
			a.details.Item(text.Dim.Of(Clock(event.Time, a.Now)+"  "), text.JoinWith("  ", Outcome(event.Outcome), subject(event), text.Dim.Of(event.Reason)))
		}
	}
}

// Doc is one line of counts, then a line for each thing that went wrong. It is empty when nothing happened.
// With more, the counts are of the newest events only.
func (a *Away) Doc(more bool) text.Doc {
	count := func(role text.Role, n int, noun, after string) text.Line {
		if n == 0 {
			return text.Line{}
		}
		return role.Of(Count(n, noun) + after)
	}
	counts := text.JoinWith(", ",
		count(text.Plain, a.done, "action", " done"), count(text.Bad, a.failed, "failure", ""), count(text.Warn, a.expired, "request", " expired or stale"),
		count(text.Bad, a.outages, "outage", ""), count(text.Warn, a.restarts, "restart", ""), count(text.Warn, a.alerts, "alert", ""))
	if counts.Empty() {
		return nil
	}
	lead := fmt.Sprintf("While you were away (%s): ", Span(a.Now.Sub(a.Since)))
	if more {
		lead += "at least "
	}
	return append(text.Doc{{Text: text.Join(text.Strong.Of(lead), counts)}}, a.details...)
}
