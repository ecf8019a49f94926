package report

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

// Status shows the whole of a hub's health.
func Status(status *api.Status) text.Doc {
	doc := append(text.Doc{{Text: Health(status)}}, Overview(status)...)
	if len(status.Upstreams) > 0 {
		doc.Section(heading("Upstreams"), UpstreamColumns().Table(Cells(status.Upstreams, UpstreamCells)))
	}
	doc.Section(heading("Clients"), Clients(status))
	return doc
}

// Health is the hub's state in one line.
func Health(status *api.Status) text.Line {
	parts := []text.Line{heading("hubd " + status.Name), text.Dim.Of(status.Version), text.Good.Of("ready")}
	if !status.Ready {
		parts[2] = text.Bad.Of("not ready")
	}
	if n := len(Problems(status)) + len(status.Warnings); n > 0 {
		parts = append(parts, text.Warn.Of(Count(n, "warning")))
	}
	return text.JoinWith("  ", parts...)
}

// Overview shows the hub itself: what is wrong, the journal, the rules and the outputs.
func Overview(status *api.Status) text.Doc {
	var doc text.Doc
	for _, problem := range Problems(status) {
		doc.Item(text.Bad.Of("! "), text.Bad.Of(problem))
	}
	for _, sentence := range status.Warnings {
		warning(&doc, sentence)
	}
	role := "operator"
	if status.You.Viewer {
		role = "viewer"
	}
	var list facts
	list.add("you", status.You.Name+", "+role)
	list.add("started", stamp(status.Started))
	list.add("waiting", Count(status.Pending, "request"))
	list.add("calls", traffic(status.Traffic))
	list.add("journal", fmt.Sprintf("%s, at event %d", status.Journal.Store, status.Journal.Head))
	list.add("anchor", status.Journal.Anchor)
	list.add("pruned", Pruned(status.Journal.Pruned))
	doc = append(doc, Facts(list)...)
	var rules text.Doc
	for i, rule := range status.Rules {
		rules.Item(text.Dim.Off("%d. ", i+1), text.Plain.Of(rule))
	}
	doc.Section(heading("Rules"), rules)
	doc.Section(heading("Outputs"), Outputs(status.Outputs, status.Now))
	return doc
}

// Problems are the states of the hub that an operator should not overlook, worst first.
func Problems(status *api.Status) []string {
	var problems []string
	if status.Journal.Error != "" {
		problems = append(problems, "The journal cannot write, so calls are refused: "+status.Journal.Error)
	}
	if verified := status.Journal.Verified; verified != nil && !verified.OK {
		problems = append(problems, "The journal's chain is broken: "+verified.Problem)
	}
	for _, freeze := range status.Freezes {
		problems = append(problems, Freeze(freeze))
	}
	if status.ConfigError != "" {
		problems = append(problems, "The config was not reloaded; the last good one is in use: "+status.ConfigError)
	}
	for _, output := range status.Outputs {
		if output.LastError != "" {
			problems = append(problems, "The output "+output.Name+" is failing: "+output.LastError)
		}
	}
	for i := range status.Clients {
		if client := &status.Clients[i]; client.Looping {
			problems = append(problems, ClientName(client)+" repeats one call in a loop")
		} else if overBudget(client.Budget) {
			problems = append(problems, ClientName(client)+" has used up its daily budget")
		}
	}
	if status.HeldTools > 0 {
		problems = append(problems, Count(status.HeldTools, "changed tool definition")+" to review")
	}
	return problems
}

// Freeze says what a freeze stops, and who set it.
func Freeze(freeze api.Freeze) string {
	sentence := "All writes are frozen"
	if freeze.Client != "" {
		sentence = freeze.Route + "/" + freeze.Client + " is blocked"
	}
	sentence += " by " + freeze.Operator
	if freeze.Reason != "" {
		sentence += ": " + freeze.Reason
	}
	return sentence
}

