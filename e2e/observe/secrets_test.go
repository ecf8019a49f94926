package observe_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

// garden plants secrets that all hold one word, so that one search finds any of them.
type garden struct{ word string }

func newGarden() garden { return garden{"Pl4nt" + rand.Text()[:7]} }

func (g garden) plant() string { return g.word + strings.ToLower(rand.Text()[:12]) + rand.Text()[:12] }

// file has one secret of each shape that needs no learning.
func (g garden) file() string {
	const boundary = "-----%s EC PRIVATE" + " KEY-----\n"
	return "TZ=UTC\nDB_PASSWORD=" + g.plant() + "\nremote ghp_" + g.plant() + "\nurl: postgres://app:" + g.plant() + "@db/app\n" +
		`{"body":"{\"api_key\":\"` + g.plant() + `\"}"}` + "\nAuthorization: Bearer " + g.plant() + "\n" +
		fmt.Sprintf(boundary, "BEGIN") + g.plant() + g.plant() + "\n" + fmt.Sprintf(boundary, "END")
}

func (g garden) wantNone(t *testing.T, places map[string]string) {
	t.Helper()
	for place, text := range places {
		if at := strings.Index(text, g.word); at >= 0 {
			t.Errorf("a secret is in %s: %q", place, text[max(0, at-200):min(len(text), at+60)])
		}
		if text == "" {
			t.Errorf("%s is empty, so searching it proves nothing", place)
		}
	}
}

// records returns the store as it is on disk while the hub runs, its log, and what the sinks have got.
func records(h *harness.Hub, collector, hooks *sink) map[string]string {
	read := func(pattern string) string {
		return string(harness.Must(os.ReadFile(harness.Must(filepath.Glob(filepath.Join(h.Dir, "state", pattern)))[0])))
	}
	return map[string]string{
		"the store": read("*.db"), "the write-ahead log": read("*-wal"), "the log": h.Log(),
		"the spans": collector.bodies(), "the notifications": hooks.bodies(),
	}
}

