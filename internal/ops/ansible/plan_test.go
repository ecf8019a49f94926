package ansible_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
)

// shown returns each task's diffs as one text.
func shown(p *api.Plan, root string) map[string]string {
	texts := map[string]string{}
	for _, change := range p.Body.Changes {
		var lines []string
		for _, diff := range change.Diffs {
			lines = append(append(lines, diff.Path+"|"+diff.Note), diff.Lines...)
		}
		texts[change.Task] = strings.ReplaceAll(strings.Join(lines, "\n"), root+"/", "")
	}
	return texts
}

// spots returns each task's blind spots as "kind" or "kind: command".
func spots(p *api.Plan, root string) map[string]string {
	texts := map[string]string{}
	for _, spot := range p.Body.BlindSpots {
		texts[spot.Task] += strings.TrimSuffix(string(spot.Kind)+": "+strings.ReplaceAll(spot.Command, root+"/", ""), ": ")
	}
	return texts
}

func actual(p *api.Plan) map[string]string {
	texts := map[string]string{}
	for _, task := range p.Body.Actual.Tasks {
		texts[task.Task] += task.Planned + " → " + task.Result
	}
	return texts
}

func equal(t *testing.T, got, want map[string]string) {
	t.Helper()
	for task, text := range want {
		if found, ok := got[task]; !ok || found != text {
			t.Errorf("%s: got\n%s\nwant\n%s", task, found, text)
		}
	}
	for task, text := range got {
		if _, ok := want[task]; !ok {
			t.Errorf("%s: want nothing, got\n%s", task, text)
		}
	}
}

func TestEveryShapeOfDiff(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, h := sample(t, binDir)
		commit := repo.Commit("Cover every shape")
		for name, content := range map[string]string{
			"changed.txt": "a\nb\nc\n", "replace.txt": "old\n", "line.txt": "first\n", "mode.txt": "", "doomed/x": "",
			"binary.bin": "\x00\x01", "large.txt": strings.Repeat("filler\n", 20_000), "latin1.txt": "caf\xe9\n",
		} {
			repo.Put(name, content)
		}
		must(t, os.Chmod(repo.Root+"/mode.txt", 0o644))
		p, text := h.checking("playbooks/shapes.yml").plan()
		equal(t, shown(p, repo.Root), map[string]string{
			"Changed content": "changed.txt|with mode 0600\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c",
			"New file":        "new.txt|new file\n@@ -0,0 +1,1 @@\n+no newline\n\\ No newline at end of file",
			"Replace":         "replace.txt|\n@@ -1,1 +1,1 @@\n-old\n+new",
			"Line":            "line.txt|\n@@ -1,1 +1,2 @@\n first\n+added",
			"Mode only":       "mode.txt|\n@@ -1,2 +1,2 @@\n-mode: 0644\n+mode: 0600\n path: mode.txt",
			"New folder":      "folder|with mode 0750\n@@ -1,2 +1,2 @@\n path: folder\n-state: absent\n+state: directory",
			"Remove folder": "doomed|\n@@ -1,6 +1,2 @@\n path: doomed\n-path_content:\n-  directories: []\n-  files:\n-    - doomed/x\n" +
				"-state: directory\n+state: absent",
			"Prepared":                     "|\n+ installed tool\n plain remark",
			"Binary":                       "binary.bin|binary",
			"Too large":                    "large.txt|too large to compare",
			"Longer than a scanner's line": "large.txt|\n@@ -19998,3 +19998,4 @@\n filler\n filler\n filler\n+last",
			"Not UTF-8":                    "latin1.txt|\n@@ -1,1 +1,1 @@\n-caf\\xe9\n+café",
			"Diff off":                     "quiet.txt|no diff",
			"Folder copy":                  "tree/|no diff",
			"Remote copy":                  "remote.txt|no diff",
			"Loop":                         "object.txt|new file\n@@ -0,0 +1,1 @@\n+item\n7.txt|new file\n@@ -0,0 +1,1 @@\n+item",
			"Hidden":                       "",
		})
		equal(t, spots(p, repo.Root), map[string]string{
			"Binary": "no_diff", "Too large": "no_diff", "Diff off": "no_diff", "Folder copy": "no_diff", "Remote copy": "no_diff", "Hidden": "hidden",
		})
		if want := (api.Commit{Hash: commit, Subject: "Cover every shape", Author: ansibletest.Author}); p.Commit != want || p.Changes != 17 || p.Body.Recap[0].Changed != 17 {
			t.Errorf("got %+v and %+v", p, p.Body.Recap)
		}
		if first, diff := strings.LastIndex(text, "\n! "), strings.Index(text, "\n@@"); first < 0 || diff < first {
			t.Errorf("the blind spots are not first:\n%s", text)
		}
		if repo.Read("changed.txt") != "a\nb\nc\n" || repo.Read("new.txt") != ansibletest.Absent {
			t.Error("the check changed a file")
		}
	})
}

