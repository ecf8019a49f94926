// Package console is hubtui's full-screen console: one root model, six views made of plain panes,
// and one table of keys.
//
// Update does no I/O. After each message the visible view says what data it wants (see remote),
// and commands fetch it. Events reach the model in batches, at a pace that the terminal can take.
package console

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"hubd/internal/hub/api"
	"hubd/internal/tui/keys"
	"hubd/internal/tui/text"
)

// Options are the console's settings and surroundings.
type Options struct {
	Hub    *api.Client
	Keys   keys.Table
	Styles *text.Styles
	// Pager is a shell command.
	Pager                          string
	NoColor, Mouse, Bell, ReadOnly bool
	Compress                       bool
	// LastSeen is when this user last watched this hub, by the hub's clock, or zero.
	LastSeen time.Time
	Input    io.Reader
	Output   io.Writer
}

// Run shows the console until the user quits or ctx ends. It returns the last moment
// at which it was attached, by the hub's clock. If no hub answers, it fails before it draws.
func Run(ctx context.Context, opts Options) (lastSeen time.Time, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	first, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	status, err := opts.Hub.Status(first)
	if err != nil {
		return opts.LastSeen, err
	}
	m := newModel(ctx, opts, status)
	go m.inbox.fill(ctx, opts.Hub, api.StreamQuery{After: m.head, Live: true, Brief: true, Compress: opts.Compress})
	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithInput(opts.Input), tea.WithOutput(opts.Output), tea.WithFPS(120)}
	if opts.NoColor {
		options = append(options, tea.WithColorProfile(colorprofile.ASCII))
	}
	if _, err = tea.NewProgram(m, options...).Run(); ctx.Err() != nil || errors.Is(err, tea.ErrInterrupted) {
		err = nil
	}
	if m.offline != nil {
		return m.heard.Add(m.skew), err
	}
	return m.now(), err
}

// model is the root of the console. Only Bubble Tea's event loop touches it.
type model struct {
	Options
	hubState

	ctx   context.Context
	inbox *inbox
	// commands gathers what the current Update has asked for.
	commands []tea.Cmd

	width, height int
	approvals     *approvalsView
	plans         *plansView
	views         []view
	current       view
	// page covers the view, and dialog takes the keys, while they are not nil.
	page   *page
	dialog dialog
	notice notice
	away   away
	// flipSplit inverts the choice of side-by-side diffs that the width makes.
	flipSplit bool

	// lastTyped is the last key that did not come faster than a person types.
	lastKey, lastTyped time.Time

	wakeAt   time.Time
	screen   tea.View
	listArea area
}

// applied is a message that finishes a command's work inside Update.
type applied func()

func newModel(ctx context.Context, opts Options, status *api.Status) *model {
	m := &model{Options: opts, ctx: ctx, inbox: newInbox(), width: 80, height: 24}
	m.head = status.Journal.Head
	m.setStatus(status)
	m.approvals, m.plans = &approvalsView{panes: panes{m: m, name: keys.Approvals}}, &plansView{panes: panes{m: m, name: keys.Plans}}
	m.views = []view{m.approvals, newCallsView(m), newTracesView(m), m.plans, &hubView{panes: panes{m: m, name: keys.Hub}}, newAuditView(m)}
	m.current = m.approvals
	return m
}

func (m *model) Init() tea.Cmd {
	m.listen(0)
	m.away.load(m)
	return m.settle()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case applied:
		msg()
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		if m.dialog != nil {
			m.dialog.handle(m, msg)
		}
	case tea.MouseClickMsg:
		m.mouse(tea.Mouse(msg))
	case tea.MouseWheelMsg:
		m.mouse(tea.Mouse(msg))
	default:
		return m, nil
	}
	return m, m.settle()
}

func (m *model) View() tea.View { return m.screen }

// settle asks for what the screen now needs, and draws it.
func (m *model) settle() tea.Cmd {
	m.syncHub()
	if m.page != nil {
		m.page.sync()
	} else {
		m.current.sync()
	}
	m.screen = m.draw()
	m.scheduleWake()
	commands := m.commands
	m.commands = nil
	return tea.Batch(commands...)
}

func (m *model) do(command tea.Cmd) { m.commands = append(m.commands, command) }

func (m *model) after(pause time.Duration, then func()) {
	m.do(tea.Tick(pause, func(time.Time) tea.Msg { return applied(then) }))
}

// scheduleWake keeps one timer, which is slow unless something on the screen counts seconds.
func (m *model) scheduleWake() {
	pause := max(m.statusEvery()-time.Since(m.statusAt), time.Second)
	urgent := slices.ContainsFunc(m.waiting(), func(job *api.Job) bool { return job.Expires.Sub(m.now()) < time.Minute+pause })
	if urgent || m.offline != nil || m.failed || len(m.live.Calls) > 0 && m.current.base().name == keys.Calls {
		pause = time.Second
	}
	m.failed = false
	if at := time.Now().Add(pause); !m.wakeAt.After(time.Now()) || m.wakeAt.Sub(at) > time.Second/4 {
		m.wakeAt = at
		m.after(pause, func() {})
	}
}

// notice is a message in place of the footer, until the next key or, if it is good news, for a few seconds.
type notice struct {
	line  text.Line
	shown time.Time
}

func (m *model) tell(format string, args ...any) {
	shown := time.Now()
	m.notice = notice{text.Good.Off(format, args...), shown}
	m.after(4*time.Second, func() {
		if m.notice.shown.Equal(shown) {
			m.notice = notice{}
		}
	})
}

func (m *model) warn(format string, args ...any) {
	m.notice = notice{text.Warn.Off("! "+format, args...), time.Now()}
}
