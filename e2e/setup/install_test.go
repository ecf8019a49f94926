package setup_test

import (
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

const (
	release = "1.2.3"
	// demoRan is what the demo prints once its story is over.
	demoRan = "The demo has ended"
)

// useInstalled runs the programs under a prefix, with nothing of a checkout in reach.
func useInstalled(t *testing.T, prefix string) {
	t.Helper()
	ansible := filepath.Dir(testenv.Program(t, "ansible-playbook"))
	cmd := exec.Command("sh", "-ec", "hubd --version; hubtui --version; hubd demo")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + prefix + "/bin:" + ansible + ":/usr/bin:/bin"}
	harness.Contains(t, harness.Run(t, cmd).OK(t), "hubd version "+release, "hubtui version "+release, demoRan)
	harness.Contains(t, readFile(t, prefix+"/share/man/man1/hubd-import.1"), "agentgateway")
	harness.Contains(t, readFile(t, prefix+"/share/bash-completion/completions/hubtui"), "complete ")

	program := harness.Must(elf.Open(prefix + "/bin/hubd"))
	defer program.Close()
	if libraries := harness.Must(program.ImportedLibraries()); len(libraries) > 0 {
		t.Errorf("hubd needs %v", libraries)
	}
}

// TestInstalling builds the last commit, not the work tree.
func TestInstalling(t *testing.T) {
	testenv.Program(t, "git")
	testenv.Program(t, "make")
	testenv.Program(t, "dpkg-deb")
	root := harness.Must(filepath.Abs(checkout))
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		testenv.Missing(t, "a git checkout")
	}
	dir := t.TempDir()
	// The outer make's flags and variables are not this one's.
	t.Setenv("MAKEFLAGS", "")
	t.Setenv("SOURCE", "file://"+root)
	shell(t, dir, `git clone -q --no-tags "$SOURCE" clone; cd clone; git tag v`+release+`
		make install PREFIX="$PWD/../prefix"
		make install PREFIX="$PWD/../removed"; make uninstall PREFIX="$PWD/../removed"
		make dist DIST="$PWD/../dist" PLATFORMS=linux/`+runtime.GOARCH+`
		test -z "$(git status --porcelain)"
		cd ..; rm -rf clone`).OK(t)

	t.Run("from a clone", func(t *testing.T) {
		useInstalled(t, dir+"/prefix")
		_ = filepath.WalkDir(dir+"/removed", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				t.Errorf("make uninstall left %s (%v)", path, err)
			}
			return nil
		})
	})
	t.Run("from the archive", func(t *testing.T) {
		shell(t, dir+"/dist", "sha256sum --check SHA256SUMS; mkdir ../unpacked; tar -xzf *.tar.gz --strip-components=1 -C ../unpacked").OK(t)
		useInstalled(t, dir+"/unpacked")
	})
	t.Run("from the .deb", func(t *testing.T) {
		testenv.Root(t)
		for _, program := range []string{"ansible-playbook", "ip", "setpriv", "systemd-analyze"} {
			testenv.Program(t, program)
		}
		isolated := func(args ...string) harness.Output {
			return harness.Run(t, exec.Command(testenv.Program(t, "unshare"),
				append([]string{"--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"}, args...)...))
		}
		if trial := isolated("true"); trial.Code != 0 {
			testenv.Missing(t, "the right to make namespaces ("+strings.TrimSpace(trial.Stderr)+")")
		}
		deb := dir + "/dist/hubd_" + release + "_" + runtime.GOARCH + ".deb"
		harness.Contains(t, isolated("sh", root+"/e2e/setup/testdata/deb.sh", deb, t.TempDir()).OK(t),
			"version: hubd version "+release, "Wrote /etc/hubd/hubd.yaml", `journal: "operator":"member"`, "a stranger is refused",
			"an operator reads neither state nor secrets", demoRan, "a purge keeps the journal")
	})
}
