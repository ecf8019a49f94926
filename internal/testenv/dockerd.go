package testenv

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// BusyboxImage is on every Engine. It holds a static busybox, with sh and a few more in /bin.
const BusyboxImage = "hubd-test/busybox:latest"

// Engine is a real dockerd that belongs to one test.
type Engine struct {
	// Socket is the path of its socket, and Host the same as DOCKER_HOST spells it.
	Socket, Host string

	dir, cli string
}

// Dockerd starts an engine, and ends it and its containers with the test.
//
// It runs in process, mount and network namespaces of its own, so it cannot disturb a
// Docker on the same machine (without a bridge, dockerd deletes docker0) nor reach a
// registry. Containers need `--network none`, or `host` to share the engine's loopback.
func Dockerd(tb testing.TB) *Engine {
	tb.Helper()
	Root(tb)
	dir, err := os.MkdirTemp("", "dockerd") //nolint:usetesting // a test's own folder is too long for a socket's path
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "docker.sock")
	e := &Engine{Socket: socket, Host: "unix://" + socket, dir: dir, cli: Program(tb, "docker")}
	e.start(tb)
	load := e.Command("import", "--change", "ENV PATH=/bin", "-", BusyboxImage)
	load.Stdin = busyboxArchive(tb)
	Output(tb, load)
	return e
}

func (e *Engine) start(tb testing.TB) {
	tb.Helper()
	settings, logPath := filepath.Join(e.dir, "daemon.json"), filepath.Join(e.dir, "log")
	if err := os.WriteFile(settings, []byte("{}"), 0o600); err != nil {
		tb.Fatal(err)
	}
	// The shell is the namespace's first process: when its input closes, even by the
	// death of the test, the kernel ends all the others. A fresh /run hides the machine's containerd.
	const script = `mount -t tmpfs tmpfs /run && "$BUSYBOX" ip link set lo up || exit
{ "$@"; echo dockerd has ended; } >"$LOG" 2>&1 &
read -r _`
	daemon := exec.Command(Program(tb, "unshare"), "--pid", "--fork", "--mount-proc", "--net", "sh", "-c", script, "sh",
		Program(tb, "dockerd"), "--config-file", settings, "--host", e.Host,
		"--data-root", filepath.Join(e.dir, "data"), "--exec-root", "/run/docker", "--pidfile", "/run/docker.pid",
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
	daemon.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "LOG=" + logPath, "BUSYBOX=" + Program(tb, "busybox")}
	var complaint bytes.Buffer
	daemon.Stderr = &complaint
	lifeline, err := daemon.StdinPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		tb.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = daemon.Wait(); close(ended) }()
	tb.Cleanup(func() {
		e.removeContainers()
		_ = lifeline.Close()
		<-ended
	})
	Eventually(tb, "dockerd to answer", func() bool {
		select {
		case <-ended:
			Missing(tb, "the right to make namespaces ("+strings.TrimSpace(complaint.String())+")")
		default:
		}
		if log, _ := os.ReadFile(logPath); bytes.Contains(log, []byte("dockerd has ended")) {
			tb.Fatalf("dockerd did not start:\n%s", log)
		}
		_, err := os.Stat(e.Socket)
		return err == nil && e.Command("version").Run() == nil
	})
}

// removeContainers lets dockerd delete their control groups, which outlive a namespace.
func (e *Engine) removeContainers() {
	if ids, _ := e.Command("ps", "--all", "--quiet").Output(); len(ids) > 0 {
		_ = e.Command(append([]string{"rm", "--force"}, strings.Fields(string(ids))...)...).Run()
	}
}

// Env is a whole environment that points docker and compose at this engine and no other.
func (e *Engine) Env() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + e.dir, "DOCKER_HOST=" + e.Host, "DOCKER_BUILDKIT=0"}
}

// Command returns the docker command with these arguments.
func (e *Engine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(e.cli, args...)
	cmd.Env = e.Env()
	return cmd
}

// Docker runs the docker command and returns what it printed.
func (e *Engine) Docker(tb testing.TB, args ...string) string {
	tb.Helper()
	return Output(tb, e.Command(args...))
}

// Output runs a command that must succeed, and returns its trimmed standard output.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func busyboxArchive(tb testing.TB) *bytes.Buffer {
	tb.Helper()
	program, err := os.ReadFile(Program(tb, "busybox"))
	if err != nil {
		tb.Fatal(err)
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	// Writes to a buffer fail only by a wrong size, which Close reports.
	for _, name := range []string{"sh", "cat", "env", "false", "head", "seq", "sleep", "test", "tr", "true", "wget"} {
		_ = w.WriteHeader(&tar.Header{Name: "bin/" + name, Typeflag: tar.TypeSymlink, Linkname: "busybox"})
	}
	_ = w.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))})
	_, _ = w.Write(program)
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return &archive
}
