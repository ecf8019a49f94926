package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

func TestSettingsValue(t *testing.T) {
	for file, want := range map[settings]string{
		"[defaults]\nroles_path = a:b\nother = c\n":  "a:b",
		"[defaults]\r\nRoles_Path: a ; why\r\n":      "a",
		"[defaults]\nroles_path = \"a b\"\n":         "a b",
		"[defaults]\nroles_path = a\n  b\n  # why\n": "a\n  b",
		"[defaults]\n  roles_path = a\n  other = c":  "a",
		"[defaults]\n# roles_path = a\n":             "fallback",
		"[defaults]\nroles_path_other = a\n":         "fallback",
	} {
		if got := file.value("NO_SUCH_VARIABLE", "roles_path", "fallback"); got != want {
			t.Errorf("%q gives %q", file, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("[defaults]\nroles_path = 'a' ; why\n  b\n")
	f.Fuzz(func(t *testing.T, file string) {
		if got := settings(file).value("NO_SUCH_VARIABLE", "roles_path", "x"); got == "" || len(got) > len(file)+1 {
			t.Fatalf("got %q", got)
		}
	})
}

func workspace(t *testing.T, cfg *config.Ansible, files map[string]string) *Workspace {
	t.Helper()
	w := &Workspace{runner: New(cfg, t.TempDir(), mask.New()), Dir: t.TempDir()}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(w.Dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func TestEnvironmentAddsToTheRepositorysSettings(t *testing.T) {
	w := workspace(t, &config.Ansible{}, map[string]string{"ansible.cfg": "[defaults]\ncallback_plugins = own\n[ssh_connection]\nssh_args = -4\n"})
	env := w.environment()
	for _, want := range []string{"ANSIBLE_CONFIG=" + w.Dir + "/ansible.cfg", "ANSIBLE_CALLBACK_PLUGINS=" + w.path("plugin") + ":own"} {
		if !slices.Contains(env, want) {
			t.Errorf("want %s in %q", want, env)
		}
	}
	if !slices.ContainsFunc(env, func(v string) bool {
		return strings.HasPrefix(v, "ANSIBLE_SSH_ARGS=-o StrictHostKeyChecking=yes") && strings.HasSuffix(v, " -4")
	}) {
		t.Errorf("our ssh options do not come before the repository's in %q", env)
	}
}

func TestRequirementsKeyCoversAnArchiveInTheRepository(t *testing.T) {
	w := workspace(t, &config.Ansible{Requirements: "r.yml"}, map[string]string{"r.yml": "collections: [./tools.tar.gz]", "tools.tar.gz": "1"})
	keyAfter := func(name string) string {
		key, err := "", os.WriteFile(filepath.Join(w.Dir, name), []byte("2"), 0o600)
		if err == nil {
			key, err = w.requirementsKey()
		}
		if err != nil {
			t.Fatal(err)
		}
		return key
	}
	if first := keyAfter("site.yml"); first != keyAfter("other.yml") || first == keyAfter("tools.tar.gz") {
		t.Fatal("the key does not follow exactly the requirements")
	}
}

func TestPasswordFileHoweverItIsSaved(t *testing.T) {
	for content, want := range map[string]string{"word\n": "word", "\uFEFFword\r\n": "word", "\n": "", "#!/bin/sh\necho word": ""} {
		w := workspace(t, &config.Ansible{}, map[string]string{"password": content})
		w.runner.cfg.VaultPasswordFile = filepath.Join(w.Dir, "password")
		if got, err := w.runner.password(); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", content, got, err)
		}
	}
}
