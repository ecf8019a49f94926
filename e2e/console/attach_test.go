package console_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"hubd/e2e/harness"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
	"hubd/internal/testenv/terminal"
)

// remote returns a hubtui command that attaches over TCP with an operator's key.
func (s *scene) remote(operator string, args ...string) *exec.Cmd {
	cmd := s.Hubtui(args...)
	cmd.Env = append(cmd.Env, "HUB_URL=http://"+s.Address("admin"), "HUB_KEY="+harness.Key(operator))
	return cmd
}

// approveAt approves the oldest request at a console, and returns who the hub says did.
func (s *scene) approveAt(screen *terminal.Terminal, request *api.Job) string {
	s.t.Helper()
	screen.Wait("a approve", request.ID)
	screen.Confirm("a")
	return s.Await(request.ID, api.Succeeded).Operator
}

func TestAttachOverTCP(t *testing.T) {
	s := start(t)
	keyFile := s.WriteFile("key", "\ufeff"+harness.Key("oncall")+"\r\n")
	if operator := s.approveAt(s.openWith(s.remote("nobody", "--key-file", keyFile)), s.write("first")); operator != "oncall" {
		t.Errorf("the operator is %q", operator)
	}
	harness.Run(t, s.remote("agents", "status")).Fails(t, "operator's key")
	harness.Run(t, s.remote("agents", "tail")).Fails(t, "operator's key")
	harness.Run(t, s.remote("oncall", "status", "--hub", "https://"+s.Address("admin"))).Fails(t, "use http://")
	harness.Run(t, s.remote("oncall", "status", "--hub", "http://"+harness.FreeAddress())).Fails(t, "connection refused", "admin.listen")
	harness.Run(t, s.remote("oncall", "status", "--key-file", s.WriteFile("two", "one\ntwo\n"))).Fails(t, "give the key alone")
}

func TestAttachOverTLS(t *testing.T) {
	s := prepare(t, "listen: $listen(admin)", "listen: $listen(admin)\n  tls: {cert_file: cert.pem, key_file: key.pem}")
	host, _, _ := strings.Cut(s.Address("admin"), ":")
	certificate := filepath.Join(s.Dir, "cert.pem")
	harness.Run(t, exec.Command(testenv.Program(t, "openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=hub", "-addext", "subjectAltName=IP:"+host, "-out", certificate, "-keyout", filepath.Join(s.Dir, "key.pem"))).OK(t)
	s.begin()
	address := "https://" + s.Address("admin")
	harness.Run(t, s.remote("oncall", "status", "--hub", address)).Fails(t, "--ca-file")
	harness.Run(t, s.remote("oncall", "status", "--hub", address, "--ca-file", s.ConfigPath())).Fails(t, "holds no certificate")
	s.approveAt(s.openWith(s.remote("oncall", "--hub", address, "--ca-file", certificate)), s.write("first"))
}

func TestAttachThroughAReverseProxy(t *testing.T) {
	s := start(t)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address("admin")})
	forward.ErrorLog = log.New(io.Discard, "", 0) // it reports each request that the console cancels
	proxy := httptest.NewUnstartedServer(forward)
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	authority := s.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	screen := s.openWith(s.remote("oncall", "--hub", proxy.URL, "--ca-file", authority))
	s.approveAt(screen, s.write("first"))
}

// overSSH returns hubtui commands whose ssh reads config, and a function that lists the ids of the ssh processes started.
func (s *scene) overSSH(config string) (command func(args ...string) *exec.Cmd, started func() []string) {
	s.t.Helper()
	// ssh finds its config through the password file, so a wrapper has to name another.
	pids := s.WriteFile("ssh.log", "")
	wrapper := s.WriteFile("bin/ssh", fmt.Sprintf("#!/bin/sh\necho $$ >> %s\nexec %s -F %s \"$@\"\n", pids, testenv.Program(s.t, "ssh"), config))
	if err := os.Chmod(wrapper, 0o700); err != nil {
		s.t.Fatal(err)
	}
	return func(args ...string) *exec.Cmd {
			cmd := s.Hubtui(args...)
			cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(wrapper)+":"+os.Getenv("PATH"), "HUB_URL=ssh://home"+s.Socket, "TMPDIR="+s.Dir, "DISPLAY=", "SSH_AUTH_SOCK=")
			return cmd
		}, func() []string {
			return strings.Fields(string(harness.Must(os.ReadFile(pids))))
		}
}

