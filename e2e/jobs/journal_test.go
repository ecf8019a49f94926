package jobs_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "modernc.org/sqlite"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

func TestStreamResumesWithNoGapOrRepeat(t *testing.T) {
	h, _ := start(t, "")
	const calls = 300
	var load sync.WaitGroup
	for _, tool := range []string{"up_echo", "up_write"} {
		agent := h.Connect("main", "trusted")
		load.Go(func() {
			for n := range calls / 2 {
				agent.Try(t.Context(), tool, args{"n": n})
			}
		})
	}
	defer load.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	hangUp := errors.New("hang up")
	var last int64
	for seen := 0; seen < calls; {
		if err := h.Admin.Stream(ctx, api.StreamQuery{After: last}, func(frame *api.Frame) error {
			for _, event := range frame.Events {
				if event.Seq != last+1 {
					t.Fatalf("event %d follows %d", event.Seq, last)
				}
				if last = event.Seq; event.Type == api.TypeCall {
					if seen++; seen%25 == 0 {
						return hangUp
					}
				}
			}
			return nil
		}); !errors.Is(err, hangUp) {
			t.Fatal(err)
		}
	}
}

func TestFloodCannotPushOutAnAction(t *testing.T) {
	h, _ := start(t, "retention: {reads_size: 1MiB}")
	agent := h.Connect("main", "trusted")
	agent.Call("up_write", args{"keep": "me"}).OK(t)
	for range 300 {
		response, err := http.Post(h.URL("main"), "application/json", nil)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
	if refusals := h.Events("type:refusal"); len(refusals) > 30 {
		t.Errorf("300 failed keys made %d events", len(refusals))
	}
	for n := range 400 {
		agent.Call("up_echo", args{"n": n, "filler": strings.Repeat("x", 6000)}).OK(t)
	}
	h.Event("type:call :399}")
	h.Run("prune").OK(t)
	if reads := h.Events("tool:up_echo"); len(reads) < 50 || len(reads) > 130 {
		t.Errorf("%d reads of 8 kB are left in 1 MiB", len(reads))
	}
	h.Event("type:call tool:up_write keep")
	harness.Contains(t, harness.Run(t, h.Hubd("verify")).OK(t), "intact")
	told := errors.New("told")
	if err := h.Admin.Stream(t.Context(), api.StreamQuery{}, func(frame *api.Frame) error {
		if len(frame.Events) > 0 && frame.Pruned == nil {
			return errors.New("a console that fell behind is not told of the pruned range")
		}
		if frame.Pruned != nil {
			return told
		}
		return nil
	}); !errors.Is(err, told) {
		t.Error(err)
	}
}

// restore puts a backup into a new hub's state folder, which is on SQLite whatever the pass.
func restore(t *testing.T, up *harness.Upstream, backup string) *harness.Hub {
	h := harness.New(t, hubConfig(up, ""))
	text, _, _ := strings.Cut(string(harness.Must(os.ReadFile(h.ConfigPath()))), "\nstore: ")
	h.WriteFile("hubd.yaml", text)
	h.WriteFile("state/hubd.db", string(harness.Must(os.ReadFile(backup))))
	return h
}

func TestBackupRestoresAndRunsNothingTwice(t *testing.T) {
	h, up := start(t, "")
	h.Connect("main", "trusted").Call("up_write", args{"n": 1}).OK(t)
	job := h.Job(ticket(t, h.Connect("main", "hasty"), "up_write", args{"n": 2}))
	anchor, backup := h.Status().Journal.Anchor, filepath.Join(h.Dir, "backup.db")
	harness.Run(t, h.Hubd("backup", "backup.db")).OK(t)
	harness.Run(t, h.Hubd("backup", backup)).Fails(t, "exists already")
	if mode := harness.Must(os.Stat(backup)).Mode(); mode != 0o600 {
		t.Errorf("the backup has the mode %v", mode)
	}
	h.Approve(job)
	h.Await(job.ID, api.Succeeded)

	restored := restore(t, up, backup)
	harness.Run(t, restored.Hubd("verify", "--head", anchor)).OK(t)
	harness.Run(t, restored.Hubd("verify", "--head", h.Status().Journal.Anchor)).Fails(t, "shortened")
	restored.Start()
	harness.Contains(t, restored.Await(job.ID, api.Stale).Reason, "restored")
	harness.Contains(t, restored.Jobs(api.Succeeded)[0].Result, `{"n":1}`)
	restored.Connect("main", "trusted").Call("up_write", args{"n": 3}).OK(t)
	wantWrites(t, up, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	harness.Run(t, restored.Hubd("verify")).OK(t)
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	h, up := start(t, "")
	backup := filepath.Join(h.Dir, "backup.db")
	harness.Run(t, h.Hubd("backup", backup)).OK(t)
	db := harness.Must(sql.Open("sqlite", backup))
	harness.Must(db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)"))
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	newer := restore(t, up, backup)
	for _, command := range []string{"serve", "verify"} {
		harness.Run(t, newer.Hubd(command)).Fails(t, "format 999", "newer hubd")
	}
	if !bytes.Equal(harness.Must(os.ReadFile(backup)), harness.Must(os.ReadFile(filepath.Join(newer.Dir, "state/hubd.db")))) {
		t.Error("the store was changed")
	}
}

func TestStateIsPrivateAndHoldsNoExactArguments(t *testing.T) {
	h, _ := start(t, "")
	secret := "hunter" + "2-5e6f7a8b"
	ticket(t, h.Connect("main", "hasty"), "up_write", args{"password": secret})
	if err := filepath.WalkDir(harness.Must(config.Load(h.ConfigPath())).StateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if mode := harness.Must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		if entry.Type().IsRegular() && bytes.Contains(harness.Must(os.ReadFile(path)), []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}
