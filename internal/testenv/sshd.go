package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// SSHD is a real OpenSSH server on loopback that admits the current user by one key.
type SSHD struct {
	Host string
	Port int
	User string
	// KeyFile is the client's private key; KnownHostsFile holds the server's public one.
	KeyFile, KnownHostsFile string
	// ConfigFile is for `ssh -F`: it names the port, user and both files for any host name.
	ConfigFile string
}

// StartSSHD starts a server that ends with the test. Settings are more lines of
// sshd_config, such as "SetEnv PATH=/opt/bin", and win over the defaults.
func StartSSHD(tb testing.TB, settings ...string) *SSHD {
	tb.Helper()
	program := Program(tb, "sshd")
	account, err := user.Current()
	if err != nil {
		tb.Fatal(err)
	}
	if os.Geteuid() == 0 {
		// Run as root, sshd needs this folder, which only its system service creates.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			tb.Fatal(err)
		}
	}
	dir := tb.TempDir()
	server := &SSHD{
		Host: "127.0.0.1", Port: freePort(tb), User: account.Username, KeyFile: NewSSHKey(tb),
		KnownHostsFile: filepath.Join(dir, "known_hosts"), ConfigFile: filepath.Join(dir, "ssh_config"),
	}
	hostKey := NewSSHKey(tb)
	writeLines(tb, server.KnownHostsFile, server.KnownHostsLine(tb, hostKey))
	writeLines(tb, server.ConfigFile, "Host *", "HostName "+server.Host, "Port "+strconv.Itoa(server.Port),
		"User "+server.User, "IdentityFile "+server.KeyFile, "IdentitiesOnly yes", "BatchMode yes",
		"UserKnownHostsFile "+server.KnownHostsFile, "StrictHostKeyChecking yes")
	config := filepath.Join(dir, "sshd_config")
	writeLines(tb, config, strings.Join(settings, "\n"), fmt.Sprintf("ListenAddress %s:%d", server.Host, server.Port),
		"HostKey "+hostKey, "AuthorizedKeysFile "+server.KeyFile+".pub", "PidFile none", "StrictModes no", "UsePAM no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "MaxStartups 100", "Subsystem sftp internal-sftp")
	serve(tb, program, config, filepath.Join(dir, "log"))
	return server
}

// KnownHostsLine says that the server has the host key in keyFile, whether or not it does.
func (s *SSHD) KnownHostsLine(tb testing.TB, keyFile string) string {
	tb.Helper()
	public, err := os.ReadFile(keyFile + ".pub")
	if err != nil {
		tb.Fatal(err)
	}
	return fmt.Sprintf("[%s]:%d %s", s.Host, s.Port, strings.TrimSpace(string(public)))
}

// NewSSHKey makes a key pair and returns the private key's path; the public one adds ".pub".
func NewSSHKey(tb testing.TB) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "key")
	keygen := exec.Command(Program(tb, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path)
	if output, err := keygen.CombinedOutput(); err != nil {
		tb.Fatalf("ssh-keygen: %v: %s", err, output)
	}
	return path
}

func serve(tb testing.TB, program, config, log string) {
	tb.Helper()
	cmd := exec.Command(program, "-D", "-f", config, "-E", log)
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The log has the cause.
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended already.
		<-exited
	})
	Eventually(tb, "sshd to listen", func() bool {
		text, _ := os.ReadFile(log) // It appears once sshd has started.
		select {
		case <-exited:
			tb.Fatalf("sshd ended: %s", text)
		default:
		}
		return strings.Contains(string(text), "Server listening")
	})
}

func freePort(tb testing.TB) int {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

func writeLines(tb testing.TB, path string, lines ...string) {
	tb.Helper()
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		tb.Fatal(err)
	}
}