// Verification says what a check of the chains found.
func Verification(result *api.Verification) text.Line {
	if !result.OK {
		return text.Bad.Of("The chain is broken: " + result.Problem)
	}
	return text.Good.Of("The chain is intact").Add(text.Plain, ": "+Count(int(result.Events), "event")+" verified")
}

func traffic(t api.Traffic) string {
	return fmt.Sprintf("%s with %s, %s returned", humanize.Comma(t.Calls), Count(int(t.Errors), "error"), cmp.Or(size(t.Bytes), "0 B"))
}

// Outputs lists the trace exporter and the notification targets.
func Outputs(outputs []api.OutputStatus, now time.Time) text.Doc {
	if len(outputs) == 0 {
		return nil
	}
	columns := text.Columns{{Title: "OUTPUT"}, {Title: "SENT", Right: true}, {Title: "LAST"}, {Title: "HEALTH"}}
	return columns.Table(Cells(outputs, func(o *api.OutputStatus) []text.Line {
		health := text.Good.Of("ok")
		if o.LastError != "" {
			health = text.Bad.Of(o.LastError)
		}
		return []text.Line{text.Plain.Of(o.Name), text.Plain.Off("%d", o.Sent), text.Dim.Of(Ago(o.LastSent, now)), health}
	}))
}

const sparkWidth = 12

func trafficColumns(name string, rest ...text.Column) text.Columns {
	return append(text.Columns{
		{Title: name, Width: 16, Wide: 28}, {Title: "LAST MINUTE", Width: sparkWidth}, {Title: "RATE", Width: 6, Right: true},
		{Title: "ERR", Width: 4, Right: true}, {Title: "P50", Width: 5, Right: true}, {Title: "P99", Width: 5, Right: true},
	}, rest...)
}

func trafficCells(name text.Line, t api.Traffic, rest ...text.Line) []text.Line {
	return append([]text.Line{
		name, Sparkline(t.History, sparkWidth), text.Plain.Of(Rate(t.Rate)), ErrorRate(t.ErrorRate),
		text.Plain.Of(Took(t.P50)), text.Plain.Of(Took(t.P99)),
	}, rest...)
}

// UpstreamColumns are the columns of UpstreamCells.
func UpstreamColumns() text.Columns { return trafficColumns("UPSTREAM", text.Column{Title: "HEALTH"}) }

// UpstreamCells is an upstream's row in a list.
func UpstreamCells(upstream *api.UpstreamStatus) []text.Line {
	health := Outcome(api.OutcomeUp).Add(text.Dim, "  "+Count(upstream.Tools, "tool"))
	if !upstream.Up {
		health = Outcome(api.OutcomeDown).Add(text.Plain, "  "+upstream.LastError)
	}
	return trafficCells(text.Plain.Of(upstream.Name), upstream.Traffic, health)
}

// Upstream shows one upstream.
func Upstream(upstream *api.UpstreamStatus) text.Doc {
	state := api.OutcomeDown
	if upstream.Up {
		state = api.OutcomeUp
	}
	var list facts
	list.add("since", stamp(upstream.Since))
	list.add("last error", upstream.LastError)
	list.add("transport", upstream.Transport)
	list.add("protocol", upstream.Protocol)
	list.add("tools", strconv.Itoa(upstream.Tools))
	list.add("calls", traffic(upstream.Traffic))
	if !upstream.Masked {
		list.add("masking", "off for its replies")
	}
	return append(text.Doc{{Text: text.JoinWith("  ", heading(upstream.Name), Outcome(state))}}, Facts(list)...)
}

// ClientName names a client without ambiguity.
func ClientName(client *api.ClientStatus) string { return client.Route + "/" + client.Name }

// ClientColumns are the columns of ClientCells.
func ClientColumns() text.Columns {
	return trafficColumns("CLIENT",
		text.Column{Title: "BYTES", Width: 6, Right: true}, text.Column{Title: "SEEN", Width: 8}, text.Column{Title: "FLAGS", From: 100})
}

