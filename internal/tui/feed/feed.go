// Package feed reads the journal: it follows the event stream across broken links, and pages through searches.
package feed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"hubd/internal/hub/api"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 5 * time.Second
	pageSize     = 1000
)

// ErrRewound breaks a stream whose place is beyond the journal's end. The stream resumes at that end.
var ErrRewound = errors.New("the journal may have been restored or replaced")

// Follow passes each frame to each. When the link breaks it calls broke, and unless that returns
// an error it connects again and resumes, so no event is missed or repeated.
// It ends with ctx's error, or with that of a callback.
func Follow(ctx context.Context, client *api.Client, query api.StreamQuery, each func(*api.Frame) error, broke func(error) error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var refused error
		err := client.Stream(ctx, query, func(frame *api.Frame) error {
			pause = firstPause
			switch after := query.After; {
			case len(frame.Events) > 0:
				query.After = frame.Events[len(frame.Events)-1].Seq
			case after == api.FromHead:
				query.After = frame.Head
			case frame.Head < after:
				query.After = frame.Head
				return fmt.Errorf("%w: it ends at event %d, before %d", ErrRewound, frame.Head, after)
			}
			refused = each(frame)
			return refused
		})
		if refused == nil && ctx.Err() == nil {
			refused = broke(err)
		}
		if refused != nil {
			return refused
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// Search passes the pages of a search to each, until the journal ends or, if query.Limit is set,
// that many events have matched. It reports whether more may match.
func Search(ctx context.Context, client *api.Client, query api.EventQuery, each func(*api.EventPage) error) (more bool, err error) {
	wanted, found := query.Limit, 0
	for {
		if query.Limit = pageSize; wanted > 0 {
			query.Limit = min(wanted-found, pageSize)
		}
		page, err := client.Events(ctx, query)
		if err == nil {
			err = each(page)
		}
		if err != nil {
			return false, err
		}
		if found += len(page.Events); !page.More || wanted > 0 && found >= wanted {
			return page.More, nil
		}
		query.Cursor = page.Next
	}
}

// Newest returns up to limit of the newest events that match, newest first, and whether more may match.
func Newest(ctx context.Context, client *api.Client, filter api.Filter, limit int) (events []api.Event, more bool, err error) {
	more, err = Search(ctx, client, api.EventQuery{Filter: filter, Limit: limit}, func(page *api.EventPage) error {
		events = append(events, page.Events...)
		return nil
	})
	return events, more, err
}

// Jobs returns every job in one of the states, newest first.
func Jobs(ctx context.Context, client *api.Client, states ...api.JobState) ([]api.Job, error) {
	var all []api.Job
	for query := (api.JobQuery{States: states, Limit: pageSize}); ; query.Before = all[len(all)-1].Seq {
		jobs, err := client.Jobs(ctx, query)
		if all = append(all, jobs...); err != nil || len(jobs) < pageSize {
			return all, err
		}
	}
}

// Trace returns the newest events, up to limit, of the trace that an event or job belongs to.
// Without a group that is its job, or else the event alone. Unlike a trace id, each of these has an index.
func Trace(ctx context.Context, client *api.Client, of *api.Event, limit int) ([]api.Event, error) {
	term := api.Term{Field: "group", Values: []string{of.Group}}
	switch {
	case of.Group != "":
	case of.Job != "":
		term = api.Term{Field: "job", Values: []string{of.Job}}
	default:
		return Event(ctx, client, of.Seq)
	}
	events, _, err := Newest(ctx, client, api.Filter{Terms: []api.Term{term}}, limit)
	return events, err
}

// Event returns the event with that number, or none if it has been pruned.
func Event(ctx context.Context, client *api.Client, seq int64) ([]api.Event, error) {
	page, err := client.Events(ctx, api.EventQuery{Cursor: seq + 1, Limit: 1})
	if err != nil || len(page.Events) == 0 || page.Events[0].Seq != seq {
		return nil, err
	}
	return page.Events, nil
}
