// Package containers_test uses the container tools through the real binaries, on a real dockerd.
package containers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

const (
	password = "correct-horse-battery"
	file     = `
services:
  web: &idle
    image: ` + testenv.BusyboxImage + `
    network_mode: none
    stop_signal: SIGKILL
    environment: {DB_PASSWORD: "${DB_PASSWORD}"}
    command: [sh, -c, "echo logging in with $$DB_PASSWORD; exec sleep 1000"]
  flows: {<<: *idle, container_name: n8n}
`
)

// newHub has the host "ai", and a host "nas" that is down.
func newHub(t *testing.T, ai string) *harness.Hub {
	t.Helper()
	hub := harness.New(t, `
state_dir: state
routes:
  main:
    listen: $listen(main)
    clients: {agents: {key_hash: $key(agents)}, trusted: {key_hash: $key(trusted), trusted: true}}
    expose: {ops: all}
  read:
    listen: $listen(read)
    read_only: true
    clients: {observer: {key_hash: $key(observer)}}
    expose: {ops: all}
rules:
  - {when: 'mcp.tool.name == "container_logs" && args.name == "n8n"', then: deny}
ops:
  hosts:
    ai: `+ai+`
    nas: {docker: "unix://$dir/no-engine.sock"}
  protected: {containers: [n8n]}
`)
	hub.Env = []string{"PATH=" + filepath.Dir(testenv.Tool(t, "conda/bin/docker-compose")) + ":" + os.Getenv("PATH")}
	hub.Start()
	return hub
}

func onPortainer(t *testing.T) (*harness.Hub, *portainertest.Server, *testenv.Engine) {
	t.Helper()
	engine := testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Background, map[string]*testenv.Engine{"ai-vm": engine})
	fake.Create(t, portainertest.Stack{Name: "app", Environment: "ai-vm", File: file, Env: map[string]string{"DB_PASSWORD": password}})
	settings := fake.Host("ai-vm").Portainer
	return newHub(t, fmt.Sprintf("{portainer: {url: %q, environment: ai-vm, token_file: %q}}", settings.URL, settings.TokenFile)), fake, engine
}

func wantNoSecret(t *testing.T, hub *harness.Hub, more ...string) {
	t.Helper()
	all := strings.Join(append(more, hub.Log(), hub.Run("log", "--after", "0", "--json").OK(t), hub.Run("jobs", "--json").OK(t)), "\n")
	for _, secret := range []string{password, portainertest.Token} {
		if strings.Contains(all, secret) {
			t.Errorf("%s has left the hub:\n%s", secret, all)
		}
	}
}

func TestReadsAndRefusals(t *testing.T) {
	t.Parallel()
	hub, _, engine := onPortainer(t)
	observer, trusted := hub.Connect("read", "observer"), hub.Connect("main", "trusted")
	if tools := strings.Join(observer.ToolNames(), " "); strings.Contains(tools, "restart") || strings.Contains(tools, "redeploy") {
		t.Errorf("a read-only route offers %s", tools)
	}
	containers := observer.Call("ops_containers_list", nil).OK(t, "The host nas is unreachable", "app-web-1", "protected")
	stacks := observer.Call("ops_stacks_list", nil).OK(t, "portainer file", "2/2 running")
	testenv.Eventually(t, "a log line", func() bool { return engine.Docker(t, "logs", "app-web-1") != "" })
	logs := observer.Call("ops_container_logs", harness.Args{"name": "app-web-1", "host": "ai"}).OK(t, "logging in with [masked:DB_PASSWORD]")
	observer.Call("ops_container_logs", harness.Args{"name": "app-web-1"}).Fails(t, "nas is unreachable", "`host`")

	id := engine.Docker(t, "inspect", "--format={{.Id}}", "n8n")
	for _, spelling := range []string{"n8n", "/n8n", "N8N", id, id[:8]} {
		trusted.Call("ops_container_restart", harness.Args{"name": spelling, "host": "ai"}).Fails(t, "is protected")
		observer.Call("ops_container_logs", harness.Args{"name": spelling, "host": "ai"}).Fails(t) // no spelling gets past the rule
	}
	if jobs := hub.Jobs(); len(jobs) > 0 {
		t.Errorf("a refusal became a job: %+v", jobs)
	}
	wantNoSecret(t, hub, containers.Text(), stacks.Text(), logs.Text())
}

