// Package terminal runs a program in a pseudo-terminal, and shows a test the screen as a user would see it.
package terminal

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"charm.land/cvt"
	"github.com/creack/pty"

	"hubd/internal/testenv"
)

// What a terminal sends for keys without a character.
const (
	Enter     = "\r"
	Tab       = "\t"
	Escape    = "\x1b[27u" // unlike a lone ESC, it cannot merge with the next key
	Backspace = "\x7f"
	Up        = "\x1b[A"
	Down      = "\x1b[B"
	PageUp    = "\x1b[5~"
	PageDown  = "\x1b[6~"
	CtrlC     = "\x03"
)

// Terminal is a running program and its screen. The program is ended with the test.
type Terminal struct {
	tb     testing.TB
	cmd    *exec.Cmd
	pty    *os.File
	exited chan struct{}

	mu       sync.Mutex
	emulator *cvt.Emulator
	output   []byte
	written  time.Time
	title    string
	bells    int
	// changed is closed, and replaced, at each write to the screen.
	changed chan struct{}
}

// Start starts cmd on a screen of that size, as an xterm with 256 colours unless cmd.Env sets another after it.
func Start(tb testing.TB, cmd *exec.Cmd, width, height int) *Terminal {
	tb.Helper()
	inherited := os.Environ()
	cmd.Env = append([]string{"TERM=xterm-256color"}, slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"TERM", "COLORTERM", "NO_COLOR", "TMUX"}, name) && slices.Contains(inherited, setting)
	})...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
	if err != nil {
		tb.Fatal(err)
	}
	t := &Terminal{tb: tb, cmd: cmd, pty: file, emulator: cvt.NewEmulator(width, height), exited: make(chan struct{}), changed: make(chan struct{})}
	t.emulator.SetScrollbackSize(1)
	t.emulator.SetCallbacks(cvt.Callbacks{Bell: func() { t.bells++ }, Title: func(title string) { t.title = title }})
	go func() {
		// The emulator's answers to queries must be taken even after the program has gone.
		_, _ = io.Copy(file, t.emulator)
		_, _ = io.Copy(io.Discard, t.emulator)
	}()
	go func() {
		_, _ = io.Copy(writerFunc(t.draw), file) // it ends with an error when the program does
		_ = cmd.Wait()
		close(t.exited)
	}()
	tb.Cleanup(t.stop)
	return t
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (t *Terminal) draw(data []byte) (int, error) {
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output, t.written = append(t.output, data...), now
	close(t.changed)
	t.changed = make(chan struct{})
	return t.emulator.Write(data)
}

func (t *Terminal) stop() {
	t.Signal(syscall.SIGTERM)
	select {
	case <-t.exited:
	case <-time.After(10 * time.Second):
		_ = syscall.Kill(-t.Pid(), syscall.SIGKILL) // the program leads its own group
		<-t.exited
	}
	if replies, ok := t.emulator.InputPipe().(io.Closer); ok {
		_ = replies.Close()
	}
	_ = t.pty.Close()
	if _, report, found := strings.Cut(t.Raw(), "DATA RACE"); found {
		t.tb.Errorf("the program has a data race:\n%.6000s", report)
	}
}

// Pid is the program's.
func (t *Terminal) Pid() int { return t.cmd.Process.Pid }

// Signal sends the program a signal, if it still runs.
func (t *Terminal) Signal(signal syscall.Signal) { _ = t.cmd.Process.Signal(signal) }

// Type sends keys all at once, as a paste does on a terminal that does not mark pastes.
func (t *Terminal) Type(keys string) {
	t.tb.Helper()
	if _, err := t.pty.WriteString(keys); err != nil {
		t.tb.Fatalf("type %q: %v\n%s", keys, err, t.Screen())
	}
}

// Press sends each key after a short pause, as a person does.
func (t *Terminal) Press(keys ...string) {
	t.tb.Helper()
	for _, key := range keys {
		time.Sleep(40 * time.Millisecond)
		t.Type(key)
	}
}

// Paste sends text marked as pasted.
func (t *Terminal) Paste(text string) { t.tb.Helper(); t.Type("\x1b[200~" + text + "\x1b[201~") }

// Resize changes the screen's size.
func (t *Terminal) Resize(width, height int) {
	t.tb.Helper()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(width, height)
	if err := pty.Setsize(t.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		t.tb.Fatal(err)
	}
}

func locked[T any](t *Terminal, read func() T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return read()
}

// Screen returns the text on the screen.
func (t *Terminal) Screen() string { return locked(t, t.emulator.String) }

// Raw returns all that the program has written.
func (t *Terminal) Raw() string { return locked(t, func() string { return string(t.output) }) }

// Bytes counts what the program has written.
func (t *Terminal) Bytes() int { return locked(t, func() int { return len(t.output) }) }

// Written is when the program's newest output arrived.
func (t *Terminal) Written() time.Time { return locked(t, func() time.Time { return t.written }) }

// Title returns the window's title.
func (t *Terminal) Title() string { return locked(t, func() string { return t.title }) }

// Bells counts the bells.
func (t *Terminal) Bells() int { return locked(t, func() int { return t.bells }) }

// Until waits for a screen that satisfies done, and returns it.
func (t *Terminal) Until(what string, done func(screen string) bool) string {
	t.tb.Helper()
	patience := time.NewTimer(testenv.Patience)
	defer patience.Stop()
	for ended := false; ; {
		changed, screen := locked(t, func() chan struct{} { return t.changed }), t.Screen()
		if done(screen) {
			return screen
		}
		if ended {
			t.tb.Fatalf("the program ended before %s:\n%s", what, screen)
		}
		select {
		case <-changed:
		case <-t.exited:
			ended = true
		case <-patience.C:
			t.tb.Fatalf("gave up waiting for %s:\n%s", what, screen)
		}
	}
}

// Wait waits until the screen shows all the texts at once, and returns it.
func (t *Terminal) Wait(texts ...string) string {
	t.tb.Helper()
	return t.Until(`"`+strings.Join(texts, `", "`)+`"`, func(screen string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) })
	})
}

// WaitGone waits until the screen no longer shows the text, and returns it.
func (t *Terminal) WaitGone(text string) string {
	t.tb.Helper()
	return t.Until(`"`+text+`" to go`, func(screen string) bool { return !strings.Contains(screen, text) })
}

// Confirm presses a key of hubtui that asks for confirmation, such as "a", and then y once that is offered.
func (t *Terminal) Confirm(key string) {
	t.tb.Helper()
	t.Press(key)
	t.Wait("Press y to")
	t.Press("y")
}

// Exit waits for the program to end, and returns its exit code.
func (t *Terminal) Exit() int {
	t.tb.Helper()
	select {
	case <-t.exited:
	case <-time.After(testenv.Patience):
		t.tb.Fatalf("the program did not end:\n%s", t.Screen())
	}
	return t.cmd.ProcessState.ExitCode()
}
