// Package testenv finds the real programs that tests run against.
// `make test` installs them; a test that lacks one is skipped, and under CI=true it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds each wait for a condition. It is long because only failures use it up.
const Patience = 90 * time.Second

// Missing skips the test for want of something, or fails it under CI=true.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is missing; `make test` installs what the tests need", what)
	}
	tb.Skipf("%s is missing; `make test` installs what the tests need", what)
}

// Program returns the path of a program from the system's packages.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(tb, name)
	return ""
}

// Tool returns the path of a file in the tools folder, such as "conda/bin/node".
// The folder is $HUBD_TOOLS, or hubd-tools in the user's cache.
func Tool(tb testing.TB, relative string) string {
	tb.Helper()
	dir := os.Getenv("HUBD_TOOLS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			tb.Fatal(err)
		}
		dir = filepath.Join(cache, "hubd-tools")
	}
	path := filepath.Join(dir, relative)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, path)
	}
	return path
}

// Root skips a test that must run as root, or fails it under CI=true.
func Root(tb testing.TB) {
	tb.Helper()
	if os.Geteuid() != 0 {
		Missing(tb, "root's privilege")
	}
}

// Eventually waits until done reports true.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
