package upgrade_test

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

var record = flag.String("record", "", "record this build's store as testdata/VERSION, which must not exist")

const (
	// The playbook changes only its own checkout, and so names no path of the machine that records.
	playbook = `- hosts: all
  gather_facts: false
  tasks:
    - {name: Write the settings, copy: {dest: app.env, content: "CACHE_GB=60\n"}}
    - {name: Reindex, command: "true"}
`
	inventory = "media-1 ansible_connection=local ansible_python_interpreter=/usr/bin/python3\n"
)

// TestRecord adds a release's store: go test ./e2e/upgrade -run Record -record 0.2.0 -v
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("only with -record")
	}
	folder := filepath.Join("testdata", *record)
	if _, err := os.Stat(folder); err == nil {
		t.Fatalf("%s exists, and a released store is never recorded again", folder)
	}
	repo := ansibletest.NewRepo(t)
	repo.Write("hosts.ini", inventory)
	repo.Write("site.yml", playbook)
	repo.Write("app.env", "CACHE_GB=20\n")
	repo.Commit("Raise the cache")
	up := harness.NewUpstream(t)
	settings := hubConfig(up, ", ops: all") + fmt.Sprintf("ops: {ansible: {repo: %q, bin_dir: %q, inventory: hosts.ini, playbooks: [site.yml], plan_expires: %s}}",
		repo.Dir, ansibletest.System(t), century)
	h := harness.Start(t, settings)
	// The socket would put this machine's user on record.
	h.Admin = harness.Must(api.NewClient("http://"+h.Address("admin"), api.Options{Key: harness.Key("oncall")}))
	agent := h.Connect("main", "agent")
	ask := func(tool string, arguments harness.Args) *api.Job {
		id, _ := agent.Call(tool, arguments).Job()
		return h.Await(id, api.Pending)
	}

	agent.Call("up_echo", harness.Args{"query": "disk use"}).OK(t)
	agent.Call("up_echo", harness.Args{"text": longText}).OK(t, "hub_page")
	done := ask("up_write", harness.Args{"n": 1})
	h.Approve(done)
	h.Await(done.ID, api.Succeeded)
	unwanted := ask("up_write", harness.Args{"n": 2})
	harness.Must(h.Admin.Reject(t.Context(), unwanted.ID, api.Decision{Reason: "not tonight"}))
	check, _ := agent.Call("ops_ansible_check", harness.Args{"playbook": "site.yml"}).Job()
	apply := ask("ops_ansible_apply", harness.Args{"plan_id": h.Await(check, api.Succeeded).Plan})
	h.Approve(apply)
	h.Await(apply.ID, api.Succeeded)
	ask("up_write", harness.Args{"password": "only-in-the-sealed-call"})
	ask("hub_ask", harness.Args{"question": "Which disk?", "options": []string{"sda", "sdb"}})
	relabel(up)
	h.Reload(strings.Replace(settings, "max_result", "timeout: 1m, max_result", 1)) // reads the tools again
	testenv.Eventually(t, "the held tool", func() bool { return h.Status().HeldTools == 1 })
	harness.Must(h.Admin.Freeze(t.Context(), api.Freeze{Reason: "upgrading"}))
	h.Stop()

	t.Log(harness.Run(t, h.Hubd("verify")).OK(t))
	keep(t, filepath.Join(h.Dir, "state"), folder)
}

// keep copies the store without its free pages, which may name the machine. `hubd backup` would mark it as a copy.
func keep(t *testing.T, state, folder string) {
	t.Helper()
	db := harness.Must(sql.Open("sqlite", filepath.Join(state, "hubd.db")))
	defer db.Close()
	// No setting keeps a cut result beyond a day, so it is dated to the year 2125.
	harness.Must(db.Exec("UPDATE results SET at = 4891363200000"))
	key := harness.Must(os.ReadFile(filepath.Join(state, "hubd.key")))
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, "hubd.key"), key, 0o644)); err != nil {
		t.Fatal(err)
	}
	harness.Must(db.Exec("VACUUM INTO ?", filepath.Join(folder, "hubd.db")))
}
