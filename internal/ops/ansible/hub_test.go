package ansible_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/plans"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/ansible/ansibletest"
)

func TestMain(m *testing.M) {
	ansible.Supervise()
	// Ansible would abort in this locale, if it were passed on.
	os.Setenv("LC_ALL", "C")
	m.Run()
}

// hub drives the tools as the pipeline does, on the real store of plans.
type hub struct {
	t     *testing.T
	cfg   config.Ansible
	opts  ansible.Options
	plans *plans.Plans
	tools *source.Toolset
	// route and client say who calls.
	route, client string
}

func settings(repo *ansibletest.Repo, binDir string) config.Ansible {
	return config.Ansible{
		Repo: repo.Dir, Ref: "main", Inventory: "hosts.ini", Playbooks: config.Globs{"*.yml", "playbooks/*.yml"}, BinDir: binDir,
		PlanExpires: time.Hour, CheckTimeout: time.Hour, ApplyTimeout: time.Hour,
	}
}

func newHub(t *testing.T, cfg config.Ansible) *hub {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	db, err := store.Open(t.Context(), &config.Config{StateDir: filepath.Join(t.TempDir(), "state")})
	must(t, err)
	t.Cleanup(func() { db.Close() })
	record, err := journal.Open(context.WithoutCancel(t.Context()), db, log, func(*api.Event) {})
	must(t, err)
	t.Cleanup(func() { record.Close() })
	h := &hub{t: t, cfg: cfg, plans: plans.New(record), route: "agents", client: "first"}
	h.opts = ansible.Options{Dir: filepath.Join(t.TempDir(), "ansible"), Plans: h.plans, Masker: mask.New(), Log: log, Digest: func(data []byte) string {
		mac := hmac.New(sha256.New, []byte("test"))
		mac.Write(data)
		return fmt.Sprintf("%x", mac.Sum(nil))
	}}
	return h.reloaded(func(*hub) {})
}

// reloaded returns another instance on the same store.
func (h *hub) reloaded(change func(*hub)) *hub {
	h.t.Helper()
	next := *h
	change(&next)
	tools, err := ansible.New(&next.cfg, next.opts)
	must(h.t, err)
	h.t.Cleanup(tools.Close)
	next.tools = source.NewToolset(tools.Tools()...)
	return &next
}

func (h *hub) as(route, client string) *hub {
	other := *h
	other.route, other.client = route, client
	return &other
}

// request is a call that has been asked for.
type request struct {
	*source.Call

	hub *hub
	job *job
}

func (h *hub) request(tool string, args map[string]any) *request {
	arguments, err := json.Marshal(args)
	must(h.t, err)
	j := &job{id: source.NewID("j"), created: time.Now()}
	return &request{hub: h, job: j, Call: &source.Call{
		Method: source.CallTool, Name: tool, Params: rawjson.Object{{Name: "arguments", Value: arguments}},
		Route: h.route, Client: h.client, Job: j,
	}}
}

func (h *hub) checking(playbook string) *request {
	return h.request("ansible_check", map[string]any{"playbook": playbook})
}

func (h *hub) applying(p *api.Plan) *request {
	return h.request("ansible_apply", map[string]any{"plan_id": p.ID})
}

func (r *request) resolve() (err error) {
	r.Target, err = r.hub.tools.Resolve(r.hub.t.Context(), r.Call)
	return err
}

func (r *request) recheck() error { return r.hub.tools.Recheck(r.hub.t.Context(), r.Call) }

// reply is a tool's result.
type reply struct {
	Content    []struct{ Text string }
	IsError    bool
	Structured map[string]any `json:"structuredContent"`
}

func (r reply) text() string {
	if len(r.Content) == 0 {
		return ""
	}
	return r.Content[0].Text
}

func (r *request) call(ctx context.Context) (got reply, err error) {
	result, err := r.hub.tools.Call(ctx, r.Call)
	if err == nil {
		err = json.Unmarshal(result.JSON(), &got, json.MatchCaseInsensitiveNames(true))
	}
	return got, err
}

