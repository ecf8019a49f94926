// Package setup_test follows a newcomer: installing, a first config, importing, and finding what is wrong.
package setup_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

// checkout is the root of this repository.
const checkout = "../.."

// emptyHub is a hub whose folder has no config yet.
func emptyHub(t *testing.T) *harness.Hub {
	t.Helper()
	h := harness.New(t, "")
	if err := os.Remove(h.ConfigPath()); err != nil {
		t.Fatal(err)
	}
	return h
}

// hubd runs a command in the hub's folder, with no --config.
func hubd(t *testing.T, h *harness.Hub, args ...string) harness.Output {
	t.Helper()
	cmd := exec.Command(harness.Program(t, "hubd"), args...)
	cmd.Dir = h.Dir
	return harness.Run(t, cmd)
}

// shell runs a line as the user would paste it, with both programs on the PATH.
func shell(t *testing.T, dir, line string) harness.Output {
	t.Helper()
	cmd := exec.Command("sh", "-ec", line)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(harness.Program(t, "hubd"))+":"+os.Getenv("PATH"))
	return harness.Run(t, cmd)
}

// commit makes a repository of the files under name in the hub's folder.
func commit(t *testing.T, h *harness.Hub, name string, files map[string]string) {
	t.Helper()
	testenv.Program(t, "git")
	for path, content := range files {
		h.WriteFile(filepath.Join(name, path), content)
	}
	shell(t, filepath.Join(h.Dir, name), "git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm Start").OK(t)
}

// find returns the first group of the first match.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing matches %s in:\n%s", pattern, text)
	}
	return match[1]
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// hasTools checks an agent's tools, the hub's own aside.
func hasTools(t *testing.T, agent *harness.Agent, want string) {
	t.Helper()
	names := slices.DeleteFunc(agent.ToolNames(), func(name string) bool { return strings.HasPrefix(name, "hub_") })
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got the tools %s\nwant %s", got, want)
	}
}
