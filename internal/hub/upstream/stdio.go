package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/protocol"
)

// gracePeriod is how long a child gets after its input closes, and again after SIGTERM.
const gracePeriod = time.Second

// child is the stdio transport: a command that takes and gives one message a line.
type child struct {
	*duplex

	cmd    *exec.Cmd
	group  *processGroup
	stdin  io.Closer
	lines  chan []byte
	exited chan struct{}
}

func startChild(cfg *config.Upstream, opts Options, limit int, notified func(*protocol.Message)) (link, error) {
	env, err := environment(cfg.Env, opts.Masker)
	if err != nil {
		return nil, err
	}
	group, err := newProcessGroup()
	if err != nil {
		return nil, err
	}
	stderr := &lastWords{}
	cmd := exec.Command(cfg.Command[0], cfg.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = cfg.Dir, env, stderr, gracePeriod
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id()}
	stdin, stdout, err := startPiped(cmd)
	if err != nil {
		group.release()
		return nil, fmt.Errorf("start its command: %w", err)
	}
	c := &child{duplex: newDuplex(notified), cmd: cmd, group: group, stdin: stdin, lines: make(chan []byte), exited: make(chan struct{})}
	c.write = c.enqueue
	go c.writeAll(stdin)
	go func() {
		_ = cmd.Wait() // ProcessState says it
		close(c.exited)
		_ = stdout.SetReadDeadline(time.Now().Add(gracePeriod)) // its own children may hold the pipe open
	}()
	go func() {
		c.readAll(stdout, limit)
		stdout.Close()
		ending := "its command closed its output"
		if c.exits() {
			ending = "its command ended with " + cmd.ProcessState.String()
		}
		c.end(errors.New(ending + stderr.quote(opts.Masker)))
	}()
	return c, nil
}

// startPiped makes its own pipe for the output, since Wait would close exec's before all of it is read.
func startPiped(cmd *exec.Cmd) (stdin io.WriteCloser, stdout *os.File, err error) {
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer childEnd.Close()
	cmd.Stdout = childEnd
	if stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stdout.Close()
	}
	return stdin, stdout, err
}

// environment leaves out the hub's own variables, which hold other upstreams' secrets.
func environment(extra map[string]config.Value, masker *mask.Masker) ([]string, error) {
	env := []string{}
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range extra {
		text, err := readValue(value, masker)
		if err != nil {
			return nil, fmt.Errorf("env %s: %w", name, err)
		}
		env = append(env, name+"="+text)
	}
	return env, nil
}

func (c *child) enqueue(ctx context.Context, out *outgoing) error {
	line := out.encode()
	protocol.Flatten(line)
	select {
	case c.lines <- append(line, '\n'):
		return nil
	case <-ctx.Done():
		return unsentf("its command is not reading its input: %v", context.Cause(ctx))
	case <-c.life.Done():
		return unsentf("%v", c.cause())
	}
}

func (c *child) writeAll(stdin io.Writer) {
	for {
		select {
		case line := <-c.lines:
			if _, err := stdin.Write(line); err != nil {
				return // the reader learns how the child ended
			}
		case <-c.life.Done():
			return
		}
	}
}

func (c *child) readAll(stdout io.Reader, limit int) {
	r := bufio.NewReaderSize(stdout, 64<<10)
	for line := new(bytes.Buffer); ; line = recycle(line) {
		err := protocol.ReadLine(r, line, limit)
		if errors.Is(err, protocol.ErrTooLarge) {
			err = c.skipOversized(r, line.Bytes(), limit)
		} else if err == nil {
			c.receive(line.Bytes())
		}
		if err != nil {
			return
		}
	}
}

func (c *child) exits() bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(gracePeriod):
		return false
	}
}

func (c *child) close() {
	c.stdin.Close()
	if !c.exits() {
		c.group.terminate()
		c.exits()
	}
	c.group.release()
	_ = c.cmd.Process.Kill() // in case it has left the group
	<-c.exited
	<-c.life.Done()
}

// processGroup holds a child and all that it starts. Its leader is a shell that kills the
// group when its input closes, which the kernel sees to even if the hub is killed.
type processGroup struct {
	leader   *exec.Cmd
	lifeline io.Closer
}

func newProcessGroup() (*processGroup, error) {
	leader := exec.Command("/bin/sh", "-c", `trap "" TERM; read -r _; kill -s KILL 0`)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that guards its command: %w", err)
	}
	return &processGroup{leader: leader, lifeline: lifeline}, nil
}

func (g *processGroup) id() int { return g.leader.Process.Pid }

func (g *processGroup) terminate() { _ = syscall.Kill(-g.id(), syscall.SIGTERM) }

// release kills whatever is left. The id is not reused before the leader is reaped.
func (g *processGroup) release() {
	_ = syscall.Kill(-g.id(), syscall.SIGKILL)
	g.lifeline.Close()
	_ = g.leader.Wait()
}

// lastWords keeps the end of a child's standard error, to say why it died.
type lastWords struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (w *lastWords) Write(data []byte) (int, error) {
	const keep = 16 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.text = append(w.text, data...); len(w.text) > 2*keep {
		w.text, w.cut = append(w.text[:0], w.text[len(w.text)-keep:]...), true
	}
	return len(data), nil
}

func (w *lastWords) quote(masker *mask.Masker) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := string(w.text)
	if w.cut {
		_, text, _ = strings.Cut(text, "\n") // half a secret could not be masked
	}
	words := []rune(strings.Join(strings.Fields(masker.Text(text)), " "))
	if len(words) == 0 {
		return ""
	}
	return "; its last words were: " + string(words[max(0, len(words)-2*maxErrorText):])
}
