// Package supervisor runs a program so that a time-out, a cancel or the death of this
// process leaves none of its descendants behind, not even those in a session of their own.
//
// Each run gets a supervisor: this same binary, started again. It adopts orphans, so
// its descendants are exactly the run's, and it watches a pipe that only we hold open.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/go-json-experiment/json"
)

// Command is a program to run under a supervisor. Its standard input is empty.
type Command struct {
	// Args start with the program's path.
	Args []string
	Dir  string
	Env  []string
	// Outputs read descriptors 1, 2 and so on, each to its end; nil discards one. At least two are set up.
	Outputs []func(io.Reader)
	// Inputs, each smaller than a pipe, can be read once from the descriptors after the outputs.
	Inputs [][]byte
	// Lock, when set, stays held until the last process of a stopped run is gone.
	Lock *Lock
	// Helpers, when set, marks the processes that end with the program even when it ends by
	// itself: those with this text in their command line. Others, such as a service that it started, stay.
	Helpers string
	// Scratch are folders for the supervisor to remove if we die.
	Scratch []string
}

// orders are what a supervisor is told.
type orders struct {
	Args    []string
	Files   int // descriptors from 3 on that the program inherits
	Locked  bool
	Helpers string
	Scratch []string
}

// Run returns the program's exit code, which is 128 plus the signal if one ended it.
// When ctx ends first, it stops every process and returns the context's cause.
func (c Command) Run(ctx context.Context) (int, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	var pipes pipes
	defer pipes.close()
	cmd, lifeline, err := c.start(ctx, &pipes)
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", c.Args[0], err)
	}
	defer lifeline.Close()
	err = cmd.Wait()
	status, ended := cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case err == nil || cmd.ProcessState.Success():
		return 0, nil
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case !ended:
		return 0, fmt.Errorf("wait for %s: %w", c.Args[0], err)
	}
	return exitCode(status), nil
}

func (c Command) start(ctx context.Context, pipes *pipes) (*exec.Cmd, io.Closer, error) {
	var files []*os.File
	for i := range max(2, len(c.Outputs)) {
		var read func(io.Reader)
		if i < len(c.Outputs) {
			read = c.Outputs[i]
		}
		files = append(files, pipes.output(read))
	}
	for _, input := range c.Inputs {
		files = append(files, pipes.input(input))
	}
	told, err := json.Marshal(orders{Args: c.Args, Files: len(files) - 2, Locked: c.Lock != nil, Helpers: c.Helpers, Scratch: c.Scratch})
	if err = errors.Join(err, pipes.err); err != nil {
		return nil, nil, err
	}
	if c.Lock != nil {
		files = append(files, c.Lock.file)
	}
	// This path stays valid when an upgrade replaces the binary.
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{processName, string(told)}
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = files[0], files[1], files[2:]
	// In a session of its own, the run has no terminal to prompt on or to get Ctrl-C from.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	return cmd, lifeline, cmd.Start()
}

// Interrupted reports whether an exit code means that the program was stopped or crashed.
// Ansible catches SIGINT, and then exits with 99.
func Interrupted(code int) bool { return code == 99 || code > 128 }

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// pipes are those of one run.
type pipes struct {
	files   []*os.File
	outputs []*output
	readers sync.WaitGroup
	err     error
}

func (p *pipes) open() (r, w *os.File, ok bool) {
	r, w, err := os.Pipe()
	if err != nil {
		p.err = err
		return nil, nil, false
	}
	p.files = append(p.files, r, w)
	return r, w, true
}

func (p *pipes) output(read func(io.Reader)) *os.File {
	r, w, ok := p.open()
	if !ok {
		return nil
	}
	out := &output{pipe: r}
	p.outputs = append(p.outputs, out)
	p.readers.Go(func() {
		if read != nil {
			read(out)
		}
		_, _ = io.Copy(io.Discard, out) // Whatever is left must not block the program.
	})
	return w
}

func (p *pipes) input(data []byte) *os.File {
	r, w, ok := p.open()
	if ok {
		_, err := w.Write(data)
		p.err = errors.Join(p.err, err, w.Close())
	}
	return r
}

// close waits for the readers to get all that was written so far.
func (p *pipes) close() {
	for _, out := range p.outputs {
		out.finish()
	}
	p.readers.Wait()
	for _, file := range p.files {
		file.Close()
	}
}