// ClientCells is a client's row in a list.
func ClientCells(client *api.ClientStatus, now time.Time) []text.Line {
	name := text.Plain.Of(client.Name).Add(text.Dim, " "+client.Route)
	if client.Blocked || client.Looping || overBudget(client.Budget) {
		name = text.Join(text.Bad.Of("! "), name)
	}
	return trafficCells(name, client.Traffic,
		text.Plain.Of(size(client.Traffic.Bytes)), text.Dim.Of(Ago(client.Traffic.LastSeen, now)), clientFlags(client))
}

// Clients lists every client.
func Clients(status *api.Status) text.Doc {
	return ClientColumns().Table(Cells(status.Clients, func(c *api.ClientStatus) []text.Line { return ClientCells(c, status.Now) }))
}

func overBudget(b *api.Budget) bool {
	return b != nil && (b.MaxCalls > 0 && b.Calls >= b.MaxCalls || b.MaxBytes > 0 && b.Bytes >= b.MaxBytes)
}

func clientFlags(client *api.ClientStatus) text.Line {
	flag := func(set bool, role text.Role, name string) text.Line {
		if !set {
			name = ""
		}
		return role.Of(name)
	}
	return text.JoinWith(", ", flag(client.Blocked, text.Bad, "blocked"), flag(client.Looping, text.Warn, "looping"),
		flag(overBudget(client.Budget), text.Warn, "over budget"), flag(client.Trusted, text.Plain, "trusted"))
}

// Client shows one client, and the tools that it gets.
func Client(client *api.ClientStatus, tools []api.ClientTool) text.Doc {
	var list facts
	list.add("calls", traffic(client.Traffic))
	if b := client.Budget; b != nil && b.MaxCalls > 0 {
		list.add("calls today", fmt.Sprintf("%d of %d", b.Calls, b.MaxCalls))
	}
	if b := client.Budget; b != nil && b.MaxBytes > 0 {
		list.add("bytes today", cmp.Or(size(b.Bytes), "0 B")+" of "+size(b.MaxBytes))
	}
	doc := append(text.Doc{{Text: text.JoinWith("  ", heading(ClientName(client)), clientFlags(client))}}, Facts(list)...)
	doc.Nest(text.Block{Text: heading("It gets " + Count(len(tools), "tool"))}, Tools(tools))
	return doc
}

// Tools lists tools as a client gets them.
func Tools(tools []api.ClientTool) text.Doc {
	columns := text.Columns{{Title: "TOOL"}, {Title: "KIND"}, {Title: "VERDICT"}, {Title: "UPSTREAM"}}
	return columns.Table(Cells(tools, func(tool *api.ClientTool) []text.Line {
		kind := text.Plain.Of("read")
		if tool.Write {
			kind = text.Warn.Of("write")
		}
		return []text.Line{text.Plain.Of(tool.Name), kind, Outcome(tool.Verdict), text.Dim.Of(tool.Upstream)}
	}))
}

// Pin shows a held definition with its diff.
func Pin(pin *api.Pin, layout Layout) text.Doc {
	doc := text.Doc{{Text: heading(pin.Upstream + " " + pin.Tool), Aside: text.Dim.Of("held " + Ago(pin.Since, layout.Now))}}
	warning(&doc, pin.Reason)
	doc.Item(text.Dim.Of("digest "), text.Dim.Of(pin.Digest))
	return append(doc, Diff(pin.Diff, layout.SideBySide)...)
}

// Explanation shows the checks that a call meets, and their verdict.
func Explanation(explanation *api.Explanation) text.Doc {
	doc := text.Doc{{Text: Outcome(explanation.Verdict).Add(text.Plain, ": "+explanation.Reason)}, {}}
	return append(doc, Facts(explanation.Steps)...)
}
