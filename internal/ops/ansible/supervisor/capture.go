package supervisor

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"
)

const tailSize = 256 << 10

// Tail keeps the end of an output. It is large, so that masking can come before the last cut.
type Tail struct {
	data []byte
	cut  bool
}

// Collect is an output of a Command.
func (t *Tail) Collect(r io.Reader) {
	_, _ = io.Copy(t, r) // What could be read is all there is to keep.
}

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if len(t.data) > 2*tailSize {
		t.data, t.cut = slices.Delete(t.data, 0, len(t.data)-tailSize), true
	}
	return len(p), nil
}

// String returns whole lines only: half a secret could no longer be masked.
func (t *Tail) String() string {
	data := t.data
	if t.cut {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(data), "\uFFFD"))
}

// ExitError is a program's failure, in its own words. They are not masked.
type ExitError struct {
	Code   int
	Stderr string
}

func (e *ExitError) Error() string { return e.Stderr }

// Output runs the command for its standard output. Any exit code but 0 is an *ExitError.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	var stdout bytes.Buffer
	var stderr Tail
	collect := func(r io.Reader) { _, _ = stdout.ReadFrom(r) }
	c.Outputs = append([]func(io.Reader){collect, stderr.Collect}, c.Outputs[min(2, len(c.Outputs)):]...)
	code, err := c.Run(ctx)
	if err == nil && code != 0 {
		err = &ExitError{Code: code, Stderr: stderr.String()}
	}
	return stdout.Bytes(), err
}

// Environment returns the part of our environment that a program needs, and the variables
// with one of the prefixes. The rest, which holds the hub's own tokens, stays here.
func Environment(prefixes ...string) []string {
	prefixes = append([]string{
		"PATH=", "HOME=", "USER=", "LOGNAME=", "TZ=", "TMPDIR=", "XDG_", "SSH_AUTH_SOCK=", "SSL_CERT_",
		"HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "http_proxy=", "https_proxy=", "no_proxy=",
	}, prefixes...)
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	// Ansible aborts in a locale that is not UTF-8, or is not installed.
	return append(env, "LC_ALL=C.UTF-8")
}
