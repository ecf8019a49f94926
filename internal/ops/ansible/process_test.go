package ansible_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/testenv"
)

// waits begins, and then runs until the test makes the file "go".
const waits = `name: Wait, shell: "touch {{ root }}/begun; until test -e {{ root }}/go || ! test -d {{ root }}; do sleep 0.1; done"`

// midApply returns once the apply of site.yml is in its waiting task.
func midApply(ctx context.Context, t *testing.T, repo *ansibletest.Repo, h *hub) (*api.Plan, <-chan error) {
	t.Helper()
	p, _ := h.checking("site.yml").plan()
	done := make(chan error, 1)
	go func() {
		got, err := h.applying(p).call(ctx)
		if got.IsError {
			err = errors.New(got.text())
		}
		done <- err
	}()
	testenv.Eventually(t, "the task to begin", func() bool { return repo.Read("begun") == "" })
	return p, done
}

func leavesNothing(t *testing.T, h *hub) {
	t.Helper()
	if left := ansibletest.Processes(h.opts.Dir); left != nil {
		t.Errorf("left running: %q", left)
	}
	if _, err := os.Stat(filepath.Join(h.opts.Dir, "workspace")); err == nil {
		t.Error("the workspace is still there")
	}
}

func TestCancelInterruptsAnApply(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one")
		repo.Write("site.yml", playbook(`name: Background, command: sleep 1000, async: 1000, poll: 0, when: not ansible_check_mode, `+
			`vars: {ansible_async_dir: "{{ root }}/async"}`, waits, writeFile))
		repo.Commit("First")
		h := newHub(t, settings(repo, binDir))
		ctx, cancel := context.WithCancelCause(t.Context())
		p, done := midApply(ctx, t, repo, h)
		contains(t, strings.Join(ansibletest.Processes(h.opts.Dir), "\n"), "sleep 1000", "ansible-playbook")
		cancel(errors.New("the operator cancelled it"))
		err := <-done
		if _, isRefusal := errors.AsType[*source.Refusal](err); err == nil || isRefusal || errors.Is(err, source.ErrUnavailable) {
			t.Fatalf("got %#v", err)
		}
		contains(t, err.Error(), "the operator cancelled it", "host state is unknown")
		leavesNothing(t, h)
		p = h.stored(p.ID)
		equal(t, actual(p), map[string]string{"Background": "unknown → changed", "Wait": "unknown → interrupted", "Write": "change → not reached"})
		if p.State != api.PlanUsed || p.Body.Actual.Outcome != api.Interrupted || p.Body.Actual.Recap[0].Changed != 1 {
			t.Errorf("got %+v", p.Body.Actual)
		}
	})
}

func TestAnsibleThatDiesLeavesNoWorker(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one", "two")
		// One host answers once the other's worker is busy, and then Ansible dies.
		repo.Write("site.yml", playbook(`check_mode: false, shell: "{{ 'touch begun; sleep 1000' if inventory_hostname == 'one' `+
			`else 'until test -e begun; do sleep 0.1; done' }}"`))
		h := newHub(t, settings(repo, binDir))
		// 99 is Ansible's code after SIGINT. The signal itself starts a cleanup that may never end.
		for _, death := range []string{"os.kill(os.getpid(), 9)", "os._exit(99)"} {
			repo.Write("callback_plugins/own.py", ownPlugin+"    def v2_runner_on_ok(self, result): "+death+"\n")
			repo.Commit("Die")
			_, err := h.checking("site.yml").call(t.Context())
			contains(t, fmt.Sprint(err), "killed or crashed", "host state is unknown")
			leavesNothing(t, h)
		}
	})
}

