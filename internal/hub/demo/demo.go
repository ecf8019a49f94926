// Package demo runs a complete hub in a scratch folder, on loopback.
//
// The hub, git, Ansible and every MCP call are real. The servers are folders, the upstream is a
// small sample that reads them, and the agents are scripts. All of it is gone when Run returns.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/daemon"
)

// Mode is what the demo does once the agents' requests are waiting.
type Mode int

const (
	// Console opens hubtui, and ends with it.
	Console Mode = iota
	// Story decides the requests with hubtui's subcommands, prints each step, and ends.
	Story
	// Serve only keeps the hub running.
	Serve
)

// Options say how to run the demo.
type Options struct {
	Mode           Mode
	Version        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

type demo struct {
	Options
	*scratch

	hubtui string
	admin  *api.Client
	// background is the hub and the agents. When one of them fails, it ends the demo with stop.
	background sync.WaitGroup
	stop       context.CancelCauseFunc
}

// Run returns nil too when ctx ends it.
func Run(ctx context.Context, opts Options) (err error) {
	d := &demo{Options: opts}
	if d.hubtui, err = findPrograms(); err != nil {
		return err
	}
	if d.scratch, err = newScratch(); err != nil {
		return err
	}
	defer func() {
		if removal := os.RemoveAll(d.dir); removal != nil {
			err = errors.Join(err, removal)
			return
		}
		d.say("\nThe demo has ended, and %s is removed. `hubd init` sets up a hub of your own.", d.dir)
	}()
	running, stop := context.WithCancelCause(ctx)
	d.stop = stop
	if err = d.run(running); running.Err() != nil {
		err = context.Cause(running)
	}
	stop(nil)
	d.background.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (d *demo) run(ctx context.Context) error {
	d.say("Starting a hub in %s. Its two servers are the folders in servers/.", d.dir)
	monitor := startMonitor(d.path("servers"))
	d.background.Go(func() {
		<-ctx.Done()
		monitor.CloseClientConnections()
		monitor.Close()
	})
	if err := d.fill(ctx, monitor.URL); err != nil {
		return err
	}
	if err := d.startHub(ctx); err != nil {
		return err
	}
	d.say("\n%s\nThese lines are also in %s.", d.howToConnect(), d.path(connectFile))
	d.say("\nAn agent is reading logs and checking a playbook with Ansible…")
	requests, err := d.startAgents(ctx)
	if err != nil {
		return err
	}
	switch d.Mode {
	case Story:
		return d.tell(ctx, requests)
	case Serve:
		d.say("Three requests are waiting. Ctrl+C ends the demo.")
		<-ctx.Done()
		return nil
	}
	console := d.command(ctx)
	console.Stdin = d.Stdin
	if err := console.Run(); err != nil {
		return fmt.Errorf("run the console: %w", err)
	}
	return nil
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.Stdout, format+"\n", args...) }

// spawn runs a part of the demo until the demo ends.
func (d *demo) spawn(part func() error) {
	d.background.Go(func() {
		if err := part(); err != nil {
			d.stop(err)
		}
	})
}

// findPrograms returns hubtui's path, once it is sure of the other programs too.
func findPrograms() (hubtui string, err error) {
	for _, need := range [][2]string{{"git", "git"}, {"ansible-playbook", "ansible-core"}} {
		if _, err := exec.LookPath(need[0]); err != nil {
			return "", fmt.Errorf("the demo needs %s on PATH: install the package %s, or run `make demo` in a checkout, which does", need[0], need[1])
		}
	}
	self, _ := os.Executable()
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), "hubtui"), "hubtui"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the demo needs hubtui, beside hubd or on PATH: `make install` installs both")
}

func (d *demo) startHub(ctx context.Context) error {
	log, err := os.Create(d.path("hubd.log"))
	if err != nil {
		return err
	}
	if d.admin, err = api.NewClient(d.hubURL(), api.Options{}); err != nil {
		return errors.Join(err, log.Close())
	}
	d.spawn(func() error {
		defer d.admin.Close()
		return errors.Join(daemon.Run(ctx, daemon.Options{ConfigPath: d.path(configFile), Version: d.Version, Log: log}), log.Close())
	})
	return waitFor(ctx, func() bool {
		tools, err := d.admin.Tools(ctx, observer)
		return err == nil && slices.ContainsFunc(tools, func(tool api.ClientTool) bool { return tool.Name == "monitor_query_logs" })
	})
}

func waitFor(ctx context.Context, done func() bool) error {
	for !done() {
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// command is hubtui, attached to this hub whatever the environment names, and with its state in the scratch folder.
func (d *demo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.hubtui, args...)
	cmd.Env = append(os.Environ(), "HUB_URL="+d.hubURL(), "HUB_KEY=", "XDG_STATE_HOME="+d.path("console"))
	cmd.Stdout, cmd.Stderr = d.Stdout, d.Stderr
	// The console must get the chance to restore the terminal.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}
