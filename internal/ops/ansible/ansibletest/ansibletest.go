// Package ansibletest sets up real git repositories of playbooks for tests.
package ansibletest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hubd/internal/testenv"
)

// Author wrote every commit.
const Author = "Test Author"

// Repo is a repository on the branch main.
type Repo struct {
	Dir string
	// Root is an empty folder for playbooks to change. The inventory names it as `root`.
	Root string

	tb testing.TB
}

// NewRepo returns a repository without commits. Its hosts.ini puts the hosts, which
// all are this machine, in the group web.
func NewRepo(tb testing.TB, hosts ...string) *Repo {
	tb.Helper()
	r := &Repo{Dir: tb.TempDir(), Root: tb.TempDir(), tb: tb}
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Write("hosts.ini", r.Inventory("ansible_connection=local", hosts...))
	return r
}

// Inventory returns an inventory of the hosts, with these lines of variables for all.
func (r *Repo) Inventory(variables string, hosts ...string) string {
	return fmt.Sprintf("[web]\n%s\n[all:vars]\nroot=%s\nansible_remote_tmp=%s\nansible_python_interpreter=%s\n%s\n",
		strings.Join(hosts, "\n"), r.Root, r.Root+"-remote", "/usr/bin/python3", variables)
}

// Write writes a file of the work tree.
func (r *Repo) Write(name, content string) {
	r.tb.Helper()
	Write(r.tb, filepath.Join(r.Dir, name), content)
}

// Commit commits the work tree and returns the hash.
func (r *Repo) Commit(subject string) string {
	r.tb.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git("rev-parse", "HEAD")
}

// Git runs git in the repository.
func (r *Repo) Git(args ...string) string {
	r.tb.Helper()
	cmd := exec.Command(testenv.Program(r.tb, "git"), append([]string{"-c", "user.name=" + Author, "-c", "user.email=test@localhost"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.tb.Fatalf("git %s: %v: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output))
}

// Put writes a file below Root, as a person on the host would.
func (r *Repo) Put(name, content string) {
	r.tb.Helper()
	Write(r.tb, filepath.Join(r.Root, name), content)
}

// Absent is what Read returns for a file that does not exist.
const Absent = "(absent)"

// Read returns a file below Root.
func (r *Repo) Read(name string) string {
	data, err := os.ReadFile(filepath.Join(r.Root, name))
	if err != nil {
		return Absent
	}
	return string(data)
}

// Write writes a file and the folders above it.
func Write(tb testing.TB, path, content string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		tb.Fatal(err)
	}
}

// Processes returns the command lines of the running processes that mention text there or in their environment.
func Processes(text string) []string {
	var found []string
	folders, _ := filepath.Glob("/proc/[0-9]*") // The pattern is valid.
	for _, folder := range folders {
		// A process that has ended meanwhile, or is another user's, has nothing to read.
		commandLine, _ := os.ReadFile(folder + "/cmdline")
		environment, _ := os.ReadFile(folder + "/environ")
		if strings.Contains(string(commandLine)+string(environment), text) {
			found = append(found, strings.ReplaceAll(string(commandLine), "\x00", " "))
		}
	}
	return found
}

// System returns the folder of the system's Ansible, 2.14 on Debian 12.
func System(tb testing.TB) string {
	tb.Helper()
	return filepath.Dir(testenv.Program(tb, "ansible-playbook"))
}

// Newest returns the folder of conda-forge's Ansible, 2.20.
func Newest(tb testing.TB) string {
	tb.Helper()
	return filepath.Dir(testenv.Tool(tb, "conda/bin/ansible-playbook"))
}

// EachVersion runs a test, in parallel, with the folder of each Ansible.
func EachVersion(t *testing.T, test func(t *testing.T, binDir string)) {
	t.Helper()
	for name, find := range map[string]func(testing.TB) string{"system": System, "newest": Newest} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, find(t))
		})
	}
}
