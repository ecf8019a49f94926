// Package console_test drives the real hubtui, in a pseudo-terminal, against the real hubd.
package console_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
	"hubd/internal/testenv/terminal"
)

const configFormat = `
state_dir: $dir/state
admin:
  listen: $listen(admin)
  operators:
    oncall: {key_hash: $key(oncall)}
    guest: {key_hash: $key(guest), role: viewer}
approval: {hold: 100ms}
upstreams:
  lab: {url: %s}
routes:
  main:
    listen: $listen(main)
    clients:
      agents: {key_hash: $key(agents), rate_limit: off}
      assistant: {key_hash: $key(assistant), trusted: true, rate_limit: off}
    expose: {lab: all, hub: [ask]}
`

// scene is a hub with one upstream, and an agent whose writes wait.
type scene struct {
	*harness.Hub

	t        *testing.T
	config   string
	upstream *harness.Upstream
	agent    *harness.Agent
}

// start starts a scene. Edits are pairs of old and new text in the config.
func start(t *testing.T, edits ...string) *scene {
	t.Helper()
	s := prepare(t, edits...)
	s.begin()
	return s
}

func prepare(t *testing.T, edits ...string) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{t: t, upstream: harness.NewUpstream(t)}
	s.config = strings.NewReplacer(edits...).Replace(fmt.Sprintf(configFormat, s.upstream.URL))
	s.Hub = harness.New(t, s.config)
	return s
}

func (s *scene) begin() {
	s.t.Helper()
	s.Start()
	testenv.Eventually(s.t, "the upstream", func() bool { return s.Status().Upstreams[0].Up })
	s.agent = s.Connect("main", "agents")
}

const playbook = `
- hosts: all
  gather_facts: false
  tasks:
    - name: Write jellyfin.env
      copy: {dest: "{{ root }}/jellyfin.env", content: "TZ=UTC\nCACHE_GB=60\n"}
    - name: Reindex the library
      shell: "until test ! -e {{ root }}/hold; do sleep 0.1; done"
`

// startWithAnsible adds a real repository whose playbook changes jellyfin.env in the hub's folder.
func startWithAnsible(t *testing.T) *scene {
	t.Helper()
	testenv.Program(t, "ansible-playbook")
	s := prepare(t, "expose: {", "expose: {ops: all, ", "routes:", "ops:\n  ansible: {repo: $dir/repo, ref: main, inventory: hosts.ini, playbooks: [media.yml]}\nroutes:")
	s.WriteFile("jellyfin.env", "TZ=UTC\nCACHE_GB=20\n")
	s.WriteFile("repo/hosts.ini", "media-1 ansible_connection=local ansible_python_interpreter=auto_silent root="+s.Dir+"\n")
	s.WriteFile("repo/media.yml", playbook)
	s.git("init", "-b", "main")
	s.git("add", ".")
	s.git("commit", "-m", "Raise the transcode cache")
	s.begin()
	return s
}

func (s *scene) git(args ...string) {
	s.t.Helper()
	settings := []string{"-C", filepath.Join(s.Dir, "repo"), "-c", "user.name=Test", "-c", "user.email=test@example.org"}
	harness.Run(s.t, exec.Command(testenv.Program(s.t, "git"), append(settings, args...)...)).OK(s.t)
}

// open opens the console at 80x24, and waits until it has its first data.
func (s *scene) open(args ...string) *terminal.Terminal {
	s.t.Helper()
	return s.openWith(s.Hubtui(args...))
}

func (s *scene) openWith(cmd *exec.Cmd, env ...string) *terminal.Terminal {
	s.t.Helper()
	cmd.Env = append(cmd.Env, env...)
	screen := terminal.Start(s.t, cmd, 80, 24)
	screen.Until("the first data", func(text string) bool {
		return strings.Contains(text, "● live") && !strings.Contains(text, "Loading…")
	})
	return screen
}

// request has the agent ask for a write, and returns the request.
func (s *scene) request(tool string, arguments any) *api.Job {
	s.t.Helper()
	result := s.agent.Call(tool, arguments)
	id, state := result.Job()
	if state != api.Pending {
		s.t.Fatalf("%s does not wait: %s", tool, result.Text())
	}
	return s.Job(id)
}

func (s *scene) write(name string) *api.Job {
	s.t.Helper()
	return s.request("lab_write", harness.Args{"name": name})
}

func (s *scene) echo(word string) {
	s.t.Helper()
	s.agent.Call("lab_echo", harness.Args{"word": word}).OK(s.t)
}

// stillPending checks the requests once the console has dealt with all keys so far, and has ended.
func (s *scene) stillPending(screen *terminal.Terminal, jobs ...*api.Job) {
	s.t.Helper()
	screen.Press(terminal.CtrlC)
	screen.Exit()
	for _, job := range jobs {
		if state := s.Job(job.ID).State; state != api.Pending {
			s.t.Errorf("%s is %s", job.Preview.Summary, state)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.4000s", part, text)
		}
	}
}
