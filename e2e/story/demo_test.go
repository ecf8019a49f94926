package story_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
	"hubd/internal/testenv/terminal"
)

// demo is `hubd demo`, run from outside the checkout with a home and a temp folder of its own.
type demo struct {
	*exec.Cmd

	t   *testing.T
	tmp string
}

func newDemo(t *testing.T, args ...string) demo {
	t.Helper()
	testenv.Program(t, "ansible-playbook")
	tmp := harness.Must(os.MkdirTemp("", "a b")) //nolint:usetesting // a socket's path must be short
	t.Cleanup(func() { _ = os.RemoveAll(tmp) })
	d := demo{Cmd: exec.Command(harness.Program(t, "hubd"), append([]string{"demo"}, args...)...), t: t, tmp: tmp}
	d.Dir = t.TempDir()
	// Neither the user's own hub nor their git settings may get in the way.
	save(t, filepath.Join(d.Dir, ".gitconfig"), "[commit]\ngpgsign = true\n")
	d.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.Dir, "TMPDIR=" + tmp, "HUB_URL=unix://" + filepath.Join(d.Dir, "other.sock")}
	return d
}

// path returns the path of a file in the scratch folder, once there is one.
func (d demo) path(name string) (path string) {
	testenv.Eventually(d.t, name, func() bool {
		found, _ := filepath.Glob(filepath.Join(d.tmp, "hubd-demo-*", name))
		path = strings.Join(found, "")
		return path != ""
	})
	return path
}

func (d demo) wantNothingLeft() {
	d.t.Helper()
	if left := harness.Must(os.ReadDir(d.tmp)); len(left) > 0 {
		d.t.Errorf("the demo left %v", left)
	}
	if home := harness.Must(os.ReadDir(d.Dir)); len(home) > 1 {
		d.t.Errorf("the home folder now has %v", home)
	}
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), d.tmp) {
			d.t.Errorf("the demo left the process %q", command)
		}
	}
}

// start runs it in the background, and waits until it has printed a text.
func (d demo) start(until string) *harness.Buffer {
	d.t.Helper()
	var output harness.Buffer
	d.Stdout, d.Stderr = &output, &output
	if err := d.Start(); err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() {
		_ = d.Process.Signal(syscall.SIGTERM)
		if _ = d.Wait(); d.t.Failed() {
			d.t.Log(output.From(0))
		}
	})
	testenv.Eventually(d.t, until, func() bool { return strings.Contains(output.From(0), until) })
	return &output
}

func (d demo) wantCleanEnd() {
	d.t.Helper()
	if err := d.Wait(); err != nil {
		d.t.Errorf("the demo ended with %v", err)
	}
	d.wantNothingLeft()
}

func TestDemoTellsItsStoryWithoutATerminal(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	story := harness.Run(t, d.Cmd).OK(t)
	harness.InOrder(t, story, "claude mcp add --transport http", "@modelcontextprotocol/inspector",
		"$ hubtui pending", "apply setup-media.yml", "$ hubtui show", "Reindex the library", "- CACHE_GB=20", "+ CACHE_GB=60", "API_KEY=[masked",
		"jellyfin.env has CACHE_GB=20", "$ hubtui approve", "media-1: ok=3 changed=3", "jellyfin.env has CACHE_GB=60",
		"$ hubtui reject", "Reason: a model is still loading", "answered: later", "$ hubtui log", "refused", "is removed")
	if strings.Contains(story, "demo-4f7c") || strings.Contains(story, "\x1b") {
		t.Errorf("the story holds the sample's secret or an escape sequence:\n%s", story)
	}
	d.wantNothingLeft()
}

func TestDemoOpensTheConsoleOnATerminal(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	console := terminal.Start(t, d.Cmd, 100, 30)
	console.Wait("3 waiting", "Raise the transcode cache", "- CACHE_GB=20", "+ CACHE_GB=60")
	settings := d.path("servers/media-2/jellyfin.env")
	harness.Contains(t, read(t, settings), "CACHE_GB=20")
	for _, view := range [][2]string{{"2", "monitor_query_logs"}, {"3", "night_shift"}, {"4", "ready"}, {"5", "claude_code"}, {"6", "monitor_silence_alert"}} {
		console.Press(view[0])
		console.Wait(view[1])
		console.Press("1")
		console.Wait("a approve")
	}

	console.Confirm("a")
	console.Wait("succeeded, approved by")
	harness.Contains(t, read(t, settings), "CACHE_GB=60")
	console.Press("q")
	if code := console.Exit(); code != 0 {
		t.Errorf("exit status %d:\n%s", code, console.Screen())
	}
	harness.Contains(t, console.Raw(), "claude mcp add", "is removed")
	d.wantNothingLeft()
}

func TestDemoGivesTheTerminalBackWhenSignalled(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	console := terminal.Start(t, d.Cmd, 100, 30)
	console.Wait("3 waiting")
	console.Signal(syscall.SIGTERM)
	if code := console.Exit(); code != 0 || strings.Contains(console.Screen(), "3 waiting") {
		t.Errorf("exit status %d:\n%s", code, console.Screen())
	}
	d.wantNothingLeft()
}

func TestDemoTakesTheUsersOwnAgent(t *testing.T) {
	t.Parallel()
	d := newDemo(t, "--no-console")
	line := regexp.MustCompile(`claude mcp add --transport http hubd (\S+) --header "Authorization: Bearer (\S+)"`).
		FindStringSubmatch(d.start("Three requests are waiting").From(0))
	harness.Contains(t, read(t, d.path("connect.txt")), line[0])

	agent := harness.Connect(t, line[1], line[2])
	agent.Call("ops_playbooks_list", nil).OK(t, "setup-media.yml")
	agent.Call("monitor_read_settings", harness.Args{"host": "media-2"}).OK(t, "CACHE_GB=20", "API_KEY=[masked")
	agent.Call("monitor_read_settings", harness.Args{"host": "../repo"}).Fails(t, "no server is named")
	_ = d.Process.Signal(syscall.SIGINT)
	d.wantCleanEnd()
}

func TestDemoCleansUpWhenSignalledDuringTheCheck(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		d := newDemo(t)
		d.start("checking a playbook")
		d.path("servers/.ansible")
		_ = d.Process.Signal(signal)
		d.wantCleanEnd()
	}
}

func TestDemoCleansUpWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	output := harness.Must(d.StdoutPipe())
	if err := d.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, harness.Must(bufio.NewReader(output).ReadString('\n')), "Starting a hub")
	_ = output.Close()
	d.wantCleanEnd()
}

func TestDemoNamesWhatItLacks(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	onlyGit := t.TempDir()
	if err := os.Symlink(testenv.Program(t, "git"), filepath.Join(onlyGit, "git")); err != nil {
		t.Fatal(err)
	}
	d.Env = append(d.Env, "PATH="+onlyGit)
	harness.Run(t, d.Cmd).Fails(t, "ansible-playbook", "install the package ansible-core")
	d.wantNothingLeft()
}
