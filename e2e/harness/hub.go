package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

// Hub is a hubd in a scratch folder. It is stopped, and the folder removed, when the test ends.
type Hub struct {
	// Dir holds hubd.yaml and, unless the config says otherwise, the folder "state".
	Dir string
	// Env is added to hubd's environment.
	Env []string
	// Admin calls the admin socket. Start sets it.
	Admin *api.Client
	// Socket is the admin socket's path. Start sets it.
	Socket string

	tb        testing.TB
	store     string
	mu        sync.Mutex
	addresses map[string]string
	log       Buffer
	process   *exec.Cmd
	exited    chan struct{}
}

// Key is the key of the client or operator with that name.
func Key(name string) string { return name + "-key" }

// New writes a config and starts nothing. In it, $key(NAME) is the hash of Key(NAME),
// $listen(NAME) is a free loopback address that Address(NAME) returns, and $dir is Dir.
func New(tb testing.TB, yaml string) *Hub {
	tb.Helper()
	Program(tb, "hubd")
	h := &Hub{tb: tb, Dir: Must(os.MkdirTemp("", "hubd")), addresses: map[string]string{}} //nolint:usetesting // a socket's path must be short
	tb.Cleanup(func() {
		h.Stop()
		if log := h.Log(); tb.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "goroutine ") {
			tb.Errorf("hubd's log:\n%s", log[max(0, len(log)-12_000):])
		}
		_ = os.RemoveAll(h.Dir)
	})
	if urlFile, keyFile := testenv.Store(tb); urlFile != "" {
		h.store = "\n" + StoreSection(urlFile, keyFile)
	}
	h.WriteConfig(yaml)
	return h
}

// StoreSection is the line of a config that puts its store in PostgreSQL. Under testenv.OnBothStores, New adds it.
func StoreSection(urlFile, keyFile string) string {
	return fmt.Sprintf("store: {url_file: %q, key_file: %q}\n", urlFile, keyFile)
}

// Start is New, then Start.
func Start(tb testing.TB, yaml string) *Hub {
	tb.Helper()
	h := New(tb, yaml)
	h.Start()
	return h
}

var placeholder = regexp.MustCompile(`\$(key|listen)\(([\w-]+)\)|\$dir`)

// ConfigPath is the config file's.
func (h *Hub) ConfigPath() string { return filepath.Join(h.Dir, "hubd.yaml") }

// WriteConfig replaces the config file, as New describes.
func (h *Hub) WriteConfig(yaml string) {
	h.WriteFile("hubd.yaml", placeholder.ReplaceAllStringFunc(yaml+h.store, func(found string) string {
		switch parts := placeholder.FindStringSubmatch(found); parts[1] {
		case "key":
			return `"` + config.HashKey(Key(parts[2])) + `"`
		case "listen":
			return `"` + h.Address(parts[2]) + `"`
		}
		return h.Dir
	}))
}

// WriteFile writes a private file in Dir, at once, and returns its path.
func (h *Hub) WriteFile(name, content string) string {
	h.tb.Helper()
	path := filepath.Join(h.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		h.tb.Fatal(err)
	}
	return path
}

// FreeAddress returns a loopback address that nothing else will take: each has an IP address of its own.
func FreeAddress() string {
	socket := Must(net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))))
	defer socket.Close()
	return socket.Addr().String()
}

// Address returns what $listen(name) stands for.
func (h *Hub) Address(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.addresses[name] == "" {
		h.addresses[name] = FreeAddress()
	}
	return h.addresses[name]
}

// URL is the MCP endpoint of the route at $listen(name).
func (h *Hub) URL(name string) string { return "http://" + h.Address(name) + "/mcp" }

// Hubd returns a hubd command with this config, not yet started.
func (h *Hub) Hubd(args ...string) *exec.Cmd {
	cmd := exec.Command(Program(h.tb, "hubd"), append(args, "--config", h.ConfigPath())...)
	cmd.Env, cmd.Dir = append(os.Environ(), h.Env...), h.Dir
	return cmd
}