func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestAttachOverSSH(t *testing.T) {
	s := start(t)
	server := testenv.StartSSHD(t, "MaxSessions 0") // nothing can be run there
	hubtui, started := s.overSSH(server.ConfigFile)
	screen := s.openWith(hubtui())
	if operator := s.approveAt(screen, s.write("first")); operator != server.User || len(started()) != 1 {
		t.Errorf("the operator is %q, after %d logins", operator, len(started()))
	}

	screen.Press("2")
	screen.Wait("lab_write")
	if err := syscall.Kill(harness.Must(strconv.Atoi(started()[0])), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.echo("meanwhile")
	screen.Wait("● live", "meanwhile")

	screen.Signal(syscall.SIGKILL)
	testenv.Eventually(t, "ssh to end with hubtui", func() bool { return !running(started()[1]) })

	whole := fmt.Sprintf("ssh://%s@%s:%d%s", server.User, server.Host, server.Port, s.Socket)
	harness.Contains(t, harness.Run(t, hubtui("log", "--hub", whole)).OK(t), "meanwhile")
	if last := started()[2]; running(last) {
		t.Error("ssh outlives a subcommand")
	}
	harness.Run(t, hubtui("status", "--hub", "ssh://home"+s.Dir+"/none.sock")).Fails(t, "ssh logged in", "none.sock")
	harness.Run(t, hubtui("status", "--hub", "ssh://nobody@home"+s.Socket)).Fails(t, "Permission denied", "`ssh nobody@home`")
}

func TestSSHPromptsOnceAndNeverOverTheConsole(t *testing.T) {
	s := start(t)
	server := testenv.StartSSHD(t, "Banner "+s.WriteFile("banner", "Words before the login\n"))
	harness.Run(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-p", "-a", "1", "-P", "", "-N", "open sesame", "-f", server.KeyFile)).OK(t)
	hubtui, started := s.overSSH(s.WriteFile("ssh_config", "BatchMode no\nInclude "+server.ConfigFile+"\n"))
	screen := terminal.Start(t, hubtui(), 240, 24)
	screen.Wait("Words before the login", "Enter passphrase")
	screen.Press("open sesame\r")
	s.approveAt(screen, s.write("first"))

	if err := syscall.Kill(harness.Must(strconv.Atoi(started()[0])), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	screen.Wait("offline", "Permission denied", "start hubtui again")
	if prompts := strings.Count(screen.Raw(), "Enter passphrase"); prompts != 1 || len(started()) != 2 {
		t.Errorf("%d prompts in %d logins", prompts, len(started()))
	}
}

func TestTheConsoleAndTailReconnectAndMissNothing(t *testing.T) {
	s := start(t)
	request := s.write("first")
	var followed harness.Buffer
	tail := s.Hubtui("tail", "--after", "0", "--json")
	tail.Stdout = &followed
	if err := tail.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tail.Process.Kill(); _ = tail.Wait() })
	testenv.Eventually(t, "tail to attach", func() bool { return followed.Len() > 0 })
	screen := s.open()
	screen.Press("2")
	screen.Wait("lab_write")
	screen.Press("1")
	screen.Wait("a approve")
	screen.Press("a")
	screen.Wait("Press y to")

	s.Kill()
	screen.Wait("offline, data", "s old", "never queued")
	screen.Signal(syscall.SIGSTOP)
	s.begin()
	s.echo("unseen")
	s.Event("unseen")
	screen.Signal(syscall.SIGCONT)
	screen.Wait("● live")
	screen.Press("y")
	screen.Wait("Nothing was sent")
	screen.Press("2")
	screen.Wait("lab_write", "unseen")
	s.stillPending(screen, request)

	testenv.Eventually(t, "tail to catch up", func() bool { return strings.Contains(followed.From(0), "unseen") })
	for i, line := range strings.Split(strings.TrimSpace(followed.From(0)), "\n") {
		var event api.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Seq != int64(i+1) {
			t.Fatalf("line %d is %s: %v", i+1, line, err)
		}
	}
}

func TestTheConsoleSurvivesAReplacedJournal(t *testing.T) {
	s := start(t)
	for range 20 {
		s.echo("from-before")
	}
	screen := s.open()
	screen.Press("2")
	screen.Wait("from-before")
	s.Stop()
	if err := os.RemoveAll(filepath.Join(s.Dir, "state")); err != nil {
		t.Fatal(err)
	}
	s.begin()
	s.echo("from-after")
	lacks(t, screen.Wait("restored or replaced", "from-after"), "from-before")
}

func TestNoHubIsAQuickAndClearError(t *testing.T) {
	s := prepare(t)
	s.Socket = filepath.Join(s.Dir, "none.sock")
	for _, args := range [][]string{{"pending"}, {"tail"}} {
		s.Run(args...).Fails(t, "no hub answers at unix://"+s.Socket, "start hubd")
	}
	s.Run().Fails(t, "needs a terminal")
	screen := terminal.Start(t, s.Hubtui(), 200, 24)
	if screen.Exit() == 0 {
		t.Error("the console succeeded")
	}
	harness.Contains(t, screen.Screen(), "no hub answers")
}
