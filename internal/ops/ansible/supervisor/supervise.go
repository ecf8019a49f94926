package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

const (
	processName = "hubd-supervisor"
	// grace is how long a program gets between TERM and KILL.
	grace = 3 * time.Second
	// exitNotStarted is what a shell reports for a program that it cannot start.
	exitNotStarted = 127
	exitStopped    = 128 + int(syscall.SIGTERM)
)

// Main returns at once, unless this process was started as a supervisor: then it never returns.
func Main() {
	if len(os.Args) != 2 || os.Args[0] != processName {
		return
	}
	code, err := supervise(os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = exitNotStarted
	}
	// Unlike os.Exit, this does not idle for a second in a build with the race detector.
	syscall.Exit(code)
}

func supervise(told string) (int, error) {
	var o orders
	if err := json.Unmarshal([]byte(told), &o); err != nil {
		return 0, err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	pid, err := o.start()
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", o.Args[0], err)
	}
	orphaned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends when the parent does.
		close(orphaned)
	}()
	exited := reap(pid)
	select {
	case code := <-exited:
		if Interrupted(code) {
			killDescendants("")
		} else if o.Helpers != "" {
			killDescendants(o.Helpers)
		}
		return code, nil
	case <-stop:
		terminate(pid, exited)
	case <-orphaned:
		terminate(pid, exited)
	}
	select {
	case <-orphaned:
		for _, dir := range o.Scratch {
			_ = os.RemoveAll(dir) // Nobody is left to tell, and the next start tries again.
		}
	default:
	}
	return exitStopped, nil
}

func (o orders) start() (int, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	files := []uintptr{null.Fd()}
	for fd := 1; fd < 3+o.Files; fd++ {
		files = append(files, uintptr(fd))
	}
	if o.Locked {
		syscall.CloseOnExec(len(files))
	}
	// Pdeathsig, for a supervisor that is itself killed, follows the thread that forks.
	runtime.LockOSThread()
	return syscall.ForkExec(o.Args[0], o.Args, &syscall.ProcAttr{
		Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM},
	})
}

// reap collects every child, adopted ones too, and reports the exit code of one.
func reap(program int) <-chan int {
	exited := make(chan int, 1)
	go func() {
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, 0, nil)
			if pid == program {
				exited <- exitCode(status)
			}
			if err != nil && !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return exited
}

// terminate sends TERM first, since Ansible passes that on to its workers and git removes its locks.
func terminate(pid int, exited <-chan int) {
	_ = syscall.Kill(-pid, syscall.SIGTERM) // The group may be gone already.
	select {
	case <-exited:
	case <-time.After(grace):
	}
	killDescendants("")
}

// killDescendants kills those whose command line holds mark, until they have been reaped.
// It gives up on one that it may not signal or that the kernel keeps.
func killDescendants(mark string) {
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		killed := false
		for _, pid := range descendants(os.Getpid()) {
			commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // It may have ended meanwhile.
			if strings.Contains(string(commandLine), mark) && syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed = true
			}
		}
		if !killed {
			return
		}
	}
}

func descendants(root int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // Without it, this binary could not have been started again.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// parentOf returns 0 for a process that is gone.
func parentOf(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state and the parent follow the name, which may itself hold a bracket.
	var state string
	var parent int
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent
}
