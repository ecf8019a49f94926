// Package compose redeploys a Compose project on a plain engine, with the real compose program.
//
// The project is found by its containers' labels, and its files must be at those same paths
// where hubd runs. The shell that first started it is gone, so a redeploy is refused
// wherever a value may have come from that shell and would now be lost.
package compose

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

// Compose quotes a line of an env file that it cannot parse, value and all.
var quotedEnvLine = regexp.MustCompile(`(?s)(failed to read [^\n]*?: line \d+):.*`)

// program is compose, aimed at one project.
type program struct {
	words []string
	dir   string
	env   []string
}

// findProgram returns Compose 2 or later, as a program of its own or as docker's plugin.
// None of hubd's variables reach it but those that find its helpers and registry logins.
func findProgram(ctx context.Context, address string) (program, error) {
	host, tls := docker.Host(address)
	p := program{env: []string{"DOCKER_HOST=" + host}}
	if tls {
		p.env = append(p.env, "DOCKER_TLS_VERIFY=1")
	}
	for _, name := range []string{"PATH", "HOME", "DOCKER_CONFIG"} {
		if value, set := os.LookupEnv(name); set {
			p.env = append(p.env, name+"="+value)
		}
	}
	for _, p.words = range [][]string{{"docker-compose"}, {"docker", "compose"}} {
		if version, err := p.command(ctx, "version", "--short").Output(); err == nil && !bytes.HasPrefix(version, []byte("1.")) {
			return p, nil
		}
	}
	if ctx.Err() != nil {
		return p, ctx.Err()
	}
	return p, source.Refuse("Redeploying on a plain engine needs Docker Compose 2 or later on hubd's PATH, as docker-compose or `docker compose`. A person must install it.")
}

func (p program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.words[0], slices.Concat(p.words[1:], args)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// config runs `compose config` over all profiles, and returns its output and its warnings.
func (p program) config(ctx context.Context, args ...string) (output []byte, warnings string, err error) {
	cmd := p.command(ctx, append([]string{"--profile", "*", "config"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err = cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited && ctx.Err() == nil {
		return nil, "", source.Refuse("Compose cannot read the project, so a person must repair it: %s",
			quotedEnvLine.ReplaceAllString(strings.TrimSpace(stderr.String()), "$1 is malformed"))
	}
	return output, stderr.String(), err
}

// run runs a command that changes something. Its error is one of docker.Send's.
func (p program) run(ctx context.Context, progress func(string), args ...string) error {
	cmd := p.command(ctx, args...)
	reader, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: start compose: %w", source.ErrUnavailable, err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		_ = writer.Close()
	}()
	last := relay(reader, progress)
	err := <-ended
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && ctx.Err() == nil {
		return &docker.Failure{Reason: "compose " + args[0] + " failed:\n" + strings.Join(last, "\n")}
	}
	if err != nil {
		return fmt.Errorf("compose %s was cut short: %w", args[0], err)
	}
	return nil
}

// relay passes on each line and returns the last few.
func relay(output io.Reader, progress func(string)) (last []string) {
	const kept = 20
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		progress(line)
		last = append(last[max(0, len(last)-kept+1):], line)
	}
	_, _ = io.Copy(io.Discard, output) // after a line too long to scan
	return last
}