func TestAReloadSparesARunAndClearsWhatACrashLeft(t *testing.T) {
	t.Parallel()
	repo, h := simple(t, "one")
	repo.Write("site.yml", playbook(waits, `copy: {src: hosts.ini, dest: "{{ root }}/copied"}`))
	repo.Commit("Wait")
	_, done := midApply(t.Context(), t, repo, h)
	contains(t, h.reloaded(func(*hub) {}).request("playbooks_list", nil).succeed(), "site.yml")
	repo.Put("go", "")
	must(t, <-done)
	contains(t, repo.Read("copied"), "[web]")

	ansibletest.Write(t, filepath.Join(h.opts.Dir, "workspace", "tmp", "rendered"), "secret")
	leavesNothing(t, h.reloaded(func(*hub) {}))
}

// overSSH returns a repository that is fetched over SSH, and whose hosts are that same server.
func overSSH(t *testing.T, binDir string) (*ansibletest.Repo, *testenv.SSHD, config.Ansible) {
	server := testenv.StartSSHD(t)
	repo := ansibletest.NewRepo(t)
	repo.Write("hosts.ini", repo.Inventory(fmt.Sprintf("ansible_host=%s\nansible_port=%d\nansible_user=%s\n"+
		"ansible_ssh_common_args='-o StrictHostKeyChecking=no'", server.Host, server.Port, server.User), "one"))
	cfg := settings(repo, binDir)
	cfg.Repo = fmt.Sprintf("ssh://%s@%s:%d%s", server.User, server.Host, server.Port, repo.Dir)
	cfg.SSHKeyFile, cfg.KnownHostsFile = server.KeyFile, filepath.Join(t.TempDir(), "100% o'known hosts")
	must(t, os.Link(server.KnownHostsFile, cfg.KnownHostsFile))
	return repo, server, cfg
}

func TestOverSSHWithAVaultAndRequirements(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, server, cfg := overSSH(t, binDir)
		must(t, os.CopyFS(filepath.Join(repo.Dir, "group_vars"), os.DirFS("testdata/repo/group_vars")))
		role := func(name string) string {
			return `- {name: ` + name + `, copy: {dest: "{{ root }}/` + name + `", content: "{{ inline_word }}\n"}}`
		}
		collection, shared := ansibletest.NewRepo(t), ansibletest.NewRepo(t)
		collection.Write("galaxy.yml", "{namespace: test, name: tools, version: 1.0.0, readme: hosts.ini, authors: [test]}")
		collection.Write("roles/packaged/tasks/main.yml", role("packaged"))
		collection.Commit("Collection")
		shared.Write("tasks/main.yml", role("shared"))
		shared.Write("meta/main.yml", "dependencies: []")
		shared.Commit("Role")
		repo.Write("requirements.yml", "collections: [{name: 'git+file://"+collection.Dir+"', type: git}]\n"+
			"roles: [{name: shared, src: 'git+file://"+shared.Dir+"'}]\n")
		repo.Write("own-roles/own/tasks/main.yml", role("own"))
		repo.Write("ansible.cfg", "[defaults]\r\nroles_path = own-roles ; ours\r\nhost_key_checking = False\r\nstdout_callback = not.installed.yaml\r\n"+
			"[ssh_connection]\r\npipelining = True\r\n")
		repo.Write("site.yml", "- {hosts: all, gather_facts: false, roles: [test.tools.packaged, shared, own]}\n")
		repo.Commit("First")
		cfg.Requirements, cfg.VaultPasswordFile = "requirements.yml", "testdata/vault-password"
		h := newHub(t, cfg)

		p, text := h.checking("site.yml").plan()
		contains(t, text, "test.tools.packaged : packaged on one", "shared : shared", "own : own", "+[masked:inline_word]")
		// From here on, the requirements can only come from the cache.
		must(t, errors.Join(os.RemoveAll(collection.Dir), os.RemoveAll(shared.Dir)))
		contains(t, h.applying(p).succeed(), "one: ok=3 changed=3")
		if repo.Read("packaged") != "saffron-ibis\n" {
			t.Errorf("the host has %q", repo.Read("packaged"))
		}
		leavesNothing(t, h)

		ansibletest.Write(t, cfg.KnownHostsFile, server.KnownHostsLine(t, testenv.NewSSHKey(t)))
		_, err := h.checking("site.yml").call(t.Context())
		if !errors.Is(err, source.ErrUnavailable) || !strings.Contains(err.Error(), "Host key verification failed") {
			t.Errorf("with another host key, git gives %v", err)
		}
		got := h.reloaded(func(h *hub) { h.cfg.Repo = repo.Dir }).checking("site.yml").run()
		contains(t, got.text(), "gives no plan", "unreachable: [one]", "Host key verification failed")

		repo.Write("requirements.yml", "collections: [{name: 'git+file://"+collection.Dir+"', type: git}]\n")
		repo.Commit("Change the requirements")
		_, err = h.reloaded(func(h *hub) { h.cfg.Repo = repo.Dir }).checking("site.yml").call(t.Context())
		if !errors.Is(err, source.ErrUnavailable) || !strings.Contains(err.Error(), "install requirements.yml") {
			t.Errorf("with a changed file and its source gone, got %v", err)
		}
	})
}

