package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
)

const maxWarnings = 4

// story is the lines about one event. The first stands alone as a title.
type story []string

// add appends a line, unless it has nothing to say after its label.
func (s *story) add(label, text string) {
	if text = line(text, maxLine); text != "" {
		*s = append(*s, label+text)
	}
}

// tell puts an event into words for a phone.
func tell(event *api.Event) (s story) {
	if event.Type == api.TypeJob && event.Outcome == string(api.Pending) {
		return tellRequest(event)
	}
	s.add("", headline(event))
	if event.Type == api.TypeJob {
		s.add("Decided by ", event.Operator)
	}
	s.add("Reason: ", event.Reason)
	switch api.JobState(event.Outcome) {
	case api.Failed:
		s.add("Result: ", event.Result)
	case api.Interrupted:
		s.add("", "It may or may not have taken effect, and will not run again.")
	}
	s.add("Job ", event.Job)
	return s
}

func tellRequest(event *api.Event) (s story) {
	arguments, _ := rawjson.Parse(event.Arguments) // a call may have none
	if event.Upstream == config.HubName && !event.Write {
		s.add("", who(event)+" has a question")
		s.add("It asks: ", arguments.Text("question"))
		s.add("Options: ", string(arguments.Get("options")))
	} else {
		s.add("Waiting: ", what(event))
		for _, warning := range event.Warnings[:min(len(event.Warnings), maxWarnings)] {
			s.add("! ", warning)
		}
		if more := len(event.Warnings) - maxWarnings; more > 0 {
			s.add("! ", fmt.Sprintf("and %d more", more))
		}
		s.add("The agent says: ", arguments.Text("reason"))
		inTitle := strings.HasPrefix(event.Summary, event.Tool+" ") && !strings.Contains(event.Summary, "…")
		if rest := arguments.Without("reason"); len(rest) > 0 && !inTitle {
			s.add("Arguments: ", string(rest.JSON()))
		}
	}
	return s
}

// lines ends the story with what depends on when it is sent.
func (n notice) lines(now time.Time) story {
	s, event := slices.Clone(n.story), n.event
	if n.kind != kindWaiting {
		if now.Sub(event.Time) > time.Minute {
			s.add("This happened at ", clock(event.Time))
		}
		return s
	}
	if left := event.Expires.Sub(now); left > 0 {
		s.add("Expires at ", clock(event.Expires)+", in "+roughly(left))
	} else if !event.Expires.IsZero() {
		s.add("Expired at ", clock(event.Expires))
	}
	s.add("To decide: hubtui show ", event.Job)
	return s
}

func headline(event *api.Event) string {
	switch event.Type {
	case api.TypeJob:
		word := strings.ToUpper(event.Outcome[:1]) + event.Outcome[1:]
		if event.Outcome == string(api.Succeeded) {
			word = "Done"
		}
		return word + ": " + what(event)
	case api.TypeRefusal:
		requests := "a request"
		if event.Count > 1 {
			requests = fmt.Sprintf("%d requests", event.Count)
		}
		return fmt.Sprintf("Refused: %s from %s on %s", requests, cmp.Or(event.Client, event.Operator, event.Remote, "many addresses"), cmp.Or(event.Route, "the admin API"))
	case api.TypeUpstream:
		if event.Outcome == api.OutcomeUp {
			return "Upstream " + event.Upstream + " is up again"
		}
		return "Upstream " + event.Upstream + " is down"
	case api.TypePin:
		return "Tool " + event.Tool + " of " + event.Upstream + " is new or has changed, and waits for an operator"
	case api.TypeFreeze:
		return freezeHeadline(event)
	case api.TypeAlert:
		if event.Outcome == api.OutcomeLoop {
			return who(event) + " is in a loop"
		}
		return who(event) + " has spent its budget"
	case api.TypeHub:
		return "The config was not reloaded; the last good one is in use"
	}
	return "Refused: " + what(event)
}

func freezeHeadline(event *api.Event) string {
	switch frozen := event.Outcome == api.OutcomeFrozen; {
	case frozen && event.Client == "":
		return event.Operator + " has stopped all writes"
	case frozen:
		return event.Operator + " has blocked " + who(event)
	case event.Client == "":
		return event.Operator + " allows writes again"
	}
	return event.Operator + " has unblocked " + who(event)
}

func who(event *api.Event) string { return event.Route + "/" + event.Client }

// what puts the client first, so that a long name or summary cannot push it off the line.
func what(event *api.Event) string { return who(event) + ": " + cmp.Or(event.Summary, event.Tool) }

func clock(at time.Time) string { return at.Local().Format("15:04 MST, 2 Jan") }

func roughly(length time.Duration) string {
	if length < time.Minute {
		return length.Round(time.Second).String()
	}
	return strings.TrimSuffix(length.Round(time.Minute).String(), "0s")
}
