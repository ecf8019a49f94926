package console_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
	"hubd/internal/testenv/terminal"
)

func TestARejectionsReasonReachesTheAgent(t *testing.T) {
	s := start(t)
	screen := s.open()
	s.echo("what it read")
	s.Event("tool:lab_echo")
	request := s.request("lab_write", harness.Args{"name": "first", "reason": "it said so"})
	screen.Wait("1 waiting", "r reject", "The agent says: it said so", "Before asking it called: lab_echo", `"name": "first"`)
	testenv.Eventually(t, "a bell and a badge", func() bool { return screen.Bells() == 1 && strings.HasPrefix(screen.Title(), "(1) ") })
	screen.Press("r", "not today", terminal.Enter)
	screen.Wait("RECENT", "rejected, by", "Reason: not today")
	s.agent.Call("hub_wait", harness.Args{"job_id": request.ID}).Fails(t, "not today")
}

func TestQuestionsAreAnswered(t *testing.T) {
	s := start(t)
	choice := s.request("hub_ask", harness.Args{"question": "Which disk?", "options": []string{"sda", "sdb"}})
	free := s.request("hub_ask", harness.Args{"question": "What name?"})
	screen := s.open()
	screen.Wait("The agent asks: Which disk?", "a answer")
	screen.Press("a", terminal.Down)
	screen.Confirm(terminal.Enter)
	s.agent.Finish(s.agent.Call("hub_wait", harness.Args{"job_id": choice.ID})).OK(t, "sdb")
	screen.Wait("Answer: sdb")
	screen.Press("w")
	screen.Wait("The agent asks: What name?", "a answer")
	screen.Press("a", "archive")
	screen.Confirm(terminal.Enter)
	s.agent.Finish(s.agent.Call("hub_wait", harness.Args{"job_id": free.ID})).OK(t, "archive")
}

func TestCallsInFlightBeyondThoseShownAreCounted(t *testing.T) {
	s := start(t, "hold: 100ms", "hold: 5m")
	var calls []func() harness.Result
	for i := range 7 {
		calls = append(calls, s.agent.Go("lab_write", harness.Args{"n": i}))
	}
	screen := s.open()
	screen.Press("2")
	screen.Wait("the oldest 5 of 7 in flight")
	for _, job := range harness.Must(s.Admin.Jobs(t.Context(), api.JobQuery{})) {
		s.Approve(&job)
	}
	for _, call := range calls {
		call().OK(t)
	}
	screen.WaitGone("in flight")
}

func TestCallsFollowPauseAndShowDetail(t *testing.T) {
	s := start(t, "trusted: true", "trusted: true, hold: 5m")
	screen := s.open()
	screen.Press("2")
	screen.Wait("No calls yet")
	slow := s.Connect("main", "assistant").Go("lab_slow", nil)
	screen.Wait("in flight", "lab_slow")
	s.upstream.Release()
	slow()
	screen.WaitGone("in flight")

	s.agent.Call("lab_echo", harness.Args{"outer": harness.Args{"inner": "nested"}})
	screen.Wait("lab_echo")
	screen.Press("k")
	screen.Wait("paused", `"inner": "nested"`)
	s.echo("later-1")
	s.echo("later-2")
	lacks(t, screen.Wait("paused, 2 new"), "later-1")
	screen.Press(terminal.Enter, "j", "j", " ")
	screen.Wait(`▸ "outer"`)
	screen.Press(terminal.Escape, "G")
	screen.Wait("following", "later-1", "later-2")
}