// Hubtui returns a hubtui command that attaches to this hub, not yet started.
func (h *Hub) Hubtui(args ...string) *exec.Cmd {
	cmd := exec.Command(Program(h.tb, "hubtui"), args...)
	cmd.Env = append(os.Environ(), "HUB_URL=unix://"+h.Socket, "XDG_CONFIG_HOME="+h.Dir, "XDG_STATE_HOME="+h.Dir)
	return cmd
}

// Run runs a hubtui subcommand.
func (h *Hub) Run(args ...string) Output { h.tb.Helper(); return Run(h.tb, h.Hubtui(args...)) }

// Start starts hubd, again if it has stopped, and waits until it is ready.
func (h *Hub) Start() {
	h.tb.Helper()
	cfg, err := config.Load(h.ConfigPath())
	if err != nil {
		h.tb.Fatal(err)
	}
	if h.Admin == nil {
		h.Socket = cfg.Admin.Socket
		h.Admin = Must(api.NewClient("unix://"+h.Socket, api.Options{}))
	}
	before := h.log.Len()
	process, exited := h.Hubd("serve"), make(chan struct{})
	process.Stdout, process.Stderr, process.WaitDelay = &h.log, &h.log, time.Second
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// The death signal is tied to the thread that starts the process.
		runtime.LockOSThread()
		started <- process.Start()
		_ = process.Wait()
		close(exited)
	}()
	if err := <-started; err != nil {
		h.tb.Fatal(err)
	}
	h.process, h.exited = process, exited
	testenv.Eventually(h.tb, "hubd to be ready", func() bool {
		select {
		case <-exited:
			h.tb.Fatal("hubd has exited")
		default:
		}
		return strings.Contains(h.log.From(before), `"msg":"ready"`)
	})
}

// Pid is the running hubd's.
func (h *Hub) Pid() int { return h.process.Process.Pid }

// Signal sends hubd a signal.
func (h *Hub) Signal(signal syscall.Signal) { _ = h.process.Process.Signal(signal) }

// Wait waits for hubd to exit, and returns its exit code.
func (h *Hub) Wait() int {
	h.tb.Helper()
	select {
	case <-h.exited:
	case <-time.After(testenv.Patience):
		h.Signal(syscall.SIGQUIT)
		<-h.exited
		h.tb.Error("hubd did not exit")
	}
	h.Admin.Close()
	return h.process.ProcessState.ExitCode()
}

// Stop ends hubd with SIGTERM, if it runs.
func (h *Hub) Stop() {
	h.tb.Helper()
	if h.process != nil {
		h.Signal(syscall.SIGCONT)
		h.Signal(syscall.SIGTERM)
		h.Wait()
	}
}

// Kill ends hubd with SIGKILL.
func (h *Hub) Kill() {
	h.tb.Helper()
	h.Signal(syscall.SIGKILL)
	h.Wait()
}

// Reload writes a config, and returns the event of the reload that the changed file causes.
func (h *Hub) Reload(yaml string) api.Event {
	h.tb.Helper()
	after := h.Status().Journal.Head
	h.WriteConfig(yaml)
	return h.EventAfter(after, "type:hub outcome:reloaded,reload_failed")
}

// LoggedAt waits for a line with that message after an offset in the log, and returns the line's own time.
func (h *Hub) LoggedAt(offset int, message string) time.Time {
	h.tb.Helper()
	var found []string
	line := regexp.MustCompile(`"time":"([^"]+)".*"msg":"` + message + `"`)
	testenv.Eventually(h.tb, message, func() bool { found = line.FindStringSubmatch(h.log.From(offset)); return found != nil })
	return Must(time.Parse(time.RFC3339Nano, found[1]))
}

// Log is all that hubd has printed.
func (h *Hub) Log() string { return h.log.From(0) }

// Buffer collects a program's output, and is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

// From returns what was written from that offset on.
func (b *Buffer) From(offset int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()[offset:]
}

// Len is how much was written.
func (b *Buffer) Len() int { return len(b.From(0)) }
