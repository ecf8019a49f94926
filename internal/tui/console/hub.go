package console

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

const overviewID = "hub"

// hubView lists the hub itself, its held tool definitions, its upstreams and its clients.
type hubView struct {
	panes

	pins  remote[[]api.Pin]
	tools remote[[]api.ClientTool]
	// pin and client are the selection, if it is one.
	pin    *api.Pin
	client *api.ClientStatus
}

// A pin's id holds its digest, so that a definition which changes again is not the one selected.
func pinID(pin *api.Pin) string { return pin.Upstream + " " + pin.Tool + " " + pin.Digest }

func upstreamID(upstream *api.UpstreamStatus) string { return "upstream " + upstream.Name }

func (v *hubView) sync() {
	m, hub, status := v.m, v.m.Hub, v.m.status
	v.pins.want(m, "pins", [2]int{m.hubVersion, status.HeldTools}, hub.Pins)
	v.share, v.rows = 55, rowsOf(v.hubRows())
	if v.list.Index(v.rows) < 0 {
		v.list.Selected = overviewID
	}
	id := v.list.Selected
	v.pin = first(v.pins.value, func(pin *api.Pin) bool { return pinID(pin) == id })
	v.client = first(status.Clients, func(client *api.ClientStatus) bool { return report.ClientName(client) == id })
	upstream := first(status.Upstreams, func(upstream *api.UpstreamStatus) bool { return upstreamID(upstream) == id })
	v.tools.want(m, unless(v.client == nil, id), m.hubVersion, func(ctx context.Context) ([]api.ClientTool, error) { return hub.Tools(ctx, id) })
	v.show(id, [2]any{status, v.tools.loads}, func() text.Doc {
		switch {
		case v.pin != nil:
			return report.Pin(v.pin, m.layout())
		case upstream != nil:
			return report.Upstream(upstream)
		case v.client == nil:
			return report.Overview(status)
		case !v.tools.have:
			return v.tools.absent(m)
		}
		return report.Client(v.client, v.tools.value)
	})
}

func (v *hubView) hubRows() []row {
	status, now := v.m.status, v.m.now()
	rows := []row{{overviewID, report.Health(status).Clip}}
	for i := range v.pins.value {
		pin := &v.pins.value[i]
		rows = append(rows, row{pinID(pin), text.Warn.Of("held  ").Add(text.Plain, pin.Upstream+" "+pin.Tool).Add(text.Dim, "  "+pin.Reason).Clip})
	}
	upstreams, clients := report.UpstreamColumns(), report.ClientColumns()
	if len(status.Upstreams) > 0 {
		rows = append(rows, cellsRow("", upstreams, upstreams.Titles))
	}
	for i := range status.Upstreams {
		upstream := &status.Upstreams[i]
		rows = append(rows, cellsRow(upstreamID(upstream), upstreams, func() []text.Line { return report.UpstreamCells(upstream) }))
	}
	rows = append(rows, cellsRow("", clients, clients.Titles))
	for i := range status.Clients {
		client := &status.Clients[i]
		rows = append(rows, cellsRow(report.ClientName(client), clients, func() []text.Line { return report.ClientCells(client, now) }))
	}
	return rows
}

func (v *hubView) offers() []offer {
	m, id, blocked := v.m, v.list.Selected, v.client != nil && v.client.Blocked
	noClient := unless(v.client != nil, "Select a client first")
	undo := func(done bool, verb string) string { return unless(!done, "un") + verb }
	return []offer{
		{keys.Accept, "accept", unless(v.pin != nil && v.shown, "Select a held tool definition, and read it"), func() { m.accept(*v.pin, v.detail.Unseen(farthest)) }},
		{keys.Block, undo(blocked, "block"), noClient, func() { m.setFreeze(id, !blocked) }},
		{keys.Explain, "explain", unless(noClient == "" && len(v.tools.value) > 0, "Select a client that has tools"), func() { v.explain(id) }},
		{keys.Freeze, undo(m.frozen(), "freeze"), "", m.toggleFreeze},
	}
}

func (v *hubView) explain(client string) {
	m, hub := v.m, v.m.Hub
	var names []string
	for _, tool := range v.tools.value {
		names = append(names, tool.Name)
	}
	m.prompt(&prompt{label: "Tool", choices: choicesOf(names), submit: func(tool string) {
		m.prompt(&prompt{
			title: text.Dim.Of("A JSON object, or nothing. No call is made."), label: "Arguments",
			change: func(typed string) string {
				return unless(strings.TrimSpace(typed) == "" || jsontext.Value(typed).IsValid(api.JSON), "this is not JSON yet")
			},
			submit: func(arguments string) {
				asked := api.Question{Client: client, Tool: tool}
				if arguments != "" {
					asked.Arguments = jsontext.Value(arguments)
				}
				openRemote(m, client+" calls "+tool, func() any { return m.hubVersion }, func() question[*api.Explanation] {
					return func(ctx context.Context) (*api.Explanation, error) { return hub.Explain(ctx, asked) }
				}, report.Explanation)
			},
		})
	}})
}
