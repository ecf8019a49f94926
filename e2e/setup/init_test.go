package setup_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

const localInventory = "localhost ansible_connection=local ansible_python_interpreter=auto_silent\n"

func playbook(task string) string {
	return "---\n- name: Site\n  hosts: all\n  gather_facts: false\n  tasks:\n    - " + task + "\n"
}

func TestFromNothingToAnApprovedChange(t *testing.T) {
	testenv.Program(t, "ansible-playbook")
	h := emptyHub(t)
	motd := filepath.Join(h.Dir, "motd")
	commit(t, h, "my servers", map[string]string{
		"ansible/hosts.ini":          localInventory,
		"ansible/playbooks/site.yml": playbook("copy: {content: hello, dest: " + motd + "}"),
		"ansible/vars.yml":           "all:\n  hosts:\n    - a\n",
	})
	printed := hubd(t, h, "init", "--ansible", "my servers", "--listen", h.Address("main")).OK(t)
	harness.Contains(t, hubd(t, h, "check").OK(t), "is valid")
	harness.Contains(t, hubd(t, h, "doctor", "--timeout", "90s").OK(t), "ok    inventory hosts.ini")
	hubd(t, h, "health").Fails(t, "no hub answers")
	h.Start()
	hubd(t, h, "health").OK(t)

	keys := regexp.MustCompile(`hub_[\w-]{43}`).FindAllString(printed, -1)
	if written := readFile(t, h.ConfigPath()); len(keys) != 4 || strings.Contains(written, "hub_") {
		t.Fatalf("want four keys, printed only:\n%s\n%s", printed, written)
	}
	for _, key := range keys {
		hasTools(t, harness.Connect(t, h.URL("main"), key), "ops_ansible_apply ops_ansible_check ops_playbooks_list")
	}
	var cursor struct {
		Servers map[string]struct {
			URL     string            `json:"url"`
			Headers map[string]string `json:"headers"`
		} `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(find(t, `(\{"mcpServers".*)`, printed)), &cursor); err != nil {
		t.Fatal(err)
	}
	agent := harness.Connect(t, cursor.Servers["hubd"].URL, strings.TrimPrefix(cursor.Servers["hubd"].Headers["Authorization"], "Bearer "))
	plan := agent.Finish(agent.Call("ops_ansible_check", map[string]any{"playbook": "playbooks/site.yml"})).OK(t).Field("plan_id")
	applied := agent.Go("ops_ansible_apply", map[string]any{"plan_id": plan})
	job := h.Pending()
	if _, err := os.Stat(motd); err == nil || job.Client != "cursor" {
		t.Fatalf("the change ran unasked, or %s is not who asked", job.Client)
	}
	shell(t, "/", find(t, `(hubtui --hub .*)`, printed)+" approve "+job.ID+" --digest "+job.Digest).OK(t)
	agent.Finish(applied()).OK(t)
	harness.Contains(t, readFile(t, motd), "hello")
}

func TestThePrintedInspectorLineListsTheTools(t *testing.T) {
	node, inspector := testenv.Tool(t, "conda/bin/node"), testenv.Tool(t, "npm/node_modules/.bin/mcp-inspector")
	h := emptyHub(t)
	arguments := find(t, `npx \S+ (.*)`, hubd(t, h, "init", "--listen", h.Address("main")).OK(t))
	h.Start()
	harness.Contains(t, shell(t, h.Dir, "HOME=$PWD PATH="+filepath.Dir(node)+":$PATH "+inspector+" "+arguments).OK(t), `"hub_ask"`)
}

func TestInitWithADockerSocket(t *testing.T) {
	engine := testenv.Dockerd(t)
	engine.Docker(t, "run", "--detach", "--network", "none", "--name", "jellyfin", testenv.BusyboxImage, "sleep", "600")
	h := emptyHub(t)
	key := find(t, `(hub_[\w-]{43})`, hubd(t, h, "init", "--docker", engine.Socket, "--listen", h.Address("main")).OK(t))
	harness.Contains(t, hubd(t, h, "doctor", "--timeout", "90s").OK(t), "ok    host local")
	h.Start()
	harness.Connect(t, h.URL("main"), key).Call("ops_containers_list", map[string]any{}).OK(t, "jellyfin")
}

func TestChecksThatCouldChangeSomethingWaitUnlessChosen(t *testing.T) {
	h := emptyHub(t)
	commit(t, h, "repo", map[string]string{
		"ansible.cfg": "[defaults]\ninventory = production\n", "production": localInventory,
		"site.yml": playbook("{command: 'true', check_mode: false}"),
	})
	hubd(t, h, "init", "--ansible", "repo", "--playbook", "site.yml", "--config", "chosen/hubd.yaml").OK(t)
	if chosen := harness.Must(config.Load(filepath.Join(h.Dir, "chosen/hubd.yaml"))); len(chosen.Rules) > 0 || chosen.Routes["main"].Listen != "127.0.0.1:4100" {
		t.Errorf("got %+v", chosen)
	}
	key := find(t, `(hub_[\w-]{43})`, hubd(t, h, "init", "--ansible", "repo", "--listen", h.Address("main")).OK(t))
	h.Start()
	checked := harness.Connect(t, h.URL("main"), key).Go("ops_ansible_check", map[string]any{"playbook": "site.yml"})
	job := h.Pending()
	harness.Must(h.Admin.Reject(t.Context(), job.ID, api.Decision{Digest: job.Digest, Reason: "not now"}))
	checked().Fails(t, "not now")
}

func TestLookupsThatActHoldChecksToo(t *testing.T) {
	for lookup, rules := range map[string]int{"pipe": 1, "ansible.builtin.password": 1, "env": 0} {
		h := emptyHub(t)
		commit(t, h, "repo", map[string]string{"hosts": localInventory, "site.yml": playbook(`debug: {msg: "{{ lookup('` + lookup + `', 'x') }}"}`)})
		hubd(t, h, "init", "--ansible", "repo").OK(t)
		if cfg := harness.Must(config.Load(h.ConfigPath())); len(cfg.Rules) != rules {
			t.Errorf("%s gives the rules %+v", lookup, cfg.Rules)
		}
	}
}

func TestInitRefusesAndWritesNothing(t *testing.T) {
	h := emptyHub(t)
	commit(t, h, "bare", map[string]string{"README": ""})
	commit(t, h, "idle", map[string]string{"hosts": ""})
	for args, want := range map[string]string{
		"mine.yaml":                      "name a config with --config",
		"--listen 4100":                  `write "127.0.0.1:4100"`,
		"--docker nowhere.sock":          "no such file",
		"--docker bare":                  "is not a socket",
		"--ansible .":                    "from a git repository",
		"--ansible bare":                 "--inventory",
		"--ansible idle":                 "--playbook",
		"--ansible git@example.org:repo": "needs --playbook",
		"--playbook site.yml":            "need --ansible",
	} {
		hubd(t, h, strings.Fields("init "+args)...).Fails(t, want)
		if _, err := os.Stat(h.ConfigPath()); err == nil {
			t.Fatalf("init %s wrote a config", args)
		}
	}
	h.WriteFile("hubd.yaml", "# mine")
	hubd(t, h, "init").Fails(t, "exists and is left as it is")
	if kept := readFile(t, h.ConfigPath()); kept != "# mine" {
		t.Errorf("the config is now %q", kept)
	}
}

func TestKey(t *testing.T) {
	h := emptyHub(t)
	made := hubd(t, h, "key").OK(t)
	key, line := find(t, `key: (.*)`, made), find(t, `(key_hash: .*)`, made)
	harness.Contains(t, shell(t, h.Dir, `printf '%s\r\n' `+key+" | hubd key --stdin").OK(t), line)
	harness.Contains(t, shell(t, h.Dir, "printf %s "+key+" | sha256sum").OK(t), find(t, `sha256:(\w+)`, line))
	shell(t, h.Dir, "hubd key --stdin </dev/null").Fails(t, "standard input is empty")

	h.WriteConfig("routes: {main: {listen: $listen(main), expose: {hub: [ask]}, clients: {me: {" + line + "}}}}")
	h.Start()
	harness.Contains(t, strings.Join(harness.Connect(t, h.URL("main"), key).ToolNames(), " "), "hub_ask")
}

func TestCheck(t *testing.T) {
	h := emptyHub(t)
	hubd(t, h, "check").Fails(t, "hubd.yaml", "hubd init")
	h.WriteConfig("name: a\napproval: {hodl: 1m}\n")
	hubd(t, h, "check").Fails(t, "hubd.yaml:2", `did you mean "hold"?`)
	h.WriteConfig("rules:\n  - {when: 'true', then: ask}\n  - {when: 'tool == 1', then: ask}\n")
	hubd(t, h, "check").Fails(t, "hubd.yaml:3", "undeclared reference")
	h.WriteConfig("upstreams: {a: {url: 'http://127.0.0.1:1/mcp', token_file: missing}}\n")
	harness.Contains(t, hubd(t, h, "check").OK(t), "no agent can connect")
	harness.Contains(t, hubd(t, h, "check", "--json").OK(t), `"upstreams":1`)
}
