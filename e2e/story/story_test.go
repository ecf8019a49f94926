// Package story_test follows the hub's main job from the agent to the operator's screen and back, and tries the demo.
package story_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
	"hubd/internal/testenv/terminal"
)

const hubConfig = `
state_dir: state
approval: {hold: 5m}
routes:
  autonomous:
    listen: $listen(autonomous)
    clients: {agents: {key_hash: $key(agents)}}
    expose: {ops: all}
ops:
  ansible: {repo: $dir/repo, inventory: hosts.ini, playbooks: [setup-media.yml]}
`

// The first task would hide a second run, so the other counts them.
const playbook = `
- hosts: all
  gather_facts: false
  tasks:
    - name: Write jellyfin.env
      copy: {dest: "{{ root }}/jellyfin.env", content: "TZ=UTC\nCACHE_GB=60\n"}
    - name: Count the runs
      shell: echo ran >> {{ root }}/runs
`

func newHub(t *testing.T) *harness.Hub {
	t.Helper()
	testenv.Program(t, "ansible-playbook")
	hub := harness.New(t, hubConfig)
	hub.WriteFile("repo/setup-media.yml", playbook)
	hub.WriteFile("repo/hosts.ini", `media-1 ansible_connection=local ansible_python_interpreter="{{ ansible_playbook_python }}" root=`+hub.Dir+"\n")
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "--message", "Raise the transcode cache"}} {
		git := exec.Command(testenv.Program(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)...)
		git.Dir, git.Env = filepath.Join(hub.Dir, "repo"), []string{}
		testenv.Output(t, git)
	}
	hub.Start()
	return hub
}

func TestAgentPlansOperatorApprovesAndItRunsOnce(t *testing.T) {
	t.Parallel()
	hub := newHub(t)
	settings, runs := hub.WriteFile("jellyfin.env", "TZ=UTC\nCACHE_GB=20\n"), hub.WriteFile("runs", "")
	wantOnDisk := func(cache, ran string) {
		t.Helper()
		if got := read(t, settings) + read(t, runs); got != "TZ=UTC\nCACHE_GB="+cache+"\n"+ran {
			t.Fatalf("on disk: %q", got)
		}
	}
	tail := terminal.Start(t, hub.Hubtui("tail"), 250, 50)
	console := terminal.Start(t, hub.Hubtui(), 80, 24)
	console.Wait("Nothing is waiting")
	agent := hub.Connect("autonomous", "agents")
	testenv.Eventually(t, "tail to follow", func() bool {
		agent.Call("ops_playbooks_list", nil).OK(t, "setup-media.yml")
		return strings.Contains(tail.Screen(), "ops_playbooks_list")
	})

	plan := agent.Call("ops_ansible_check", harness.Args{"playbook": "setup-media.yml"}).OK(t, "+CACHE_GB=60").Field("plan_id")
	apply := harness.Args{"plan_id": plan, "reason": "the cache filled up twice tonight"}
	recap := agent.Go("ops_ansible_apply", apply)
	harness.InOrder(t, console.Wait("1 waiting", "+ CACHE_GB=60"),
		"apply setup-media.yml", "Count the runs", "the cache filled up twice tonight", "Write jellyfin.env", "- CACHE_GB=20", "+ CACHE_GB=60")
	wantOnDisk("20", "")

	console.Confirm("a")
	recap().OK(t, "Recap", "media-1: ok=2 changed=2 failed=0")
	console.Wait("succeeded, approved by")
	wantOnDisk("60", "ran\n")

	agent.Call("ops_ansible_apply", apply).Fails(t, plan, "already")
	wantOnDisk("60", "ran\n")
	printed := strings.Join(strings.Fields(tail.Wait("already")), " ")
	harness.InOrder(t, printed, "job running agents check setup-media.yml", "plan ready", "call ok agents ops_ansible_check",
		"job pending agents apply setup-media.yml", "job queued "+hub.Status().You.Name, "job running", "plan used", "job succeeded",
		"call ok agents ops_ansible_apply", "call refused agents ops_ansible_apply")
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