// run takes the request through each step, none of which may refuse it.
func (r *request) run() reply {
	t := r.hub.t
	t.Helper()
	must(t, r.resolve())
	if err := r.recheck(); err != nil {
		t.Fatalf("%#v", err)
	}
	got, err := r.call(t.Context())
	must(t, err)
	return got
}

// succeed returns the text of a result that must be no error.
func (r *request) succeed() string {
	r.hub.t.Helper()
	got := r.run()
	if got.IsError {
		r.hub.t.Fatal(got.text())
	}
	return got.text()
}

// plan runs a check that must give a plan, and returns that and the result's text.
func (r *request) plan() (*api.Plan, string) {
	r.hub.t.Helper()
	got := r.run()
	if got.IsError || got.Structured["plan_id"] != r.job.plan {
		r.hub.t.Fatalf("the job made %q, and the result is %+v", r.job.plan, got)
	}
	return r.hub.stored(r.job.plan), got.text()
}

func (h *hub) stored(id string) *api.Plan {
	h.t.Helper()
	p, _, err := h.plans.Get(h.t.Context(), id)
	must(h.t, err)
	return p
}

// job keeps what a tool reports.
type job struct {
	id      string
	created time.Time

	mu                     sync.Mutex
	statuses, lines, tasks []string
	hosts                  []api.HostProgress
	plan                   string
}

func (j *job) locked(change func()) { j.mu.Lock(); defer j.mu.Unlock(); change() }

func (j *job) ID() string                     { return j.id }
func (j *job) Created() time.Time             { return j.created }
func (j *job) Status(text string)             { j.locked(func() { j.statuses = append(j.statuses, text) }) }
func (j *job) Print(line string)              { j.locked(func() { j.lines = append(j.lines, line) }) }
func (j *job) Hosts(hosts []api.HostProgress) { j.locked(func() { j.hosts = hosts }) }
func (j *job) Made(plan string)               { j.locked(func() { j.plan = plan }) }
func (j *job) Task(name string, _, _ time.Time, _ bool) {
	j.locked(func() { j.tasks = append(j.tasks, name) })
}

func (j *job) output() (text string) {
	j.locked(func() { text = strings.Join(j.lines, "\n") })
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("want no %q in:\n%s", word, text)
		}
	}
}

// refused returns the detail of a refusal whose reason must hold the wanted texts.
func refused(t *testing.T, err error, wants ...string) string {
	t.Helper()
	refusal, ok := errors.AsType[*source.Refusal](err)
	if !ok {
		t.Fatalf("want a refusal that says %q, got %v", wants, err)
	}
	contains(t, refusal.Reason, wants...)
	return refusal.Detail
}

// sample returns a repository with the files of testdata/repo, and a hub for it.
func sample(t *testing.T, binDir string) (*ansibletest.Repo, *hub) {
	t.Helper()
	repo := ansibletest.NewRepo(t, "one", "two")
	must(t, os.CopyFS(repo.Dir, os.DirFS("testdata/repo")))
	cfg := settings(repo, binDir)
	cfg.VaultPasswordFile = "testdata/vault-password"
	return repo, newHub(t, cfg)
}

// playbook returns one play for all hosts, with tasks in YAML's flow style.
func playbook(tasks ...string) string {
	return "- hosts: all\n  gather_facts: false\n  tasks:\n    - {" + strings.Join(tasks, "}\n    - {") + "}\n"
}

const writeFile = `name: Write, copy: {dest: "{{ root }}/{{ inventory_hostname }}", content: "new\n"}`

// simple returns a repository whose site.yml writes one file for each host, and a hub for it.
func simple(t *testing.T, hosts ...string) (*ansibletest.Repo, *hub) {
	t.Helper()
	repo := ansibletest.NewRepo(t, hosts...)
	repo.Write("site.yml", playbook(writeFile))
	repo.Commit("First")
	return repo, newHub(t, settings(repo, ansibletest.System(t)))
}
