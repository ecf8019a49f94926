package upstream_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
	"hubd/internal/hub/upstream"
	"hubd/internal/testenv"
)

// scriptedChild is a legacy stdio server with bad manners.
func scriptedChild(role string) {
	fmt.Println("Starting the server...")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request, _ := protocol.ParseRequest(lines.Bytes())
		switch {
		case request.Method == protocol.Discover && role == "brittle":
			os.Exit(1)
		case request.Method == protocol.Discover && role == "deaf", request.ID == nil:
		case request.Method == source.CallTool:
			childTool(request)
		default:
			fmt.Println(plainReply(request, ""))
		}
	}
	if role == "stubborn" {
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(time.Hour)
	}
}

func childTool(request protocol.Message) {
	say := func(text string) { fmt.Println(response(request, string(source.TextResult(text).JSON()))) }
	switch request.Params.Text("name") {
	case "die":
		fmt.Fprintln(os.Stderr, "panic: bad token", os.Getenv("TOKEN"))
		fmt.Print(`{"jsonrpc":"2.0","result":{"con`)
		os.Exit(3)
	case "huge":
		say(strings.Repeat("x", 33<<20))
	case "garbled":
		fmt.Println(response(request, `{"content":[NaN]}`))
	case "env":
		say(strings.Join(os.Environ(), " "))
	case "spawn":
		grandchild := exec.Command("sleep", "3600")
		_ = grandchild.Start()
		say(fmt.Sprint(os.Getpid(), grandchild.Process.Pid))
	default:
		say(fmt.Sprint(os.Getpid()))
	}
}

func TestChildrenThatCannotTakeDiscover(t *testing.T) {
	for _, role := range []string{"brittle", "deaf"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			if got := startUp(t, childConfig(role)).Catalog().Protocol; got != protocol.WithLinks {
				t.Errorf("the revision is %q", got)
			}
		})
	}
}

func TestAChildThatIsSlowToStart(t *testing.T) {
	t.Parallel()
	u := startUp(t, childConfig("slow"))
	if got := callText(t, u, toolCall("echo", "{}")); got != "{}" || u.Catalog().Protocol != protocol.Modern {
		t.Errorf("got %s, in revision %s", got, u.Catalog().Protocol)
	}
}

func TestBadRepliesCostOnlyTheirCall(t *testing.T) {
	t.Parallel()
	u := startUp(t, childConfig("plain"))
	pid := callText(t, u, toolCall("pid", "{}"))
	for tool, want := range map[string]string{"huge": "limit of 32 MiB", "garbled": "not JSON-RPC"} {
		if _, err := u.Call(t.Context(), toolCall(tool, "{}")); verdict(err) != "unknown" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", tool, err)
		}
	}
	if now := callText(t, u, toolCall("pid", "{\n}")); now != pid {
		t.Error("the child was restarted")
	}
}

func TestChildHasACleanEnvironmentAndIsRestarted(t *testing.T) {
	const secret = "correct-horse-battery-staple"
	t.Setenv("OTHER_SECRET", "not for children")
	t.Setenv("CHILD_TOKEN", secret)
	cfg := childConfig("plain")
	cfg.Env["TOKEN"] = config.Value{Token: config.Token{TokenEnv: "CHILD_TOKEN"}}
	u := start(t, cfg, upstream.Options{Masker: mask.New()})
	testenv.Eventually(t, "the child", func() bool { return u.Catalog().Up })
	if env := callText(t, u, toolCall("env", "{}")); strings.Contains(env, "OTHER_SECRET") || !strings.Contains(env, " TOKEN="+secret) {
		t.Errorf("the child's environment: %s", env)
	}
	_, err := u.Call(t.Context(), jobCall("die"))
	if verdict(err) != "unknown" || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "bad token [masked") {
		t.Errorf("a crash gave %v", err)
	}
	testenv.Eventually(t, "a new child", func() bool {
		_, err := u.Call(t.Context(), toolCall("pid", "{}"))
		return err == nil
	})
}

func TestCloseEndsAStubbornChildAndItsChildren(t *testing.T) {
	t.Parallel()
	u := startUp(t, childConfig("stubborn"))
	pids := strings.Fields(callText(t, u, toolCall("spawn", "{}")))
	u.Close()
	for _, pid := range pids {
		testenv.Eventually(t, "the end of process "+pid, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
