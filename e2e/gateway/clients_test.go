package gateway_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// filesystemHub has the real server-filesystem as its stdio upstream, on a folder that holds hello.txt.
func filesystemHub(t *testing.T) (h *harness.Hub, folder string) {
	folder = t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "hello.txt"), []byte("olá, mundo"), 0o600); err != nil {
		t.Fatal(err)
	}
	return start(t, oneUpstream(fmt.Sprintf("command: [%q, %q, %q]", testenv.Tool(t, "conda/bin/node"), npmFile(t, "server-filesystem/dist/index.js"), folder))), folder
}

// throughApproval runs a client that writes new.txt, approves that, and returns what the client printed.
func throughApproval(t *testing.T, h *harness.Hub, folder, content string, client *exec.Cmd) string {
	t.Helper()
	var output harness.Buffer
	client.Stdout, client.Stderr = &output, &output
	if err := client.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- client.Wait() }()
	testenv.Eventually(t, "the client's request", func() bool { return len(exited) > 0 || h.Status().Pending > 0 })
	path := filepath.Join(folder, "new.txt")
	if _, err := os.Stat(path); err == nil || len(exited) > 0 {
		t.Fatalf("the client did not wait for the approval:\n%s", output.From(0))
	}
	h.Approve(h.Pending())
	if err := <-exited; err != nil {
		t.Fatalf("%v\n%s", err, output.From(0))
	}
	if written, err := os.ReadFile(path); string(written) != content {
		t.Fatalf("the file holds %q (%v)\n%s", written, err, output.From(0))
	}
	return output.From(0)
}

func checkRevision(t *testing.T, h *harness.Hub, want string) {
	t.Helper()
	if got := h.Event("type:call tool:up_write_file").Protocol; got != want {
		t.Errorf("the client spoke %s, not %s", got, want)
	}
}

func TestTypeScriptSDK(t *testing.T) {
	for flavour, revision := range map[string]string{"v1": legacy, "v2": legacy, "v2-modern": modern} {
		t.Run(flavour, func(t *testing.T) {
			t.Parallel()
			h, folder := filesystemHub(t)
			script := harness.Must(filepath.Abs("testdata/client.mjs"))
			output := throughApproval(t, h, folder, flavour, node(t, script, testenv.Tool(t, "npm"), flavour, h.URL("main"), harness.Key("asker"), folder))
			harness.Contains(t, output, " up_list_directory ", "up_read_text_file: ok olá, mundo", "progress: Nothing has run yet", "up_write_file: ok Successfully wrote")
			checkRevision(t, h, revision)
		})
	}
}

// The SDK throws away the whole list for one tool that it cannot take.
func TestAnOddToolLeavesTheSDKItsList(t *testing.T) {
	const input = `"inputSchema":{"type":"object"}`
	h := start(t, oneUpstream(rawUpstream(t, legacy, returns("{}"),
		`{"name":"any","inputSchema":{"type":"object","properties":{"a":true,"b":false}},"outputSchema":{"type":"object","properties":{"a":true}}}`,
		`{"name":"dangling",`+input+`,"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/gone"}}}}`,
		`{"name":"nulls",`+input+`,"execution":null,"outputSchema":{"type":"object","properties":null,"required":null}}`,
		`{"name":"remote",`+input+`,"outputSchema":{"type":"object","properties":{"a":{"$ref":"other.json"}}}}`,
		`{"name":"bad_property","inputSchema":{"type":"object","properties":{"a":"string"}}}`,
		`{"name":"bad_required",`+input+`,"outputSchema":{"type":"object","required":true}}`,
		`{"name":"bad_icon",`+input+`,"icons":[{"src":"a.png","sizes":"48x48"}]}`,
		`{"name":"bad_execution",`+input+`,"execution":"sync"}`,
	)))
	script := harness.Must(filepath.Abs("testdata/client.mjs"))
	for _, flavour := range []string{"v1", "v2", "v2-modern"} {
		output := harness.Run(t, node(t, script, testenv.Tool(t, "npm"), flavour, h.URL("main"), harness.Key("agent"))).OK(t)
		harness.Contains(t, output, "up_act up_any up_dangling up_look up_nulls up_remote")
	}
}

func TestInspector(t *testing.T) {
	for era, revision := range map[string]string{"legacy": legacy, "modern": modern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			h, folder := filesystemHub(t)
			inspector := func(args ...string) *exec.Cmd {
				return node(t, append([]string{
					npmFile(t, "inspector/clients/launcher/build/index.js"), "--cli", h.URL("main"), "--transport", "http",
					"--header", "Authorization: Bearer " + harness.Key("asker"), "--protocol-era", era, "--method",
				}, args...)...)
			}
			harness.Contains(t, harness.Run(t, inspector("tools/list")).OK(t), `"up_list_directory"`)
			read := inspector("tools/call", "--tool-name", "up_read_text_file", "--tool-arg", "path="+folder+"/hello.txt")
			harness.Contains(t, harness.Run(t, read).OK(t), "olá, mundo")
			write := inspector("tools/call", "--tool-name", "up_write_file", "--tool-arg", "path="+folder+"/new.txt", "content="+era)
			harness.Contains(t, throughApproval(t, h, folder, era, write), "Successfully wrote")
			if outcome := h.Event("type:call tool:up_write_file").Outcome; (outcome == api.OutcomeTicket) != (revision == modern) {
				t.Errorf("only the modern Inspector polls a task, and the call's outcome is %s", outcome)
			}
			checkRevision(t, h, revision)
		})
	}
}

func TestNoChildOutlivesAKilledHub(t *testing.T) {
	t.Parallel()
	// The wrapper leaves a process behind that would never notice its input closing.
	wrapper := `sleep 600 & echo $! $$ >pids; exec ` + testenv.Tool(t, "bin/everything-server")
	h := start(t, oneUpstream(`command: [sh, -c, `+strconv.Quote(wrapper)+`]`))
	h.Connect("main", "agent").Call("up_test_simple_text", nil).OK(t, "simple text")
	pids := strings.Fields(string(harness.Must(os.ReadFile(filepath.Join(h.Dir, "pids")))))
	if len(pids) != 2 {
		t.Fatalf("the wrapper wrote %q", pids)
	}
	h.Kill()
	for _, pid := range pids {
		testenv.Eventually(t, "the end of process "+pid, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
