package harness

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/store"
)

// Fill stores that many calls, spread over the last week, in a hub that is not running.
// Clients are named agent0 to agent7 and tools tool0 to tool39. The very first call is
// the only one of the client "rare", of the tool "rare_tool", and with the text "needle".
func (h *Hub) Fill(count int) {
	h.tb.Helper()
	ctx := h.tb.Context()
	db := Must(store.Open(ctx, Must(config.Load(h.ConfigPath()))))
	j := Must(journal.Open(ctx, db, slog.New(slog.DiscardHandler), func(*api.Event) {}))
	const week = 7 * 24 * time.Hour
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now().Add(-week)
	for i := range count {
		event := &api.Event{
			Time: start.Add(week / time.Duration(count) * time.Duration(i)), Type: api.TypeCall, Chain: api.ChainReads, Outcome: api.OutcomeOK,
			Client: fmt.Sprint("agent", random.IntN(8)), Route: "main", Upstream: "up", Tool: fmt.Sprint("tool", random.IntN(40)),
			Arguments: fmt.Appendf(nil, `{"query":"disk use of host %d","limit":20}`, i), Size: 200, Micros: random.Int64N(50_000),
			Result:  fmt.Sprintf(`{"content":[{"type":"text","text":"host %d uses %d%% of /var, and has done so since the last backup"}]}`, i, random.IntN(100)),
			TraceID: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), SpanID: fmt.Sprintf("%016x", random.Uint64()), Group: fmt.Sprint("session", i/20),
		}
		switch {
		case i == 0:
			event.Client, event.Tool, event.Result = "rare", "rare_tool", "needle"
		case i%100 == 0:
			event.Chain, event.Write = api.ChainActions, true
		}
		_ = j.Admit(ctx) // only to slow down; Close reports a failure
		j.Record(event)
	}
	if err := errors.Join(j.Close(), db.Close()); err != nil {
		h.tb.Fatal(err)
	}
}
