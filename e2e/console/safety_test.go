package console_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv/terminal"
)

const (
	controls = "A\x1b[8mB\rC\x1b]0;title\aD\u009bE\u202eF\u200bG\x7fH\U000e0041I"
	escaped  = `A\x1b[8mB\rC\x1b]0;title\aD\u009bE\u202eF\u200bG\x7fH\U000e0041I`
	// pastArming is a wait that is itself the subject of a test: longer than the console's arming delay.
	pastArming = 900 * time.Millisecond
)

func noControls(t *testing.T, output string) {
	t.Helper()
	lacks(t, output, "\x1b[8m", "B\rC", "\x1b]0;title", "\u009b", "\u202e", "\u200b", "\x7f", "\U000e0041")
}

// plantControls puts control characters in every field that an agent or operator writes.
func (s *scene) plantControls() *api.Job {
	s.t.Helper()
	s.echo(controls)
	s.agent.Try(s.t.Context(), "no"+controls, nil)
	s.Run("reject", s.write("old").ID, "--reason", controls).OK(s.t)
	s.Run("freeze", "assistant", "--reason", controls).OK(s.t)
	request := s.request("lab_write", harness.Args{"reason": controls, controls: controls})
	s.request("hub_ask", harness.Args{"question": controls, "options": []string{controls, "plain"}})
	return request
}

func TestControlCharactersAreVisibleInEveryView(t *testing.T) {
	s := start(t)
	s.plantControls()
	screen := s.open()
	screen.Resize(200, 50)
	screen.Wait("The agent says: "+escaped, "is blocked by", "Exact arguments")
	screen.Press("j")
	screen.Wait("The agent asks: " + escaped)
	screen.Press("a")
	screen.Wait("Answer:", "▶ "+escaped)
	screen.Press(terminal.Escape, "G")
	screen.Wait("Reason: " + escaped)
	for _, step := range [][2]string{{"2", "no" + escaped}, {"3", "LATEST"}, {"5", "LAST MINUTE"}, {"6", "no" + escaped}} {
		screen.Press(step[0])
		screen.Wait(step[1])
	}
	screen.Press("/")
	screen.Paste(controls)
	screen.Wait(`\u202e`)
	noControls(t, screen.Raw())
	if title := screen.Title(); !strings.HasPrefix(title, "(2) hubtui") {
		t.Errorf("the title is %q", title)
	}
}

func TestControlCharactersAreVisibleInTheSubcommands(t *testing.T) {
	s := start(t)
	request := s.plantControls()
	for _, args := range [][]string{
		{"pending"}, {"jobs"}, {"show", request.ID}, {"log"}, {"status"}, {"trace", request.ID},
		{"explain", "agents", controls}, {"tools", controls}, {"show", controls}, {"log", "since:" + controls},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			output := s.Run(append(args, format)...)
			noControls(t, output.Stdout+output.Stderr)
		}
	}
	harness.Contains(t, s.Run("show", request.ID).OK(t), "The agent says: "+escaped)
	harness.Contains(t, s.Run("log").OK(t), "no"+escaped)
	var job api.Job
	if err := json.Unmarshal([]byte(s.Run("show", request.ID, "--json").OK(t)), &job); err != nil || job.AgentReason != controls {
		t.Errorf("JSON does not give the reason back: %q, %v", job.AgentReason, err)
	}
}

func TestAnArrivalBetweenTwoKeysIsNotApproved(t *testing.T) {
	s := start(t)
	first := s.write("first")
	screen := s.open()
	screen.Wait("a approve")
	screen.Press("a")
	second := s.write("second")
	screen.Wait("2 waiting", "Press y to", first.ID)
	screen.Press("y")
	s.Await(first.ID, api.Succeeded)

	// The selection has stayed with the first, so the same keys again reach nothing.
	screen.Wait("succeeded, approved by")
	screen.Press("a")
	screen.Wait("has decided this request")
	time.Sleep(pastArming)
	screen.Press("y")
	s.stillPending(screen, second)
}

