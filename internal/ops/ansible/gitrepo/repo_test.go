package gitrepo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/ansibletest"
	"hubd/internal/ops/ansible/gitrepo"
	"hubd/internal/ops/ansible/supervisor"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	m.Run()
}

func copyOf(t *testing.T, url, ref string) *gitrepo.Repo {
	return &gitrepo.Repo{Dir: filepath.Join(t.TempDir(), "copy"), URL: url, Ref: ref, Env: supervisor.Environment()}
}

func fetch(t *testing.T, repo *gitrepo.Repo) api.Commit {
	t.Helper()
	commit, err := repo.Fetch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return commit
}

func checkout(t *testing.T, repo *gitrepo.Repo, commit, file string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "checkout")
	if err := repo.Checkout(t.Context(), commit, dir); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return string(content)
}

func TestFetchFollowsItsRef(t *testing.T) {
	t.Parallel()
	origin := ansibletest.NewRepo(t)
	first := origin.Commit("First\n\nWith a body.")
	origin.Git("tag", "--annotate", "--message=Release", "v1")
	origin.Git("branch", "stable")
	second := origin.Commit("Second")
	for ref, want := range map[string]api.Commit{
		"":       {Hash: second, Subject: "Second", Author: ansibletest.Author},
		"stable": {Hash: first, Subject: "First", Author: ansibletest.Author},
		"v1":     {Hash: first, Subject: "First", Author: ansibletest.Author},
	} {
		if got := fetch(t, copyOf(t, origin.Dir, ref)); got != want {
			t.Errorf("%q is at %v", ref, got)
		}
	}
	if _, err := copyOf(t, origin.Dir, "typo").Fetch(t.Context()); err == nil || !strings.Contains(err.Error(), "typo") {
		t.Errorf("a missing branch gives %v", err)
	}
}

func TestFetchSurvivesARewriteAndALeftLock(t *testing.T) {
	t.Parallel()
	origin := ansibletest.NewRepo(t)
	origin.Commit("First")
	repo := copyOf(t, origin.Dir, "main")
	fetch(t, repo)
	origin.Git("commit", "--amend", "--message=Rewritten")
	ansibletest.Write(t, filepath.Join(repo.Dir, "refs/hubd/tip.lock"), "")
	if got := fetch(t, repo); got.Subject != "Rewritten" {
		t.Fatal(got)
	}
}

func TestFetchFromAShallowCloneOfAnotherUser(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	origin := ansibletest.NewRepo(t)
	origin.Commit("First")
	head := origin.Commit("Second")
	clone := t.TempDir()
	origin.Git("clone", "--quiet", "--depth=1", "file://"+origin.Dir, clone)
	if err := exec.Command("chown", "-R", "65534", clone).Run(); err != nil {
		t.Fatal(err)
	}
	repo := copyOf(t, clone, "")
	if fetch(t, repo).Hash != head || checkout(t, repo, head, "hosts.ini") == "" {
		t.Fatal("the clone's commit was not checked out")
	}
}

func TestCheckoutHasOnlyWhatWasCommitted(t *testing.T) {
	t.Parallel()
	origin := ansibletest.NewRepo(t)
	origin.Write("a b/é.yml", "committed")
	origin.Write(".gitattributes", "*.yml export-ignore")
	commit := origin.Commit("First")
	origin.Write("a b/é.yml", "later")
	origin.Commit("Second")
	origin.Write("a b/é.yml", "uncommitted")
	repo := copyOf(t, origin.Dir, "")
	fetch(t, repo)
	if got := checkout(t, repo, commit, "a b/é.yml"); got != "committed" {
		t.Errorf("checked out %q", got)
	}
	if files, err := repo.Files(t.Context(), commit); !slices.Equal(files, []string{".gitattributes", "a b/é.yml", "hosts.ini"}) {
		t.Errorf("listed %q, %v", files, err)
	}
}

func TestCheckoutOverSSHWithASubmodule(t *testing.T) {
	t.Parallel()
	server := testenv.StartSSHD(t)
	role, origin := ansibletest.NewRepo(t), ansibletest.NewRepo(t)
	role.Write("main.yml", "role")
	role.Commit("Role")
	origin.Git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../"+filepath.Base(role.Dir), "roles/shared")
	origin.Commit("First")
	repo := copyOf(t, "ssh://"+server.Host+origin.Dir, "main")
	repo.Env = append(repo.Env, "GIT_SSH_COMMAND=ssh -F "+server.ConfigFile)
	if got := checkout(t, repo, fetch(t, repo).Hash, "roles/shared/main.yml"); got != "role" {
		t.Fatalf("checked out %q", got)
	}
}

func TestVersionsFindsChangedAndRemovedFiles(t *testing.T) {
	t.Parallel()
	origin := ansibletest.NewRepo(t)
	for _, name := range []string{"changed", "removed"} {
		origin.Write(name, "match in "+name)
	}
	origin.Write("other", "one")
	origin.Commit("First")
	origin.Write("changed", "match again")
	origin.Write("other", "two")
	origin.Commit("Second")
	origin.Git("rm", "removed")
	origin.Commit("Third")
	repo := copyOf(t, origin.Dir, "")
	files, err := repo.Versions(t.Context(), fetch(t, repo).Hash, "mat?ch")
	if err != nil || len(files) != 2 || files[0].Path != "removed" || string(files[1].Content) != "match in changed" {
		t.Fatalf("got %q, %v", files, err)
	}
}