func TestTheFilterAndPagingReachTheWholeJournal(t *testing.T) {
	s := start(t)
	s.echo("oldest")
	assistant := s.Connect("main", "assistant")
	for i := range 1300 {
		assistant.Try(t.Context(), fmt.Sprint("missing_", i), nil)
	}
	s.Event("tool:missing_1299")
	screen := s.open()
	screen.Press("2")
	screen.Wait("missing_1299")
	for range 200 {
		if screen.Press("g"); strings.Contains(screen.Screen(), "oldest") {
			break
		}
	}
	screen.Wait("oldest", "missing_0 ")
	screen.Press("G")
	screen.Wait("following", "missing_1299")

	screen.Press("/", "colour:red")
	screen.Wait(`no field is named "colour"`)
	screen.Press(terminal.Escape, "/", "!client:assistant since:1h", terminal.Enter)
	lacks(t, screen.Wait("oldest", "1 found"), "missing_")

	// The stream cuts long arguments, so only the hub can find this word.
	screen.Press(terminal.Escape, "/", "needle", terminal.Enter)
	screen.Wait("Nothing in the journal matches")
	s.echo(strings.Repeat("hay ", 200) + "needle")
	screen.Wait("1 found", "hay hay")
}

func TestTracesGroupCalls(t *testing.T) {
	s := start(t)
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for _, tool := range []string{"lab_echo", "lab_write"} {
		harness.Must(s.agent.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Meta: mcp.Meta{"traceparent": "00-" + trace + "-00f067aa0ba902b7-01"}}))
	}
	request := s.Pending()
	screen := s.open()
	screen.Press("3")
	screen.Wait("4bf92f3", "lab_echo", "job lab_write", "░░", "pending")
	s.Approve(request)
	if shown := screen.Wait("succeeded", "policy", "upstream"); strings.Count(shown, "4bf92f3") != 1 {
		t.Errorf("the trace has several rows:\n%s", shown)
	}
	harness.InOrder(t, s.Run("trace", trace).OK(t), "lab_echo", "job lab_write", "waiting for a human")
	screen.Press("2")
	screen.Wait("t trace")
	screen.Press("t")
	screen.Wait("Trace "+trace, "lab_echo")

	// A call with neither trace nor session stands alone.
	s.echo("alone")
	screen.Press(terminal.Escape)
	screen.Wait("alone")
	screen.Press("t")
	lacks(t, screen.Wait("Trace ", "lab_echo", "in all"), "lab_write")
	harness.Contains(t, s.Run("trace", s.Event("alone").TraceID).OK(t), "lab_echo")
}

func TestTheHubViewFreezesBlocksAndExplains(t *testing.T) {
	s := start(t, "routes:", "rules:\n  - {when: 'mcp.tool.name == \"slow\"', then: deny}\nroutes:", "$key(agents),", "$key(agents), budget: {calls: 1},")
	s.echo("one")
	screen := s.open()
	screen.Press("5")
	screen.Wait("UPSTREAM", "lab", "3 tools", `mcp.tool.name == "slow"`, "daily budget")
	screen.Press("F", "backup")
	screen.Confirm(terminal.Enter)
	screen.Wait("All writes are frozen by", "backup")
	s.Connect("main", "assistant").Call("lab_write", nil).Fails(t, "frozen")
	screen.Confirm("F")
	screen.WaitGone("are frozen")

	screen.Press("G")
	screen.Until("the client's tools", regexp.MustCompile(`(?s)main/assistant.*lab_echo +read +allow.*lab_slow +write +deny`).MatchString)
	screen.Press("e", "slow", terminal.Enter, terminal.Enter)
	screen.Wait("main/assistant calls lab_slow", "deny: ")
	screen.Press(terminal.Escape, "b")
	screen.Confirm(terminal.Enter)
	screen.Wait("main/assistant is blocked")

	s.Reload(s.config + "\nrouts: {}\n")
	screen.Press("g")
	screen.Wait("The config was not reloaded")
}

func TestAHeldDefinitionIsShownAndAccepted(t *testing.T) {
	s := start(t)
	s.write("pins the tool")
	s.Stop()
	s.upstream.Add("write", true, func(context.Context, string) string { return "only looks" })
	s.begin()
	screen := s.open()
	screen.Wait("1 changed tool definition")
	screen.Press("5")
	screen.Wait("held  lab write")
	screen.Press("j")
	screen.Wait(`"readOnlyHint": true`, "a accept")
	screen.Confirm("a")
	screen.WaitGone("held  lab write")
	s.agent.Call("lab_write", nil).OK(t, "only looks")
}

