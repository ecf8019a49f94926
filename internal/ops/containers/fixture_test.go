package containers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

type (
	args  map[string]any
	hosts map[string]*config.Host
)

// fixture drives the tools as the hub does.
type fixture struct {
	t *testing.T
	*Containers

	tools *source.Toolset
	job   *job
}

func newFixture(t *testing.T, all hosts, protected config.Protected) *fixture {
	t.Helper()
	c, err := New(all, protected, Options{Masker: mask.New(), Digest: func(b []byte) string { return fmt.Sprintf("%x", sha256.Sum256(b)) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	c.watch, c.hostTimeout = 0, testenv.Patience
	return &fixture{t: t, Containers: c, tools: source.NewToolset(c.Tools()...), job: &job{}}
}

// onEngine starts an engine, and tools that know it as the host "main".
func onEngine(t *testing.T, protected config.Protected) (*fixture, *testenv.Engine) {
	t.Helper()
	engine := testenv.Dockerd(t)
	return newFixture(t, hosts{"main": {Docker: engine.Host}}, protected), engine
}

// job keeps what a run prints. The tools use none of its other methods.
type job struct {
	source.Job

	mu      sync.Mutex
	printed []string
}

func (j *job) Status(text string) { j.Print(text) }

func (j *job) Print(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.printed = append(j.printed, line)
}

func (f *fixture) newCall(tool string, arguments args) *source.Call {
	raw, err := json.Marshal(arguments)
	if err != nil {
		f.t.Fatal(err)
	}
	return &source.Call{Method: source.CallTool, Name: tool, Params: rawjson.Object{{Name: "arguments", Value: raw}}, Job: f.job}
}

// reply is a tool's answer. Its kind is what the hub makes of it.
type reply struct {
	t          *testing.T
	kind, text string
}

const (
	succeeded = "succeeded"
	failed    = "failed"
	refused   = "refused"
	unreached = "unavailable"
	unknown   = "outcome unknown"
)

func (f *fixture) replyOf(result rawjson.Object, err error) reply {
	if _, is := errors.AsType[*source.Refusal](err); is {
		return reply{f.t, refused, err.Error()}
	} else if errors.Is(err, source.ErrUnavailable) {
		return reply{f.t, unreached, err.Error()}
	} else if err != nil {
		return reply{f.t, unknown, err.Error()}
	}
	var content []struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(result.Get("content"), &content); err != nil {
		f.t.Fatal(err)
	}
	if result.Get("isError") != nil {
		return reply{f.t, failed, content[0].Text}
	}
	return reply{f.t, succeeded, content[0].Text}
}

// is wants that kind of reply, with each of the parts in its text.
func (r reply) is(kind string, parts ...string) reply {
	r.t.Helper()
	if r.kind != kind {
		r.t.Fatalf("got %s, want %s: %.3000s", r.kind, kind, r.text)
	}
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			r.t.Errorf("%q is missing from: %.3000s", part, r.text)
		}
	}
	return r
}

func (r reply) lacks(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.text, part) {
			r.t.Errorf("%q is in: %.3000s", part, r.text)
		}
	}
	return r
}

// rows returns the text with each run of spaces as one.
func (r reply) rows() reply {
	r.text = strings.Join(strings.FieldsFunc(r.text, func(c rune) bool { return c == ' ' }), " ")
	return r
}

func (f *fixture) read(tool string, arguments args) reply {
	return f.replyOf(f.tools.Call(f.t.Context(), f.newCall(tool, arguments)))
}

// ask resolves a write. If it would wait for a person, the reply's text is its whole target.
func (f *fixture) ask(tool string, arguments args) (*source.Call, reply) {
	call := f.newCall(tool, arguments)
	var err error
	if call.Target, err = f.tools.Resolve(f.t.Context(), call); err != nil {
		return call, f.replyOf(nil, err)
	}
	return call, reply{f.t, succeeded, fmt.Sprintf("%+v", call.Target)}
}

func (f *fixture) preview(tool string, arguments args) reply {
	_, r := f.ask(tool, arguments)
	return r
}

func (f *fixture) run(ctx context.Context, call *source.Call) reply {
	if err := f.tools.Recheck(ctx, call); err != nil {
		return f.replyOf(nil, err)
	}
	return f.replyOf(f.tools.Call(ctx, call))
}

// write asks for a write and approves it.
func (f *fixture) write(tool string, arguments args) reply {
	call, r := f.ask(tool, arguments)
	if r.kind != succeeded {
		return r
	}
	return f.run(f.t.Context(), call)
}

// start runs a shell script in a new container that stops at once when asked, and returns its id.
func start(t *testing.T, engine *testenv.Engine, name, script string, options ...string) string {
	t.Helper()
	command := append([]string{"run", "--detach", "--network=none", "--stop-signal=KILL", "--name=" + name}, options...)
	return engine.Docker(t, append(command, testenv.BusyboxImage, "sh", "-c", script)...)
}

// finish runs the script to its end.
func finish(t *testing.T, engine *testenv.Engine, name, script string, options ...string) {
	t.Helper()
	engine.Docker(t, "wait", start(t, engine, name, script, options...))
}

const idle = "exec sleep 1000"

func inStack(name string) string { return "--label=com.docker.compose.project=" + name }

func inspect(t *testing.T, engine *testenv.Engine, name, field string) string {
	t.Helper()
	return engine.Docker(t, "inspect", "--type=container", "--format={{"+field+"}}", name)
}

// service is an idle service for a Compose file, with more settings in YAML's flow style.
func service(name, more string) string {
	return fmt.Sprintf("  %s: {network_mode: none, stop_signal: SIGKILL, entrypoint: [sh, -c, %s], %s}\n", name, idle, more)
}

const image = "image: " + testenv.BusyboxImage + ", "

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// edit writes a file that is surely newer than any container, though file times are coarse.
func edit(t *testing.T, path, text string) {
	t.Helper()
	writeFile(t, path, text)
	if err := os.Chtimes(path, time.Now(), time.Now()); err != nil {
		t.Fatal(err)
	}
}
