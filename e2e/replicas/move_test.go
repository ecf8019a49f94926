package replicas_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

func TestMove(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"the hub's key", "a new key"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, longLease)
			addLongRead(c.Upstream)
			h := harness.Start(t, c.config)
			if key == "the hub's key" {
				c.keyFile = filepath.Join(h.Dir, "state", "hubd.key")
			}
			cut := resultID.FindString(h.Connect("main", workload.Trusted).Call("up_logs", nil).Text())
			done, pending := workload.Request(t, h, args{"n": "done ☂"}), workload.Request(t, h, args{"n": "pending"})
			h.Approve(done)
			h.Await(done.ID, api.Succeeded)
			running := workload.Running(t, h, c.Upstream, args{"n": "running"})
			harness.Must(h.Admin.Freeze(t.Context(), api.Freeze{Client: workload.Patient}))
			before, anchor := h.Events(""), h.Status().Journal.Anchor
			h.Kill()

			h.WriteConfig(c.configWith(c.urlFile, c.keyFile))
			harness.Contains(t, harness.Run(t, h.Hubd("move")).OK(t), "Moved", "intact")
			other := c.replica()
			if after := other.Events(""); len(after) < len(before) || !reflect.DeepEqual(after[:len(before)], before) {
				t.Errorf("the events differ after the move:\n%+v\n%+v", before, after)
			}
			other.Connect("main", workload.Patient).Call("up_echo", nil).Fails(t, "blocked")
			other.Connect("main", workload.Trusted).Call("hub_page", args{"result_id": cut, "offset": 340_000}).OK(t, "the end")
			workload.Outcome(other, done.ID).OK(t, "done ☂")
			if key == "the hub's key" {
				other.Connect("main", workload.Hasty).Call("up_write", args{"n": "pending"}).Fails(t, "joined job "+pending.ID)
			}
			other.Approve(pending)
			workload.Outcome(other, pending.ID).OK(t, "pending")
			h.Start()
			h.Await(running.ID, api.Interrupted)
			harness.Run(t, other.Hubd("verify", "--head", anchor)).OK(t)

			// The file that was left behind runs nothing of what has moved on.
			h.Stop()
			h.WriteConfig(c.config)
			h.Start()
			h.Await(pending.ID, api.Stale)
			workload.WantWrites(t, c.Upstream, `{"n":"done ☂"}`, `{"n":"pending"}`, `{"n":"running"}`)
		})
	}
}

func TestMoveRefusesAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, longLease)
	h := harness.New(t, c.config)
	move := func(config string) harness.Output {
		cmd := h.Hubd("move")
		// A file of its own, so that a running hub does not reload it.
		cmd.Args[len(cmd.Args)-1] = h.WriteFile("move.yaml", config)
		return harness.Run(t, cmd)
	}
	empty := harness.StoreSection(c.postgres.NewStore(t))
	move(empty).Fails(t, "no SQLite store to move")
	h.Start()
	pending := workload.Request(t, h, args{"n": "pending"})
	move(empty).Fails(t, "another hubd is using the state folder")
	h.Stop()
	move("name: alone").Fails(t, "no store section")
	c.replica()
	move(harness.StoreSection(c.urlFile, c.keyFile)).Fails(t, "already holds a journal")
	missing := h.WriteFile("url", strings.Replace(c.url(), "/hub_", "/missing_", 1))
	move(harness.StoreSection(missing, c.keyFile)).Fails(t, "that the database exists")

	file := store.SQLitePath(filepath.Join(h.Dir, "state"))
	intact := harness.Must(os.ReadFile(file))
	db := harness.Must(sql.Open("sqlite", file))
	harness.Must(db.Exec("UPDATE events SET body = replace(body, 'hasty', 'other')"))
	_ = db.Close()
	move(empty).Fails(t, "not intact")

	h.WriteFile("state/hubd.db", string(intact))
	h.Start()
	h.Await(pending.ID, api.Pending)
	h.Stop()
	move(empty).OK(t)
}