func TestAuditListsDecisionsAndVerifiesTheChain(t *testing.T) {
	s := start(t)
	s.echo("a read")
	s.agent.Try(t.Context(), "lab_unknown", nil)
	request := s.write("first")
	harness.Run(t, s.remote("oncall", "approve", request.ID, "--digest", request.Digest, "--wait")).OK(t)
	screen := s.open()
	screen.Press("6")
	lacks(t, screen.Wait("oncall", "approved", "succeeded", "refused", "lab_unknown", "not verified"), "lab_echo")
	screen.Press("v")
	screen.Wait("chain intact")
}

func TestWhileYouWereAway(t *testing.T) {
	s := start(t)
	assistant := s.Connect("main", "assistant")
	assistant.Finish(assistant.Call("lab_write", harness.Args{"n": 1})).OK(t)
	screen := s.open()
	screen.Wait("While you were away (24h): 1 action done")
	screen.Press("q")
	screen.Exit()

	assistant.Finish(assistant.Call("lab_write", harness.Args{"n": 2})).OK(t)
	assistant.Finish(assistant.Call("lab_write", harness.Args{"n": 3})).OK(t)
	id, _ := assistant.Call("lab_slow", nil).Job()
	s.Await(id, api.Running)
	s.Kill()
	s.begin()
	s.Await(id, api.Interrupted)
	testenv.Eventually(t, "the second start to be on record", func() bool { return len(s.Events("type:hub outcome:started")) == 2 })
	s.open().Wait("2 actions done, 1 failure, 1 restart", "interrupted  lab_slow")
}

func TestHelpPaletteCopyPagerAndMouse(t *testing.T) {
	s := start(t)
	request := s.write("first")
	paged := filepath.Join(s.Dir, "paged")
	screen := s.openWith(s.Hubtui("--mouse"), "PAGER=cat > "+paged)
	screen.Wait("a approve")
	screen.Press("Y")
	screen.Wait("Sent 1 line")
	testenv.Eventually(t, "OSC 52", func() bool {
		return strings.Contains(screen.Raw(), "\x1b]52;c;"+base64.StdEncoding.EncodeToString([]byte(request.ID)))
	})
	screen.Press("?", "/", "clipboard", terminal.Enter)
	screen.Wait("Copy the detail to your clipboard")
	screen.Press("q", ":", "audit", terminal.Enter)
	screen.Wait("v verify")
	screen.Press("\x1b[<0;3;2M\x1b[<0;3;2m")
	screen.Wait("a approve")
	screen.Press("o")
	testenv.Eventually(t, "the pager's input", func() bool {
		content, _ := os.ReadFile(paged) // it is not there at first
		return strings.Contains(string(content), request.Digest)
	})
	s.write("second")
	screen.Wait("2 waiting")
}

func TestThemesKeysAndNoColor(t *testing.T) {
	s := start(t)
	s.WriteFile("hubtui/theme.yaml", "\ufeff# mine\r\ntab: \"bold #102030 on #405060\"\r\n")
	s.WriteFile("hubtui/keys.yaml", "\ufeffapprove: [A]\r\n")
	request := s.write("first")
	screen := s.openWith(s.Hubtui(), "COLORTERM=truecolor")
	screen.Wait("A approve")
	harness.Contains(t, screen.Raw(), "38;2;16;32;48", "48;2;64;80;96")

	plain := s.openWith(s.Hubtui("--theme", "dark"), "NO_COLOR=yes")
	plain.Wait("▶ agents", "A approve")
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*([34][0-8]|9[0-7])(;\d+)*m`).FindString(plain.Raw()); colour != "" {
		t.Errorf("%q sets a colour", colour)
	}
	screen.Confirm("A")
	s.Await(request.ID, api.Succeeded)
	s.Run("--theme", "drak").Fails(t, "built-in themes are", "dark")
	s.Run("--keymap", s.WriteFile("clash.yaml", "reject: a\n")).Fails(t, "clash.yaml", "both approve and reject")
}
