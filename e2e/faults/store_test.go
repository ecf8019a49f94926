package faults_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
	"hubd/internal/testenv"
)

// failure is a way in which SQLite stops taking writes.
type failure struct {
	name, cause string
	// prepare runs before the hub's first start.
	prepare func(*testing.T, *harness.Hub)
	begin   func(*testing.T, *harness.Hub) (end func())
}

func failures() []failure {
	return []failure{
		{"full disk", "disk is full", mountSmallDisk, fillDisk},
		{"failing writes", "disk I/O error", func(*testing.T, *harness.Hub) {}, failWrites},
		{"locked by another program", "database is locked", func(*testing.T, *harness.Hub) {}, lockStore},
	}
}

func stateDir(h *harness.Hub) string { return filepath.Join(h.Dir, "state") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mountSmallDisk(t *testing.T, h *harness.Hub) {
	testenv.Root(t)
	check(t, os.Mkdir(stateDir(h), 0o700))
	if err := unix.Mount("tmpfs", stateDir(h), "tmpfs", 0, "size=48m"); err != nil {
		testenv.Missing(t, fmt.Sprintf("the right to mount a tmpfs (%v)", err))
	}
	t.Cleanup(func() {
		h.Stop()
		check(t, unix.Unmount(stateDir(h), unix.MNT_DETACH))
	})
}

// endless reads as one byte, for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func fillDisk(t *testing.T, h *harness.Hub) (end func()) {
	filler := harness.Must(os.Create(filepath.Join(stateDir(h), "filler")))
	defer filler.Close()
	if _, err := io.CopyN(filler, endless(0), 64<<20); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk did not fill up: %v", err)
	}
	return func() { check(t, os.Remove(filler.Name())) }
}

// failWrites has the kernel refuse each of hubd's writes to a file.
func failWrites(t *testing.T, h *harness.Hub) (end func()) {
	var before unix.Rlimit
	check(t, unix.Prlimit(h.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: unix.RLIM_INFINITY}, &before))
	return func() { check(t, unix.Prlimit(h.Pid(), unix.RLIMIT_FSIZE, &before, nil)) }
}

// openStore opens the hub's SQLite file as another program would.
func openStore(t *testing.T, h *harness.Hub) *sql.DB {
	db := harness.Must(sql.Open("sqlite", "file:"+store.SQLitePath(stateDir(h))+"?_pragma=busy_timeout(60000)&_txlock=immediate"))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func lockStore(t *testing.T, h *harness.Hub) (end func()) {
	tx := harness.Must(openStore(t, h).BeginTx(t.Context(), nil))
	return func() { check(t, tx.Rollback()) }
}

func onEachFailure(t *testing.T, test func(*testing.T, failure, *harness.Hub, *workload.Workload)) {
	t.Parallel()
	for _, f := range failures() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			load := workload.New(t)
			h := harness.New(t, workload.Config(load.Upstream))
			f.prepare(t, h)
			h.Start()
			test(t, f, h, load)
		})
	}
}

func TestFailingStoreRefusesCallsSaysWhyAndRecovers(t *testing.T) {
	onEachFailure(t, func(t *testing.T, f failure, h *harness.Hub, load *workload.Workload) {
		up, trusted := load.Upstream, h.Connect("main", workload.Trusted)
		pending, running := workload.Request(t, h, args{"n": "pending"}), workload.Running(t, h, up, args{"n": "running"})
		end := f.begin(t, h)
		reads := 0
		testenv.Eventually(t, "a read to be refused", func() bool {
			read := trusted.Try(t.Context(), "up_echo", args{"n": reads})
			if read.Err == nil {
				reads++
			}
			return read.Err != nil
		})
		if write := trusted.Try(t.Context(), "up_write", args{"n": "refused"}); write.Err == nil || workload.Ready(h) {
			t.Fatalf("a write got %v, and readiness is %v", write, workload.Ready(h))
		} else {
			harness.Contains(t, write.Err.Error(), "cannot write its journal", "Nothing was done")
		}
		harness.Contains(t, workload.AwaitTrouble(t, h), f.cause)
		harness.Contains(t, h.Run("status").Stdout, f.cause)
		up.Release()
		h.Run("approve", pending.ID, "--digest", pending.Digest).Fails(t, f.cause)
		workload.WantWrites(t, up, `{"n":"running"}`)

		end()
		workload.AwaitReady(t, h, true)
		if status := h.Status(); status.Journal.Error != "" || !status.Ready {
			t.Errorf("the status is still %+v", status)
		}
		if recorded := len(h.Events("type:call tool:up_echo outcome:ok")); recorded != reads || reads == 0 {
			t.Errorf("%d reads were answered, and %d are recorded", reads, recorded)
		}
		harness.Contains(t, h.Event("type:refusal client:trusted").Reason, "journal")
		workload.Outcome(h, running.ID).OK(t, "running")
		h.Approve(h.Await(pending.ID, api.Pending))
		workload.Outcome(h, pending.ID).OK(t, "pending")
		workload.WantWrites(t, up, `{"n":"running"}`, `{"n":"pending"}`)
		workload.Verify(t, h)
	})
}

// A refused decision leaves no event waiting, so only the journal's own probe can tell when the store is back.
func TestIdleHubStaysUnreadyUntilItCanWrite(t *testing.T) {
	onEachFailure(t, func(t *testing.T, f failure, h *harness.Hub, _ *workload.Workload) {
		pending := workload.Request(t, h, nil)
		h.Event("type:call")
		end := f.begin(t, h)
		_, err := h.Admin.Reject(t.Context(), pending.ID, api.Decision{})
		if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Status != http.StatusServiceUnavailable {
			t.Fatalf("the decision got %v", err)
		}
		for since := time.Now(); time.Since(since) < time.Second; time.Sleep(20 * time.Millisecond) {
			if workload.Ready(h) {
				t.Fatal("the hub is ready, although its store still fails")
			}
		}
		end()
		workload.AwaitReady(t, h, true)
	})
}

func TestStoreFailsUnderLoad(t *testing.T) {
	onEachFailure(t, func(t *testing.T, f failure, h *harness.Hub, load *workload.Workload) {
		load.Start(workload.Random(t), h.Address("main"), h.Address("admin"))
		for range workload.Scale(1, 5) {
			load.Progress()
			end := f.begin(t, h)
			workload.AwaitReady(t, h, false)
			end()
			workload.AwaitReady(t, h, true)
		}
		load.Progress()
		totals := load.Check(h)
		if totals.Ends[api.Interrupted] > 0 {
			t.Error("outcomes were lost")
		}
		testenv.Eventually(t, "every answered read to be recorded", func() bool { return len(h.Events("type:call tool:up_echo outcome:ok")) == totals.Reads })
	})
}

func TestHubKilledOnAFullDiskRunsNothingAgain(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	h := harness.New(t, workload.Config(up))
	mountSmallDisk(t, h)
	h.Start()
	running := workload.Running(t, h, up, args{"n": 1})
	end := fillDisk(t, h)
	h.Kill()
	harness.Run(t, h.Hubd("serve")).Fails(t, "full")
	end()
	h.Start()
	workload.Outcome(h, running.ID).Fails(t, "The outcome is unknown")
	workload.WantWrites(t, up, `{"n":1}`)
	workload.Verify(t, h)
}