func TestPlantedSecretsAreFoundNowhere(t *testing.T) {
	t.Parallel()
	g, up, collector, hooks, engine := newGarden(), harness.NewUpstream(t), newSink(t), newSink(t), testenv.Dockerd(t)
	own := g.plant()
	addRead(up, "leak", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{
			Content:           []mcp.Content{&mcp.TextContent{Text: g.file() + own + strings.Repeat("\nfiller", 30000) + "\n" + g.file()}},
			StructuredContent: args{"env": []args{{"name": "SMTP_PASS", "value": g.plant()}}, "token": g.plant()},
		}, nil
	})
	up.AddTool(&mcp.Tool{Name: "break", Description: "token=" + g.plant(), InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, fmt.Errorf("rejected %s", own)
		})
	engine.Docker(t, "run", "--name", "app", "--network", "none", "--env", "TEXT="+g.file(), testenv.BusyboxImage, "sh", "-c", `printf %s "$TEXT"`)
	repo := ansibletest.NewRepo(t, "media-1")
	repo.Write("app.env", g.file()+"CACHE_GB=60\n")
	repo.Write("site.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n    - copy: {src: app.env, dest: '{{ root }}/app.env'}\n"+
		"    - shell: 'true --password "+g.plant()+"'\n")
	repo.Commit("Rotate to ghp_" + g.plant())
	repo.Put("app.env", g.file())

	yaml := strings.NewReplacer("expose: {", "expose: {ops: all, talker: all, ", "/mcp}", "/mcp, token_file: own}\n"+
		"  talker: {command: [sh, -c, 'cat $dir/chatter >&2; exit 1']}").Replace(config(up, `
ops:
  hosts: {ai: {docker: "`+engine.Host+`"}}
  ansible: {repo: `+repo.Dir+`, bin_dir: `+ansibletest.System(t)+`, inventory: hosts.ini, playbooks: [site.yml]}
tracing: {endpoint: `+collector.URL+`}
notify: [{webhook: `+hooks.URL+`}, {ntfy: `+hooks.URL+`/topic}, {telegram: "1", api_url: `+hooks.URL+`, token_file: own}]
`))
	h := harness.New(t, yaml)
	h.WriteFile("own", own)
	h.WriteFile("chatter", g.file()+"last words: "+own+"\n")
	h.Start()

	trusted, hasty := h.Connect("main", "trusted"), h.Connect("main", "hasty")
	replies := string(harness.Must(json.Marshal(harness.Must(trusted.ListTools(t.Context(), nil)))))
	call := func(agent *harness.Agent, tool string, arguments args) harness.Result {
		result := agent.Try(t.Context(), tool, arguments)
		replies += fmt.Sprint(result.Err) + string(harness.Must(json.Marshal(result.CallToolResult)))
		return result
	}
	call(trusted, "up_echo", args{"password": g.plant(), "text": g.file(), "word": own}).OK(t, "TZ=UTC", "[masked]")
	call(trusted, "up_leak", nil).OK(t, "DB_PASSWORD=[masked]", "hub_page")
	call(trusted, "hub_page", args{"result_id": h.Event("tool:up_leak").ResultID, "grep": "PASSWORD|app"}).OK(t)
	call(trusted, "up_break", args{"secret": g.plant()})
	call(trusted, "ghp_"+g.plant(), args{"token": g.plant()})
	call(trusted, "ops_container_logs", args{"name": "app"}).OK(t, "TZ=UTC", "DB_PASSWORD=[masked]")

	exact := g.plant()
	write := ask(h, hasty, "up_write", args{"password": exact, "reason": "set api_key=" + g.plant()})
	h.Approve(write)
	h.Await(write.ID, api.Succeeded)
	call(hasty, "hub_wait", args{"job_id": write.ID}).OK(t, "[masked]")
	harness.Contains(t, strings.Join(up.Writes(), ""), exact)

	plan := trusted.Finish(call(trusted, "ops_ansible_check", args{"playbook": "site.yml"})).OK(t, "+CACHE_GB=60", "+DB_PASSWORD=[masked]").Field("plan_id")
	trusted.Finish(call(trusted, "ops_ansible_apply", args{"plan_id": plan})).OK(t)
	harness.Contains(t, repo.Read("app.env"), g.word, "CACHE_GB=60")
	replies += call(trusted, "hub_jobs", nil).Text()

	collector.await("hub_jobs")
	collector.await("task ")
	hooks.await(`"kind":"action"`, plan)
	hooks.await(`"chat_id"`)
	hooks.await(`"topic"`, write.ID)
	places := records(h, collector, hooks)
	places["the replies"], places["the metrics"] = replies, scrape(t, h)
	places["the console"] = h.Run("log", "--after", "0", "--json").OK(t) + h.Run("status").Stdout + h.Run("show", write.ID).OK(t)
	harness.Contains(t, places["the notifications"], "Upstream talker is down")
	harness.Contains(t, places["the console"], "last words: [masked]")
	harness.Contains(t, places["the write-ahead log"], "CACHE_GB=60")
	g.wantNone(t, places)
}

func TestMaskOffSparesOnlyTheReplies(t *testing.T) {
	t.Parallel()
	g, up, collector, hooks := newGarden(), harness.NewUpstream(t), newSink(t), newSink(t)
	h := harness.Start(t, strings.NewReplacer("upstreams:", "upstreams:\n  raw: {url: "+up.URL+", mask: false}", "expose: {", "expose: {raw: all, ").
		Replace(config(up, "tracing: {endpoint: "+collector.URL+"}\nnotify: [{webhook: "+hooks.URL+"}]")))
	trusted, hasty := h.Connect("main", "trusted"), h.Connect("main", "hasty")
	secret := args{"password": g.plant()}
	trusted.Call("raw_echo", secret).OK(t, g.word)
	trusted.Call("raw_write", secret).OK(t, g.word)
	job := ask(h, hasty, "raw_write", secret)
	h.Approve(job)
	hasty.Finish(hasty.Call("hub_wait", args{"job_id": job.ID})).OK(t, g.word)
	masked := trusted.Call("up_echo", secret).OK(t).Text()

	collector.await("up_echo")
	hooks.await(job.ID, `"kind":"action"`)
	places := records(h, collector, hooks)
	places["another upstream's reply"] = masked
	g.wantNone(t, places)
}

func TestMaskedFileIsNotWrittenBack(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	trusted := harness.Start(t, config(up, "")).Connect("main", "trusted")
	read := decode[args](t, []byte(trusted.Call("up_echo", args{"content": newGarden().file()}).OK(t).Text()))
	trusted.Call("up_write", args{"files": []args{read}}).Fails(t, "/files/0/content")
	if writes := up.Writes(); len(writes) > 0 {
		t.Errorf("wrote %s", writes)
	}
}
