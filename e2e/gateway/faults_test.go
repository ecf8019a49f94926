package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
	"hubd/internal/testenv"
)

// misbehave does what the argument "how" says.
func misbehave(w http.ResponseWriter, r *http.Request, request protocol.Message) {
	switch request.Params.Object("arguments").Text("how") {
	case "hang":
		<-r.Context().Done()
	case "die":
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, `{"jsonrpc":"2.0","result":{"content":[`)
	case "flood":
		for chunk := strings.Repeat("[", 1<<16); r.Context().Err() == nil; {
			fmt.Fprint(w, chunk)
		}
	case "chatter":
		w.Header().Set("Content-Type", protocol.StreamType)
		for event := `data: {"method":"notifications/tools/list_changed","params":{"x":"` + strings.Repeat("x", 4000) + "\"}}\n\n"; r.Context().Err() == nil; {
			fmt.Fprint(w, event)
		}
	case "nonsense":
		fmt.Fprint(w, "\x00\xff\x1b[2J Traceback (most recent call last)")
	default:
		result(w, request, `{"content":[{"type":"text","text":"fine"}]}`)
	}
}

// keepCalling calls a tool from several goroutines until stop, and fails the test if a call does.
func keepCalling(t *testing.T, agent *harness.Agent, tool string) (stop func()) {
	var stopped atomic.Bool
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			for first := true; first || !stopped.Load(); first = false {
				if got := agent.Try(t.Context(), tool, harness.Args{}); got.Err != nil {
					t.Errorf("a bystander's %s failed: %v", tool, got.Err)
					return
				} else if got.IsError {
					t.Errorf("a bystander's %s failed: %s", tool, got.Text())
					return
				}
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		callers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestABadReplyCostsOnlyItsCall(t *testing.T) {
	for how, cause := range map[string]string{
		"hang": "timeout of 5s", "die": "before the reply was complete", "flood": "limit of 32 MiB", "chatter": "limit of 32 MiB", "nonsense": "not JSON-RPC",
	} {
		t.Run(how, func(t *testing.T) {
			var writes atomic.Int32
			settings := rawUpstream(t, legacy, func(w http.ResponseWriter, r *http.Request, request protocol.Message) {
				if request.Params.Text("name") == "act" {
					writes.Add(1)
				}
				misbehave(w, r, request)
			})
			if how == "hang" {
				settings += ", timeout: 5s"
			}
			h := start(t, oneUpstream(settings))
			agent := h.Connect("main", "agent")
			defer keepCalling(t, agent, "up_look")()
			read, write := agent.Go("up_look", harness.Args{"how": how}), agent.Go("up_act", harness.Args{"how": how})
			read().Fails(t, "up gave no usable answer", cause)
			if _, state := write().Fails(t, "The outcome is unknown", cause).Job(); state != api.Interrupted || writes.Load() != 1 {
				t.Errorf("the job is %s, and was sent %d times", state, writes.Load())
			}
		})
	}
}

func TestToolsComeAndGoWithTheirUpstream(t *testing.T) {
	inBothEras(t, func(t *testing.T, revision string) {
		address := harness.FreeAddress()
		h := harness.Start(t, `
state_dir: state
upstreams:
  late: {url: "http://`+address+`", read_tools: ["*"]}
  steady: {url: `+harness.NewUpstream(t).URL+`}
routes:
  main:
    listen: $listen(main)
    clients: {agent: {key_hash: $key(agent), rate_limit: off}}
    expose: {late: all, steady: all}
`)
		client := newWire(t, h, "agent", revision)
		testenv.Eventually(t, "the steady tools", func() bool { return slices.Contains(client.tools(), "steady_echo") })
		stream := client.listen()
		awaitTools := func(want bool) {
			t.Helper()
			if stream.awaits(protocol.ToolsChanged); slices.Contains(client.tools(), "late_test_simple_text") != want {
				t.Fatalf("after the notification, the tools are %v", client.tools())
			}
			client.call("steady_echo", `{"still":1}`).says("still")
		}
		// It comes back in the other era, as after an upgrade.
		for _, era := range []string{legacy, modern} {
			client.call("late_test_simple_text", "{}").says(`"isError":true`, "late is unavailable", "Nothing was done")
			client.send(source.GetPrompt, `{"name":"late_test_simple_prompt"}`).refused(http.StatusOK, "late is unavailable")
			client.send(source.ReadResource, `{"uri":"test://static-text"}`).refused(http.StatusOK, "late, which is unavailable")
			stop := everything(t, address, era)
			awaitTools(true)
			client.call("late_test_simple_text", "{}").says("simple text")
			stop()
			awaitTools(false)
		}
		h.Event("type:upstream outcome:down upstream:late")
	})
}

func TestReloadDropsNoCall(t *testing.T) {
	up := harness.NewUpstream(t)
	config := func(i int) string {
		return oneUpstream(fmt.Sprintf("url: %s, headers: {X-Generation: '%d'}", up.URL, i))
	}
	h := start(t, config(0))
	agent := h.Connect("main", "agent")
	running, waiting := agent.Go("up_slow", harness.Args{"n": 1}), h.Connect("main", "asker").Go("up_write", harness.Args{"n": 2})
	pending := h.Pending()
	testenv.Eventually(t, "the slow write", func() bool { return len(up.Writes()) == 1 })
	stop := keepCalling(t, agent, "up_echo")
	for i := range 3 {
		if event := h.Reload(config(i + 1)); event.Outcome != api.OutcomeReloaded {
			t.Fatal(event.Reason)
		}
	}
	head := h.Status().Journal.Head
	h.Signal(syscall.SIGHUP)
	h.EventAfter(head, "type:hub outcome:reloaded")
	h.Reload(config(4) + "typo: 1")
	harness.Contains(t, h.Status().ConfigError, "typo")
	stop()
	up.Release()
	h.Approve(pending)
	running().OK(t, `"n":1`)
	waiting().OK(t, `"n":2`)
}

func TestARemovedKeyStopsAtOnce(t *testing.T) {
	inBothEras(t, func(t *testing.T, revision string) {
		up := harness.NewUpstream(t)
		h := start(t, oneUpstream("url: "+up.URL))
		client := newWire(t, h, "asker", revision)
		stream, held := client.listen(), client.call("up_write", "{}")
		job := h.Pending()
		h.Reload(strings.Replace(oneUpstream("url: "+up.URL), "$key(asker)", "$key(successor)", 1))
		for open := true; open; {
			_, open = stream.next()
		}
		held.refused(http.StatusOK, "403")
		client.call("up_echo", "{}").refused(http.StatusUnauthorized, "not one of this route's")
		h.Await(job.ID, api.Stale)
		newWire(t, h, "successor", revision).call("up_echo", `{"a":1}`).says(`{\"a\":1}`)
	})
}

func TestABlockedClientHearsNothingUntilItIsUnblocked(t *testing.T) {
	inBothEras(t, func(t *testing.T, revision string) {
		const uri = "test://watched-resource"
		h := everythingHub(t)
		client, block := newWire(t, h, "agent", revision), api.Freeze{Route: "main", Client: "agent"}
		stream, bystander := client.listen(uri), newWire(t, h, "asker", revision).listen(uri)
		harness.Must(h.Admin.Freeze(t.Context(), block))
		for open := true; open; {
			_, open = stream.next()
		}
		bystander.awaits(protocol.ResourceUpdated)
		client.send(protocol.ListTools, "{}").refused(http.StatusForbidden, "blocked")
		harness.Must(h.Admin.Unfreeze(t.Context(), block))
		client.listen(uri).awaits(protocol.ResourceUpdated)
	})
}
