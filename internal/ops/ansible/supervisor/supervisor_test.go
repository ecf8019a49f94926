package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/ops/ansible/supervisor"
	"hubd/internal/testenv"
)

// stubborn ignores TERM, and leaves an orphan in a session of its own.
const stubborn = `trap '' TERM; (setsid sleep 1000 &); sleep 1000 & touch started; wait`

func TestMain(m *testing.M) {
	supervisor.Main()
	if dir := os.Getenv("SUPERVISOR_TEST_PARENT"); dir != "" {
		command := shell(dir, stubborn)
		command.Lock, _ = supervisor.Acquire(context.Background(), dir+".lock")
		command.Scratch = []string{dir}
		_, _ = command.Run(context.Background())
		return
	}
	m.Run()
}

func shell(dir, script string) supervisor.Command {
	return supervisor.Command{Args: []string{"/bin/sh", "-c", script}, Dir: dir, Env: append(supervisor.Environment(), "MARK="+dir)}
}

func awaitStart(t *testing.T, dir string) {
	t.Helper()
	testenv.Eventually(t, "the script to start", func() bool {
		_, err := os.Stat(filepath.Join(dir, "started"))
		return err == nil
	})
	if running := ansibletest.Processes("MARK=" + dir); len(running) < 4 {
		t.Fatalf("only these run: %q", running)
	}
}

func TestOutputInputAndExitCode(t *testing.T) {
	t.Parallel()
	command := shell(t.TempDir(), `cat; cat /dev/fd/4; echo third >&3; echo why >&2; exit 7`)
	var third supervisor.Tail
	command.Outputs, command.Inputs = []func(io.Reader){nil, nil, third.Collect}, [][]byte{[]byte("input")}
	out, err := command.Output(t.Context())
	exit, _ := errors.AsType[*supervisor.ExitError](err)
	if string(out) != "input" || third.String() != "third" || exit == nil || *exit != (supervisor.ExitError{Code: 7, Stderr: "why"}) {
		t.Fatalf("got %q, %q, %#v", out, third.String(), err)
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	t.Parallel()
	_, err := supervisor.Command{Args: []string{"/no/such/program"}}.Output(t.Context())
	if err == nil || !strings.Contains(err.Error(), "/no/such/program: no such file") {
		t.Fatal(err)
	}
}

func TestCancelLeavesNoProcess(t *testing.T) {
	t.Parallel()
	dir, cause := t.TempDir(), errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() { _, err := shell(dir, stubborn).Run(ctx); done <- err }()
	awaitStart(t, dir)
	cancel(cause)
	if err := <-done; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if left := ansibletest.Processes("MARK=" + dir); left != nil {
		t.Errorf("left running: %q", left)
	}
}

func TestDeathOfTheParentLeavesNoProcessFileOrLock(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "SUPERVISOR_TEST_PARENT="+dir)
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	awaitStart(t, dir)
	_ = parent.Process.Kill()
	_ = parent.Wait()
	// The next run gets the lock only once the last one is gone.
	lock, err := supervisor.Acquire(t.Context(), dir+".lock")
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Release()
	if left := ansibletest.Processes("MARK=" + dir); left != nil {
		t.Errorf("left running: %q", left)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the scratch folder is still there")
	}
}

func TestServiceOutlivesAProgramThatEndsByItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	command := shell(dir, `sleep 1000 & echo $! >service; sleep 1001 &
		until grep -qa '^sleep' /proc/$!/cmdline && grep -qa '^sleep' /proc/$(cat service)/cmdline; do :; done; seq 100000`)
	command.Helpers = "1001"
	command.Lock, _ = supervisor.Acquire(t.Context(), dir+"/lock")
	out, err := command.Output(t.Context())
	command.Lock.Release()
	service, _ := os.ReadFile(dir + "/service")
	if pid, _ := strconv.Atoi(strings.TrimSpace(string(service))); pid > 0 {
		defer syscall.Kill(pid, syscall.SIGKILL) //nolint:errcheck // It is only tidying up.
	}
	if err != nil || !strings.HasSuffix(string(out), "\n100000\n") {
		t.Errorf("with the pipe held open, got %d bytes and %v", len(out), err)
	}
	if left := ansibletest.Processes("MARK=" + dir); !slices.Equal(left, []string{"sleep 1000 "}) {
		t.Errorf("left running: %q", left)
	}
	now, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := supervisor.Acquire(now, dir+"/lock"); err != nil {
		t.Errorf("the service has inherited the lock: %v", err)
	}
}

func TestTailKeepsWholeLastLines(t *testing.T) {
	t.Parallel()
	var tail supervisor.Tail
	for i := range 200_000 {
		fmt.Fprintf(&tail, "line %d\n", i)
	}
	if text := tail.String(); len(text) > 1<<20 || !strings.HasPrefix(text, "line ") || !strings.HasSuffix(text, "line 199999") {
		t.Fatalf("kept %d bytes, from %.20q", len(text), text)
	}
}

func TestEnvironmentLeavesTokensOut(t *testing.T) {
	t.Setenv("PORTAINER_TOKEN", "secret")
	t.Setenv("ANSIBLE_FORKS", "9")
	env := supervisor.Environment("ANSIBLE_")
	if slices.Contains(env, "PORTAINER_TOKEN=secret") || !slices.Contains(env, "ANSIBLE_FORKS=9") {
		t.Fatal(env)
	}
}
