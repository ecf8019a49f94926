package telemetry

import (
	"context"
	"log/slog"
	"slices"

	"hubd/internal/hub/api"
)

// The results of an action.
const (
	actionDone    = "done"
	actionRefused = "refused"
	actionFailed  = "failed"
)

// actionResult says how the event ends an attempt to change something, or is empty if it does not.
func actionResult(event *api.Event) string {
	switch state := api.JobState(event.Outcome); {
	case !event.Write:
		return ""
	case event.Type == api.TypeCall && event.Outcome == api.OutcomeRefused && event.Job == "":
		return actionRefused
	case event.Type != api.TypeJob || !state.Ended():
		return ""
	case state == api.Succeeded:
		return actionDone
	case state.Unrun():
		return actionRefused
	}
	return actionFailed
}

func logAction(log *slog.Logger, result string, event *api.Event) {
	level := slog.LevelInfo
	switch result {
	case actionRefused:
		level = slog.LevelWarn
	case actionFailed:
		level = slog.LevelError
	}
	attrs := slices.DeleteFunc([]slog.Attr{
		slog.String("result", result), slog.String("outcome", event.Outcome),
		slog.String("client", event.Client), slog.String("route", event.Route),
		slog.String("tool", event.Tool), slog.String("upstream", event.Upstream), slog.String("summary", event.Summary),
		slog.String("operator", event.Operator), slog.String("reason", event.Reason),
		slog.String("job", event.Job), slog.String("plan", event.Plan), slog.String("trace_id", event.TraceID),
	}, func(attr slog.Attr) bool { return attr.Value.String() == "" })
	attrs = append(attrs, slog.Int64("duration_ms", event.Duration().Milliseconds()), slog.Int64("seq", event.Seq))
	log.LogAttrs(context.Background(), level, "action", attrs...)
}
