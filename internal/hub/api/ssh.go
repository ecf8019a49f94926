package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// deniedPause spaces out logins that were refused, so that a console left open does not get its address banned.
const deniedPause = 5 * time.Minute

// plainName is a user or host that neither ssh nor a ProxyCommand's shell can take for anything else.
var plainName = regexp.MustCompile(`^[\w:][\w.:@+-]*$`)

// tunnel keeps one ssh that forwards a private local socket to the hub's, so the far side needs only sshd.
// Only the first ssh may prompt: a later one would write over the console.
type tunnel struct {
	target, remoteSocket string
	args                 []string
	terminal             io.Writer

	mu      sync.Mutex
	current *sshProcess
}

type sshProcess struct {
	socket string
	stop   context.CancelFunc
	wasIn  atomic.Bool
	// err and endedAt are set before ended is closed.
	ended   chan struct{}
	err     *sshError
	endedAt time.Time
}

// loggedIn goes by the socket, which ssh makes only then.
func (p *sshProcess) loggedIn() bool {
	if _, err := os.Stat(p.socket); err == nil {
		p.wasIn.Store(true)
	}
	return p.wasIn.Load()
}

type sshError struct {
	target, said string
	batch        bool
}

func (e *sshError) denied() bool { return strings.Contains(e.said, "Permission denied") }

func (e *sshError) Error() string {
	next := "check that `ssh " + e.target + "` works"
	if e.batch && e.denied() {
		next = "if it needs a password, start hubtui again"
	}
	return fmt.Sprintf("ssh to %s ended (%s): %s", e.target, e.said, next)
}

func newTunnel(address *url.URL, terminal io.Writer) (*tunnel, error) {
	t := &tunnel{terminal: terminal, target: address.Hostname(), remoteSocket: cmp.Or(strings.TrimSuffix(address.Path, "/"), DefaultSocket)}
	user := address.User.Username()
	if !plainName.MatchString(t.target) || user != "" && !plainName.MatchString(user) {
		return nil, fmt.Errorf("%q is not a plain user and host: put options in your ssh config, and name its Host here", address.String())
	}
	if strings.ContainsAny(t.remoteSocket, `:[]\$%`) {
		return nil, fmt.Errorf(`ssh cannot forward to %q: the socket's path must have none of : [ ] \ $ %%`, t.remoteSocket)
	}
	if user != "" {
		t.target = user + "@" + t.target
	}
	// A shared connection would keep the forward after this program has ended.
	t.args = []string{
		"-N", "-T", "-a", "-x", "-C", "-o", "ControlPath=none", "-o", "RemoteCommand=none",
		"-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3",
	}
	if port := address.Port(); port != "" {
		t.args = append(t.args, "-p", port)
	}
	return t, nil
}

func (t *tunnel) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	socket, err := t.open(ctx)
	if err != nil {
		return nil, err
	}
	// The socket appears a moment before ssh listens on it.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// open returns the local socket, once ssh has logged in.
func (t *tunnel) open(ctx context.Context) (string, error) {
	process, err := t.running()
	if err != nil {
		return "", err
	}
	for {
		if process.loggedIn() {
			return process.socket, nil
		}
		select {
		case <-process.ended:
			return "", process.err
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (t *tunnel) running() (*sshProcess, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := t.current; last != nil {
		select {
		case <-last.ended:
			if last.err.denied() && time.Since(last.endedAt) < deniedPause {
				return nil, last.err
			}
		default:
			return last, nil
		}
	}
	dir, err := os.MkdirTemp("", "hubtui")
	if err != nil {
		return nil, fmt.Errorf("make a folder for ssh's socket: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	process := &sshProcess{socket: filepath.Join(dir, "hub"), stop: stop, ended: make(chan struct{})}
	go t.run(ctx, process, t.current != nil)
	t.current = process
	return process, nil
}

func (t *tunnel) run(ctx context.Context, process *sshProcess, batch bool) {
	cmd := exec.CommandContext(ctx, "ssh", t.args...)
	if batch {
		cmd.Args = append(cmd.Args, "-o", "BatchMode=yes")
		cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never") // for a jump host, which options do not reach
	}
	cmd.Args = append(cmd.Args, "-L", process.socket+":"+t.remoteSocket, "--", t.target)
	var said lastWords
	cmd.Stderr, cmd.WaitDelay = &said, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: batch}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it restore the terminal at a prompt
	endWithParent(cmd.SysProcAttr)
	runtime.LockOSThread() // the parent that counts is the thread
	run := cmd.Run
	if !batch && t.terminal != nil {
		run = func() error { return runOnTerminal(cmd, io.MultiWriter(&said, untilLogin{t.terminal, process})) }
	}
	err := run()
	process.stop()
	_ = os.RemoveAll(filepath.Dir(process.socket))
	process.err = &sshError{target: t.target, said: cmp.Or(said.String(), fmt.Sprint(err)), batch: batch}
	process.endedAt = time.Now()
	close(process.ended)
}

func (t *tunnel) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		t.current.stop()
		<-t.current.ended
	}
}

// runOnTerminal gives cmd a pseudo-terminal for its error output, since ssh asks for a key's touch only on one.
func runOnTerminal(cmd *exec.Cmd, output io.Writer) error {
	near, far, err := pty.Open()
	if err != nil {
		return err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer near.Close()
		_, _ = io.Copy(output, near) // it ends with an error when the far side is closed
	}()
	cmd.Stderr = far
	err = cmd.Run()
	_ = far.Close()
	select {
	case <-copied:
	case <-time.After(cmd.WaitDelay): // a proxy command lives on
	}
	return err
}

type untilLogin struct {
	terminal io.Writer
	process  *sshProcess
}

func (w untilLogin) Write(data []byte) (int, error) {
	if w.process.loggedIn() {
		return len(data), nil
	}
	return w.terminal.Write(data)
}

// lastWords keeps the end of ssh's error output.
type lastWords struct {
	mu  sync.Mutex
	end []byte
}

func (w *lastWords) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end = append(w.end, data...)
	w.end = w.end[max(len(w.end)-2048, 0):]
	return len(data), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines := strings.FieldsFunc(string(w.end), func(r rune) bool { return r == '\r' || r == '\n' })
	return strings.Join(lines[max(len(lines)-2, 0):], " ")
}