func TestBlindSpotsAndWhatThenHappens(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, h := sample(t, binDir)
		service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer service.Close()
		repo.Write("group_vars/all/service.yml", "service: "+service.URL)
		repo.Commit("First")
		p, text := h.checking("playbooks/blind.yml").plan()
		equal(t, spots(p, repo.Root), map[string]string{
			"Shell": "not_simulated: echo ran >> shell.log; echo go", "Command loop": `not_simulated: touch "a b"`,
			"Raw": "not_simulated: true", "Script": "not_simulated: script.sh one", "Request": "not_simulated: GET " + service.URL,
			"Creates": "no_diff: touch created", "Fails only in a check": "not_simulated",
			"Only for real": "may_run", "Flips": "may_run", "Writes the answer": "may_run", "Skipped include": "may_run", "Stop early": "may_run",
			"Hidden skip": "hidden", "Looks harmless": "really_ran: echo ran >> really.log", "Hidden and real": "really_ran", "Lookup": "really_ran",
			"Password":  "really_ran",
			"Elsewhere": "delegated",
		})
		contains(t, text, "(it notifies Unseen handler)", `its condition depends on the result of "Shell"`, "Seen handler (handler) on one",
			"acts on two, outside the plan's hosts", "the apply only simulates it too", "real.txt does not exist")
		if repo.Read("really.log") != "ran\n" || repo.Read("piped") != "" || repo.Read("shell.log") != ansibletest.Absent {
			t.Error("what really ran is not what the plan says")
		}

		apply := h.applying(p)
		contains(t, apply.succeed(), "Applied plan "+p.ID, "one: ok=", "Flips on one: changed (planned: unknown)")
		if len(apply.Target.Preview.Warnings) != len(p.Body.BlindSpots) || apply.Target.Preview.Scope != "1 host  5 changes  18 blind spots" {
			t.Errorf("the preview is %+v", apply.Target.Preview)
		}
		const ran, planned, surprise = "unknown → changed", "change → changed", "no change → changed"
		equal(t, actual(h.stored(p.ID)), map[string]string{
			"Shell": ran, "Command loop": ran, "Raw": ran, "Script": ran, "Only for real": ran, "Flips": ran, "Hidden skip": ran,
			"Fails only in a check": ran, "Hidden and real": ran, "Request": "unknown → ok",
			"Skipped include": "unknown → ok", "Looks harmless": "unknown → ok", "Lookup": "unknown → ok", "Password": "unknown → ok",
			"Creates": planned, "Writes the answer": planned, "Elsewhere": planned, "Seen handler": planned, "Never real": "no change → ok",
			"Included": surprise, "Unseen handler": surprise, "After the end": surprise,
		})
		if repo.Read("shell.log") != "ran\n" || repo.Read("never.txt") != ansibletest.Absent {
			t.Error("what was applied is not what the record says")
		}
	})
}

func TestBatchesAndFreeHostsAreGrouped(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one", "two")
		const same = `copy: {dest: "{{ root }}/same", content: "new\n"}`
		batches := playbook("name: In batches, "+same, "name: Stop, meta: end_host, when: ansible_check_mode")
		free := playbook("name: Freely, "+same, "name: Freely, "+same)
		repo.Write("site.yml", strings.Replace(batches, "\n", "\n  serial: 1\n", 1)+strings.Replace(free, "\n", "\n  strategy: free\n", 1))
		repo.Commit("First")
		p, _ := newHub(t, settings(repo, binDir)).checking("site.yml").plan()
		var got []string
		for _, change := range p.Body.Changes {
			got = append(got, fmt.Sprint(change.Task, change.Hosts))
		}
		for _, spot := range p.Body.BlindSpots {
			got = append(got, fmt.Sprint(spot.Task, spot.Hosts))
		}
		if want := []string{"In batches[one two]", "Freely[one two]", "Freely[one two]", "Stop[one two]"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestSecretsNeverLeave(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo, h := sample(t, binDir)
		earlier, err := os.ReadFile("testdata/earlier-vault.yml")
		must(t, err)
		repo.Write("group_vars/all/retired.yml", string(earlier))
		repo.Commit("First")
		repo.Git("rm", "group_vars/all/retired.yml")
		repo.Commit("Retire a value")
		repo.Put("app.conf", "leftover cobalt-ferret\ngreeting = rotated-badger\nAPI_KEY=old-77b1e09c3d2a4f58\n")
		repo.Put("license.txt", "LICENSE expired-tapir\n")

		check := h.checking("playbooks/secrets.yml")
		p, planText := check.plan()
		contains(t, planText, "-leftover [masked:vault_retired]", "-greeting = [masked]\n", "+greeting = [masked:vault_greeting]\n",
			"+word = [masked:inline_word]", "+dsn = [masked:vault_dsn]one", "+enabled = True", "-API_KEY=[masked]\n", "+API_KEY=[masked]\n",
			"+[masked:license.txt]", "Greet [masked:inline_word]", "echo '[masked:vault_greeting]'", "/[masked:vault_db.users.login]")
		apply := h.applying(p)
		applyText := apply.succeed()
		contains(t, applyText, "ignored: no luck with [masked:inline_word]")
		contains(t, repo.Read("app.conf"), "greeting = quartz 'heron' $42\n")

		public, private, err := h.plans.Get(t.Context(), p.ID)
		must(t, err)
		stored, err := json.Marshal(public)
		must(t, err)
		lacks(t, fmt.Sprint(planText, applyText, string(stored), string(private), apply.Target.Preview, check.job.lines, apply.job.lines, apply.job.tasks),
			"heron", "cXVhcnR6", "marble-otter", "of-the-banner", "velvet-gecko", "saffron-ibis", "amber-walrus", "copper-lynx", "test-vault-password",
			"cobalt-ferret", "rotated-badger", "expired-tapir", "77b1e09c3d2a4f58", "4f9a1c77e2b05d36")
		if entries, _ := os.ReadDir(h.opts.Dir); slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "workspace" }) {
			t.Error("the checkout and its rendered templates are still there")
		}

		// The repository's own password would decrypt values that the hub does not know.
		repo.Write("ansible.cfg", "[defaults]\nvault_password_file = password\nvault_identity_list = password\n")
		repo.Write("password", "test-vault-password")
		repo.Commit("Bring a password")
		got := h.reloaded(func(h *hub) { h.cfg.VaultPasswordFile = "" }).checking("playbooks/secrets.yml").run()
		contains(t, got.text(), "gives no plan", "ops.ansible.vault_password_file")
	})
}