func TestADecisionElsewhereBetweenTwoKeysApprovesNothing(t *testing.T) {
	s := start(t)
	first, second := s.write("first"), s.write("second")
	screen := s.open()
	screen.Wait("a approve")
	screen.Press("a")
	screen.Wait("Press y to")
	harness.Run(t, s.remote("oncall", "reject", first.ID, "--reason", "mine")).OK(t)
	screen.Wait("oncall has decided this request: it is rejected")
	screen.Press("y")
	screen.Wait("Nothing was sent")
	s.stillPending(screen, second)
}

func TestWithdrawingARequestDoesNotStopWhatAnotherApprovedMeanwhile(t *testing.T) {
	s := start(t)
	request := s.request("lab_slow", nil)
	screen := s.open()
	screen.Wait("a approve")
	screen.Press("x")
	screen.Wait("Press y to cancel")
	s.Approve(request)
	screen.Wait("Nothing will be sent")
	screen.Press("y")
	screen.Wait("Nothing was sent")
	s.upstream.Release()
	s.Await(request.ID, api.Succeeded)
}

func TestAnExpiryBetweenTwoKeysApprovesNothing(t *testing.T) {
	s := start(t, "hold: 100ms", "hold: 100ms, expires: 10s")
	screen := s.open()
	first := s.write("first")
	screen.Wait("a approve", "s left")
	screen.Press("a")
	s.Reload(strings.Replace(s.config, "expires: 10s", "expires: 1h", 1))
	second := s.write("second")
	screen.Wait("it is expired", "Nothing will be sent")
	s.Await(first.ID, api.Expired)
	screen.Press("y")
	screen.Wait("Nothing was sent")
	s.stillPending(screen, second)
}

func TestPastedHeldAndStrayInputApprovesNothing(t *testing.T) {
	s := start(t)
	request := s.write("first")
	screen := s.open("--mouse")
	screen.Wait("a approve")
	settle := func() {
		screen.Press(terminal.Escape, terminal.Escape, "?")
		screen.Wait("Requests and plans")
		screen.Press(terminal.Escape)
		screen.Wait("a approve")
	}
	for _, input := range []string{"\x1b[200~ay\x1b[201~", "ay", strings.Repeat("ay", 50), ":approve\ry", "\x1b]11;rgb:aaaa/aaaa/aaaa\a\x1b[?2026;2$y"} {
		screen.Press(input)
		settle()
	}

	// A held y, with a keyboard that waits longer than the arming delay before it repeats.
	screen.Press("ay")
	screen.Wait("y came before")
	time.Sleep(pastArming)
	screen.Press("y", "y", "y")
	settle()

	// Inputs that are not a y of the operator's, once it would count: a marked paste, a repeat, a reply and a click.
	for _, input := range []string{"\x1b[200~y\x1b[201~", "\x1b[121;1:2u", "\x1b[?2026;2$y", "\x1b[<0;5;24M\x1b[<0;5;24m", terminal.Enter} {
		screen.Press("a")
		screen.Wait("Press y to")
		screen.Press(input)
		settle()
	}
	s.stillPending(screen, request)
}

func TestAnUnmarkedPasteRejectsNothing(t *testing.T) {
	s := start(t)
	request := s.write("first")
	screen := s.open()
	screen.Wait("r reject")
	screen.Press("rm -rf build\rmake\r")
	screen.Wait("Reason: m -rf buildmake")
	screen.Press(terminal.Escape)
	screen.Wait("r reject")
	screen.Press(":reject\r")
	screen.Wait("Ignored reject")
	s.stillPending(screen, request)
}

