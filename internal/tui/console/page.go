package console

import (
	"cmp"
	"context"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/pane"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
	"hubd/themes"
)

const (
	// maxCopy is about what terminals take in one OSC 52 sequence.
	maxCopy = 72 << 10
	// traceEvents and outputLines bound what a waterfall and a run's output hold.
	traceEvents = 300
	outputLines = 2000
)

// page is a document that covers the view until it is closed.
type page struct {
	title  string
	reader pane.Reader
	sync   func()
}

func (m *model) openPage(title string, doc text.Doc) {
	m.page = &page{title: title, sync: func() {}}
	m.page.reader.Show(title, nil, func() text.Doc { return doc })
}

// openRemote opens a page on something that the hub holds, and fetches it again when its version changes.
func openRemote[T any](m *model, title string, version func() any, q func() question[T], build func(T) text.Doc) *page {
	var data remote[T]
	p := &page{title: title}
	p.sync = func() {
		data.want(m, title, version(), q())
		p.reader.Show(title, [2]int{data.loads, m.width}, func() text.Doc {
			if !data.have {
				return data.absent(m)
			}
			return build(data.value)
		})
	}
	m.page = p
	return p
}

func (m *model) askTrace(of api.Event) question[[]api.Event] {
	hub := m.Hub
	return func(ctx context.Context) ([]api.Event, error) { return feed.Trace(ctx, hub, &of, traceEvents) }
}

func (m *model) waterfall(events []api.Event) text.Doc {
	doc := report.Waterfall(events, m.now(), m.width-2)
	if len(events) == traceEvents {
		doc.Add(text.Warn.Off("These are the trace's newest %d events.", traceEvents))
	}
	return doc
}

func (m *model) traceOffer(of api.Event) offer {
	recorded := of.Group != "" || of.Job != "" || of.TraceID != "" && of.Seq > 0
	return offer{keys.Trace, "trace", unless(recorded, "The journal has no trace of this"), func() {
		title := "Trace " + cmp.Or(report.TraceOf(&of), of.Job)
		openRemote(m, title, func() any { return m.jobsVersion }, func() question[[]api.Event] { return m.askTrace(of) }, m.waterfall)
	}}
}

// askOutput asks for the newest lines of a job's output.
func (m *model) askOutput(job string, lines int) question[*api.Output] {
	hub, from := m.Hub, max(m.outputLength(job)-lines, 0)
	return func(ctx context.Context) (*api.Output, error) { return hub.Output(ctx, job, from) }
}

func (m *model) outputLength(job string) int {
	if run := m.run(job); run != nil {
		return run.Lines
	}
	return 0
}

func (m *model) openOutput(job *api.Job) {
	p := openRemote(m, "Output of "+report.Summary(job), func() any { return m.outputLength(job.ID) },
		func() question[*api.Output] { return m.askOutput(job.ID, outputLines) },
		func(output *api.Output) text.Doc {
			if len(output.Lines) == 0 {
				return text.Doc{{Text: text.Dim.Of("There is none. The hub keeps the output of its newest runs, until it restarts.")}}
			}
			return text.Paragraphs(text.Plain, strings.Join(output.Lines, "\n"))
		})
	load := p.sync
	p.sync = func() {
		atEnd := p.reader.Below() == 0
		if load(); atEnd {
			p.reader.Scroll(farthest)
		}
	}
}

func (m *model) openHelp() {
	var doc text.Doc
	for _, group := range m.Keys {
		var body text.Doc
		for _, binding := range group.Bindings {
			pressed, role, where := strings.Join(binding.Keys, " "), text.Plain, ""
			if len(binding.Keys) == 0 {
				pressed = m.Keys.Key(binding.Action)
			}
			if !binding.In(m.current.base().name) {
				role, where = text.Dim, " (in "+binding.Where()+")"
			}
			label := text.Accent.Of(pressed + " ")
			body.Item(label.Fit(max(label.Width(), 15)), role.Of(binding.Help+where))
		}
		doc.Section(text.Strong.Of(group.Title), body)
	}
	doc.Section(text.Strong.Of("Filters"), text.Paragraphs(text.Plain, report.FilterHelp))
	m.openPage("Keys", doc)
}

func (m *model) openPalette() {
	why := map[keys.Action]string{}
	for _, o := range m.offers() {
		why[o.action] = o.why
	}
	var possible, others []choice
	for _, binding := range m.Keys.All() {
		key := text.Accent.Of(strings.Join(binding.Keys[:min(len(binding.Keys), 1)], "")).Fit(8)
		if reason, offered := why[binding.Action]; offered && reason == "" {
			possible = append(possible, choice{string(binding.Action), key.Add(text.Plain, binding.Help)})
		} else if offered {
			others = append(others, choice{string(binding.Action), key.Add(text.Dim, reason)})
		}
	}
	opened := m.lastKey
	m.prompt(&prompt{label: "Action", choices: append(possible, others...), submit: func(name string) {
		m.perform(keys.Action(name), m.pastedSince(opened))
	}})
}

func (m *model) pickTheme() {
	m.prompt(&prompt{label: "Theme", choices: choicesOf(themes.Names()), submit: func(name string) {
		ask(m, askTimeout, func(context.Context) (*text.Styles, error) { return themes.Load(name) }, func(styles *text.Styles, err error) {
			if err != nil {
				m.warn("%v", err)
				return
			}
			m.Styles = styles
			m.tell("To keep it, set HUBTUI_THEME=%s", name)
		})
	}})
}

// copy can only say "sent", because a terminal gives no receipt.
func (m *model) copy(safe string) {
	if safe = strings.TrimSuffix(safe, "\n"); len(safe) > maxCopy {
		m.warn("This is too long for a terminal's clipboard: press %s to open it in the pager", m.Keys.Key(keys.Pager))
		return
	}
	m.do(tea.SetClipboard(safe))
	m.tell("Sent %s to the terminal's clipboard", report.Count(strings.Count(safe, "\n")+1, "line"))
}

func (m *model) openPager(safe string) {
	pager := exec.Command("sh", "-c", m.Pager)
	pager.Stdin = strings.NewReader(safe)
	m.do(tea.ExecProcess(pager, func(err error) tea.Msg {
		return applied(func() {
			if err != nil {
				m.warn("The pager %q failed (%v): set PAGER to one that is installed", m.Pager, err)
			}
		})
	}))
}