// ownPlugin starts a callback plugin that a repository brings along.
const ownPlugin = "import os\nfrom ansible.playbook.play import Play\nfrom ansible.plugins.callback import CallbackBase\n" +
	"class CallbackModule(CallbackBase):\n    CALLBACK_VERSION = 2.0\n    CALLBACK_TYPE = 'aggregate'\n    CALLBACK_NAME = 'own'\n"

func TestChecksThatGiveNoPlan(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one")
		cases := []struct{ name, content, want string }{
			{"malformed.yml", "- hosts: all\n  tasks: [\n", "malformed.yml"},
			{"nobody.yml", strings.Replace(playbook(writeFile), "all", "typo", 1), "no task ran on any host"},
			{"fails.yml", playbook(writeFile, `name: Append, lineinfile: {path: "{{ root }}/one", line: x}`), "Append: failed: [one] Destination"},
			{"hook/site.yml", playbook(writeFile), "the callback plugin failed in v2_playbook_on_play_start"},
			{"quits/site.yml", playbook(writeFile), "it ended before its recap"},
		}
		for _, c := range cases {
			repo.Write(c.name, c.content)
		}
		repo.Write("hook/callback_plugins/own.py", ownPlugin+"    Play.get_variable_manager = None\n")
		repo.Write("quits/callback_plugins/own.py", ownPlugin+"    def v2_runner_on_ok(self, result): os._exit(0)\n")
		repo.Commit("First")
		cfg := settings(repo, binDir)
		cfg.Playbooks = append(cfg.Playbooks, "*/site.yml")
		h := newHub(t, cfg)
		noPlan := func(h *hub, name, want string) {
			t.Helper()
			if got := h.checking(name).run(); !got.IsError || !strings.Contains(got.text(), want) {
				t.Errorf("%s: want an error with %q, got %+v", name, want, got)
			}
		}
		for _, c := range cases {
			noPlan(h, c.name, c.want)
		}
		noPlan(h, "missing.yml", "no such playbook")
		noPlan(h.reloaded(func(h *hub) { h.cfg.Inventory = "missing.ini" }), "fails.yml", "No inventory was parsed")
		if ready, err := h.plans.Ready(t.Context()); len(ready) > 0 || err != nil {
			t.Errorf("stored %v, %v", ready, err)
		}
	})
}

func TestNoChangesIsSaidOnlyWhenAllWasSimulated(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one")
		repo.Write("site.yml", playbook(writeFile))
		repo.Write("command.yml", playbook(writeFile, "command: /bin/true"))
		repo.Write("async.yml", playbook("command: /bin/true, async: 30, poll: 1, vars: {ansible_async_dir: '{{ root }}/async'}"))
		repo.Commit("First")
		repo.Put("one", "new\n")
		h := newHub(t, settings(repo, binDir))
		_, text := h.checking("site.yml").plan()
		contains(t, text, "No changes")
		p, text := h.checking("command.yml").plan()
		apply := h.applying(p)
		must(t, apply.resolve())
		lacks(t, text+apply.Target.Preview.Scope, "No changes", "0 changes")
		// 2.14 fails an async task in a check, and 2.20 skips it.
		if got := h.checking("async.yml").run(); !got.IsError && !strings.Contains(got.text(), "could not be simulated") {
			t.Error(got.text())
		}
	})
}