func TestRestartWaitsForApproval(t *testing.T) {
	t.Parallel()
	hub, _, engine := onPortainer(t)
	agent := hub.Connect("main", "agents")
	started := func() string { return engine.Docker(t, "inspect", "--format={{.State.StartedAt}}", "app-web-1") }
	was := started()

	result := agent.Go("ops_container_restart", harness.Args{"name": "app-web-1", "host": "ai", "reason": "it hangs"})
	job := hub.Pending()
	harness.Contains(t, hub.Run("show", job.ID).OK(t), "restart app-web-1 on ai", "it hangs", testenv.BusyboxImage)
	if started() != was {
		t.Fatal("it was restarted before the approval")
	}
	hub.Run("approve", job.ID, "--digest", job.Digest).OK(t)
	if agent.Finish(result()).OK(t, "Restarted app-web-1 on ai", "running"); started() == was {
		t.Error("it was not restarted")
	}
}

func TestPortainerRedeploy(t *testing.T) {
	t.Parallel()
	hub, fake, _ := onPortainer(t)
	agent, args := hub.Connect("main", "agents"), harness.Args{"name": "app", "host": "ai", "pull": true}

	result := agent.Go("ops_stack_redeploy", args)
	job := hub.Pending()
	fake.Edit("app", func(stack *portainertest.Stack) { stack.Env = map[string]string{"DB_PASSWORD": password, "NEW": "1"} })
	hub.Run("approve", job.ID, "--digest", job.Digest).Fails(t, "has changed")
	agent.Finish(result()).Fails(t, "has changed")
	hub.Await(job.ID, api.Stale)

	result = agent.Go("ops_stack_redeploy", args)
	job = hub.Pending()
	shown := hub.Run("show", job.ID).OK(t)
	harness.Contains(t, shown, "redeploy app on ai", "app-web-1, n8n (protected)", "takes the whole stack down")
	hub.Approve(job)
	done := agent.Finish(result()).OK(t, "n8n: running (new container)")
	if stack := fake.Stack("app"); stack.Deploys != 1 || stack.Env["DB_PASSWORD"] != password {
		t.Errorf("afterwards the stack is %+v", stack)
	}
	wantNoSecret(t, hub, shown, done.Text())

	fake.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			defer w.WriteHeader(http.StatusGatewayTimeout)
			w = httptest.NewRecorder()
		}
		next.ServeHTTP(w, r)
	})
	trusted := hub.Connect("main", "trusted")
	if _, state := trusted.Finish(trusted.Call("ops_stack_redeploy", args)).Fails(t, "504").Job(); state != api.Interrupted || fake.Stack("app").Deploys != 2 {
		t.Errorf("after a gateway's time-out the job is %s, with %d deploys in all", state, fake.Stack("app").Deploys)
	}
}

func TestComposeRedeploy(t *testing.T) {
	t.Parallel()
	engine := testenv.Dockerd(t)
	hub := newHub(t, fmt.Sprintf("{docker: %q}", engine.Host))
	up := exec.Command(testenv.Tool(t, "conda/bin/docker-compose"), "--file", hub.WriteFile("app/compose.yaml", file), "up", "--detach")
	up.Env = append(engine.Env(), "DB_PASSWORD="+password)
	testenv.Output(t, up)
	trusted, args := hub.Connect("main", "trusted"), harness.Args{"name": "app", "host": "ai"}

	trusted.Call("ops_stack_redeploy", args).Fails(t, "DB_PASSWORD would be blank", "app/.env")
	hub.WriteFile("app/.env", "DB_PASSWORD="+password+"\n")
	done := trusted.Finish(trusted.Call("ops_stack_redeploy", args)).OK(t, "app-web-1: running (new container)")
	if got := engine.Docker(t, "exec", "app-web-1", "sh", "-c", "echo $DB_PASSWORD"); got != password {
		t.Errorf("the new container has %q", got)
	}
	wantNoSecret(t, hub, done.Text())
}
