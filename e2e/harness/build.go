// Package harness runs the real hubd and hubtui for end-to-end tests and benchmarks, on loopback.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// built builds both programs once in a test process: as they are shipped, or with the race detector if the tests have it.
var built = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	dir := filepath.Join(root, "bin", "e2e")
	build := exec.Command("scripts/build.sh", "test", dir, "hubd", "hubtui")
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir += "-race"
		build = exec.Command("go", "build", "-race", "-o", dir+"/", "./cmd/...")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side, and share the programs.
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, nil
})

// Program returns the path of "hubd" or "hubtui".
func Program(tb testing.TB, name string) string {
	tb.Helper()
	dir, err := built()
	if err != nil {
		tb.Fatalf("build the programs: %v", err)
	}
	return filepath.Join(dir, name)
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end.
func Run(tb testing.TB, cmd *exec.Cmd) Output {
	tb.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		tb.Fatalf("run %v: %v", cmd.Args, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OK returns standard output, and fails the test unless the command succeeded.
func (o Output) OK(tb testing.TB) string {
	tb.Helper()
	if o.Code != 0 {
		tb.Fatalf("exit status %d\n%s%s", o.Code, o.Stdout, o.Stderr)
	}
	return o.Stdout
}

// Fails checks that the command failed, and that its error output holds each of the texts.
func (o Output) Fails(tb testing.TB, texts ...string) {
	tb.Helper()
	if o.Code == 0 {
		tb.Fatalf("the command succeeded\n%s%s", o.Stdout, o.Stderr)
	}
	Contains(tb, o.Stderr, texts...)
}

// Contains checks that text holds each of the parts.
func Contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Fatalf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// InOrder checks that text holds the parts, each after the one before.
func InOrder(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			tb.Fatalf("%q is missing, or out of order, in:\n%.4000s", part, text)
		}
	}
}

// Must returns value, and ends the test program on an error. It is for steps that a test is not about.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