// connections counts those that are open to a port on loopback. It finds ssh's shared
// connection, whose process overwrites the command line and environment that would mark it.
func connections(t *testing.T, port int) int {
	t.Helper()
	table, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	return strings.Count(string(table), fmt.Sprintf(" 0100007F:%04X 01 ", port))
}

func TestNoSSHProcessOutlivesARun(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, server, cfg := overSSH(t, binDir)
		repo.Write("site.yml", playbook(waits))
		repo.Commit("First")
		h := newHub(t, cfg)
		ctx, cancel := context.WithCancel(t.Context())
		_, done := midApply(ctx, t, repo, h)
		if open := connections(t, server.Port); open != 1 {
			t.Errorf("in the apply, %d connections are open, so the check has left one", open)
		}
		cancel()
		contains(t, fmt.Sprint(<-done), "host state is unknown")
		leavesNothing(t, h)
		if open := connections(t, server.Port); open != 0 {
			t.Errorf("%d connections are still open", open)
		}
	})
}

func TestProbe(t *testing.T) {
	t.Parallel()
	repo, _, cfg := overSSH(t, ansibletest.System(t))
	must(t, os.CopyFS(repo.Dir, os.DirFS("testdata/repo")))
	repo.Commit("First")
	cfg.Playbooks, cfg.VaultPasswordFile = config.Globs{"playbooks/*.yml"}, "testdata/vault-password"
	probe := func(change func(*config.Ansible)) (all, failed string) {
		changed := cfg
		change(&changed)
		for _, result := range ansible.Probe(t.Context(), &changed, t.TempDir()) {
			if all += result.What + "\n"; result.Err != nil {
				failed += fmt.Sprintf("%s: %v. %s\n", result.What, result.Err, result.Fix)
			}
		}
		return all, failed
	}
	all, failed := probe(func(*config.Ansible) {})
	contains(t, all, "git\n", "ansible-playbook", "SSH key", "known hosts", "playbook repository", "playbooks\n", "vault password", "inventory hosts.ini")
	if failed != "" {
		t.Error(failed)
	}
	_, failed = probe(func(c *config.Ansible) { c.Inventory, c.Playbooks = "typo.ini", config.Globs{"typo.yml"} })
	contains(t, failed, "has no file that matches typo.yml", "inventory typo.ini: ", "Correct ops.ansible.inventory")
	_, failed = probe(func(c *config.Ansible) { c.VaultPasswordFile = cfg.KnownHostsFile })
	contains(t, failed, "vault password: group_vars/all/inline.yml cannot be decrypted")
	must(t, os.Chmod(cfg.SSHKeyFile, 0o644))
	_, failed = probe(func(c *config.Ansible) { c.BinDir, c.KnownHostsFile = t.TempDir(), "/no/known_hosts" })
	contains(t, failed, "ops.ansible.bin_dir", "chmod 600", "ssh-keyscan", "playbook repository: ")
}