func TestTextBelowTheFoldIsAnnounced(t *testing.T) {
	s := start(t)
	request := s.write(strings.Repeat("harmless ", 200) + "THE-END")
	screen := s.open()
	lacks(t, screen.Wait("a approve", "harmless"), "THE-END")
	screen.Press("a")
	screen.Wait("You have not seen", "Press y to")

	// Jumping to the end does not count as having seen the middle.
	screen.Press(terminal.Escape, terminal.Tab, "G", "a")
	screen.Wait("You have not seen", "Press y to")

	screen.Press(terminal.Escape, "g", terminal.PageDown, terminal.PageDown, terminal.PageDown, "a")
	lacks(t, screen.Wait("Press y to"), "You have not seen")
	screen.Press("y")
	s.Await(request.ID, api.Succeeded)
}

func TestNothingIsApprovedOnAScreenThatCannotShowIt(t *testing.T) {
	s := start(t)
	request := s.write("first")
	screen := s.open()
	screen.Wait("a approve")
	screen.Resize(60, 13)
	screen.WaitGone("Asked by")
	screen.Press("a")
	screen.Wait("is not on the screen")
	screen.Resize(30, 8)
	screen.Wait("too small")
	screen.Press(terminal.Enter, "a")
	time.Sleep(pastArming)
	screen.Press("y")
	s.stillPending(screen, request)
}

func TestAViewerCannotDecide(t *testing.T) {
	s := start(t)
	request := s.request("lab_write", harness.Args{"password": "correct-horse-battery"})
	screen := s.openWith(s.remote("guest"))
	lacks(t, screen.Wait("read-only", "secrets masked"), "a approve", "correct-horse")
	for _, key := range []string{"a", "r", "x", "F", "c"} {
		screen.Press(key)
		screen.Wait("may watch but not decide")
		screen.Press(terminal.Escape)
		screen.WaitGone("may watch")
	}
	harness.Run(t, s.remote("guest", "approve", request.ID, "--digest", request.Digest)).Fails(t, "viewer")
	s.stillPending(screen, request)
}

// TestRandomUseDecidesNothingAndBreaksNothing presses every key but y and the ones that leave, at any size.
func TestRandomUseDecidesNothingAndBreaksNothing(t *testing.T) {
	s := start(t)
	request := s.plantControls()
	screen := s.open("--mouse")
	inputs := append(strings.Split("123456[]jjjkkkgGJKnNzZ s/?fwtRveOpxdcbFaaY", ""), terminal.Enter, terminal.Enter, terminal.Tab,
		terminal.Escape, terminal.Escape, terminal.Escape, terminal.PageUp, terminal.PageDown, "\x1b[<0;9;6M", "\x1b[<64;9;6M", "\x1b[<65;9;20M")
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		time.Sleep(time.Duration(random.IntN(2)) * 12 * time.Millisecond) // some keys count as typed, and some as pasted
		screen.Type(inputs[random.IntN(len(inputs))])
		if i%25 == 0 {
			screen.Resize(20+random.IntN(160), 5+random.IntN(40))
			s.echo(fmt.Sprint(i))
		}
	}
	s.stillPending(screen, request)
	if code := screen.Exit(); code != 0 {
		raw := screen.Raw()
		t.Errorf("exit status %d:\n%s", code, raw[max(len(raw)-4000, 0):])
	}
}

func TestWideCharactersKeepTheFrame(t *testing.T) {
	s := start(t)
	for i := range 3 {
		s.request("hub_ask", harness.Args{"question": fmt.Sprint(strings.Repeat("x", i), strings.Repeat("日本語🎬👩‍💻⚠️e\u0301🇧🇷", 4))})
	}
	lines := strings.Split(s.open().Wait("3 waiting", "a answer", "日本語🎬"), "\n")
	for _, line := range lines[3:6] {
		if !strings.HasSuffix(strings.TrimSpace(line), "m left") {
			t.Errorf("the row has lost its end: %q", line)
		}
	}
	harness.Contains(t, lines[0], "hubd")
	harness.Contains(t, lines[23], "? help")
}
