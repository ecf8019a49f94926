package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const filterHelp = "\n\n" + report.FilterHelp

func (a *app) log() *cobra.Command {
	var after uint64
	var count uint
	var command *cobra.Command
	command = a.command("log [FILTER...]", `Print the journal, oldest first, and exit.
Without --after it prints the newest 100 events that match.`+filterHelp,
		"hubtui log client:agents '!outcome:ok' since:2h\nhubtui log --after 0 --json > journal.jsonl",
		func(ctx context.Context, args []string) error {
			filter, err := api.ParseFilter(strings.Join(args, " "), time.Now())
			if err != nil {
				return err
			}
			if !command.Flags().Changed("after") {
				return a.logNewest(ctx, filter, int(cmp.Or(count, 100)))
			}
			told := false
			query := api.EventQuery{Filter: filter, Forward: true, Cursor: int64(after), Limit: int(count)}
			_, err = feed.Search(ctx, a.hub, query, func(page *api.EventPage) error {
				if page.Pruned != nil && !told {
					told = true
					a.note("%s", report.Pruned(*page.Pruned))
				}
				return a.printEvents(page.Events, api.Filter{})
			})
			return err
		})
	command.Flags().Uint64Var(&after, "after", 0, "print all that follows this event `number`; 0 is the whole journal")
	command.Flags().UintVarP(&count, "count", "n", 0, "print at most this many events")
	return command
}

func (a *app) logNewest(ctx context.Context, filter api.Filter, count int) error {
	events, more, err := feed.Newest(ctx, a.hub, filter, count)
	if err != nil {
		return err
	}
	if more && !a.json {
		a.note("these are the newest %d; --after 0 prints all", count)
	}
	slices.Reverse(events)
	return a.printEvents(events, api.Filter{})
}

func (a *app) printEvents(events []api.Event, filter api.Filter) error {
	for i := range events {
		switch event := &events[i]; {
		case !filter.Match(event):
		case a.json:
			if err := a.printJSON(event); err != nil {
				return err
			}
		default:
			fmt.Fprintln(a.out, report.EventLine(event))
		}
	}
	return a.out.Flush()
}

func (a *app) tail() *cobra.Command {
	var after uint64
	var command *cobra.Command
	command = a.command("tail [FILTER...]", `Follow the journal live.
When the link breaks it reconnects, and misses or repeats no event.`+filterHelp,
		"hubtui tail type:job\nhubtui tail --after 0 --json",
		func(ctx context.Context, args []string) error {
			filter, err := api.ParseFilter(strings.Join(args, " "), time.Now())
			if err != nil {
				return err
			}
			query := api.StreamQuery{After: api.FromHead, Compress: a.compress()}
			if command.Flags().Changed("after") {
				query.After = int64(after)
			}
			if err := a.follow(ctx, query, filter); ctx.Err() == nil {
				return err
			}
			return nil
		})
	command.Flags().Uint64Var(&after, "after", 0, "start after this event `number` (default: now)")
	return command
}

// compress is for TCP only: the local socket gains nothing, and ssh compresses by itself.
func (a *app) compress() bool { return strings.HasPrefix(a.address, "http") }

func (a *app) follow(ctx context.Context, query api.StreamQuery, filter api.Filter) error {
	attached, broken := false, false
	return feed.Follow(ctx, a.hub, query, func(frame *api.Frame) error {
		if broken {
			a.note("connected again")
		}
		if attached, broken = true, false; frame.Pruned != nil {
			a.note("%s", report.Pruned(*frame.Pruned))
		}
		return a.printEvents(frame.Events, filter)
	}, func(err error) error {
		if problem, ok := errors.AsType[*api.Problem](err); !attached || ok && problem.Status < http.StatusInternalServerError {
			return err
		}
		if !broken {
			a.note("%v; reconnecting", err)
		}
		broken = true
		return nil
	})
}

func (a *app) trace() *cobra.Command {
	return a.command("trace ID", `Draw a trace as a waterfall.
ID is a trace id, a client's session, or a job. The newest 1000 events are drawn.`,
		"hubtui trace j-4fx6qa2mzd\nhubtui trace 4bf92f3577b34da6a3ce929d0e0e4736",
		func(ctx context.Context, args []string) error {
			events, err := a.findTrace(ctx, args[0])
			if err != nil {
				return err
			}
			if len(events) == 0 {
				return fmt.Errorf("no trace, session or job has the id %q: `hubtui log --json` shows each event's trace_id", args[0])
			}
			layout, err := a.layout(ctx)
			if err != nil {
				return err
			}
			slices.Reverse(events)
			return emitAll(a, events, report.Waterfall(events, layout.Now, cmp.Or(a.width(), 100)), "")
		})
}

func (a *app) findTrace(ctx context.Context, id string) ([]api.Event, error) {
	const limit = 1000
	if id == "" {
		return nil, nil
	}
	of := &api.Event{Group: id}
	if job, err := a.hub.Job(ctx, id); err == nil {
		of = &api.Event{Group: job.Group, Job: job.ID}
	}
	events, err := feed.Trace(ctx, a.hub, of, limit)
	if err == nil && len(events) == 0 {
		events, _, err = feed.Newest(ctx, a.hub, api.Filter{Terms: []api.Term{{Field: "trace", Values: []string{id}}}}, limit)
	}
	return events, err
}

func (a *app) result() *cobra.Command {
	return a.command("result RESULT_ID", `Print the whole of a result that was cut for an agent.
The id is the call's result_id. Secrets stay masked; with --json the text is otherwise exact.`,
		"hubtui result r-3d2kfewb5n | less",
		func(ctx context.Context, args []string) error {
			result, err := a.hub.Result(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(api.Text{Text: result}, text.Paragraphs(text.Plain, result))
		})
}

func (a *app) verify() *cobra.Command {
	return a.command("verify", `Have the hub check the journal's hash chains.
It fails if one is broken. "hubd verify" does the same without trusting a running hub.`,
		"hubtui verify",
		func(ctx context.Context, _ []string) error {
			result, err := a.hub.Verify(ctx)
			if err != nil {
				return err
			}
			doc := text.Doc{{Text: report.Verification(result)}}
			doc.Item(text.Dim.Of("Anchor: "), text.Plain.Of(result.Anchor))
			if err = a.emit(result, doc); err == nil && !result.OK {
				err = errors.New("the journal does not verify: keep a copy of the store, and compare it with a backup")
			}
			return err
		})
}

func (a *app) prune() *cobra.Command {
	return a.command("prune", `Apply the config's retention limits now.
The hub also does this by itself.`, "hubtui prune",
		func(ctx context.Context, _ []string) error {
			journal, err := a.hub.Prune(ctx)
			if err != nil {
				return err
			}
			return a.emit(journal, say("The journal is at event %d; %s.", journal.Head, cmp.Or(report.Pruned(journal.Pruned), "nothing was pruned")))
		})
}
