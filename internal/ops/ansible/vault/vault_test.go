package vault_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/vault"
)

// The files were encrypted by ansible-vault.
const (
	repo     = "../testdata/repo"
	password = "test-vault-password"
)

func read(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(repo + "/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func TestFindsEachValueWithItsVariable(t *testing.T) {
	finder := vault.NewFinder([]byte(password))
	if err := finder.Folder(repo); err != nil {
		t.Fatal(err)
	}
	for value, label := range map[string]string{
		"quartz 'heron' $42": "vault_greeting", "0731": "vault_pin", "marble-otter": "vault_db.users.login",
		"first-line-of-the-banner\nsecond-line-of-the-banner\n": "vault_banner", "velvet-gecko-": "vault_dsn",
		"saffron-ibis": "inline_word", "LICENSE amber-walrus-2207": "license.txt", "copper-lynx-15": "license.txt",
	} {
		if !slices.Contains(finder.Secrets(), mask.Secret{Value: value, Label: label}) {
			t.Errorf("%q is not found as %s in %q", value, label, finder.Secrets())
		}
	}
	if slices.Contains(finder.Secrets(), mask.Secret{Value: "true", Label: "vault_enabled"}) || finder.Opened != 3 || finder.Locked != nil {
		t.Errorf("opened %d, locked %q, found %q", finder.Opened, finder.Locked, finder.Secrets())
	}
}

func TestWrongPasswordOpensNothing(t *testing.T) {
	finder := vault.NewFinder([]byte("wrong"))
	if err := finder.Folder(repo); err != nil || finder.Secrets() != nil || !slices.Contains(finder.Locked, "group_vars/all/vault.yml") {
		t.Fatalf("found %q, locked %q, %v", finder.Secrets(), finder.Locked, err)
	}
}

func TestInlineValueHoweverItIsSaved(t *testing.T) {
	inline := read(t, "group_vars/all/inline.yml")
	words := strings.Fields(inline)
	for name, content := range map[string]string{
		"Windows":           "\uFEFF" + strings.ReplaceAll(inline, "\n", "\r\n"),
		"no last newline":   strings.TrimSuffix(inline, "\naa: plain\n"),
		"in a list of maps": "users:\n  - 'inline_word': !vault |-\n      " + strings.Join(words[3:len(words)-2], "\n      ") + "\n",
		"JSON":              `{"inline_word": {"__ansible_vault": "` + strings.Join(words[3:len(words)-2], `\n`) + `"}}`,
	} {
		finder := vault.NewFinder([]byte(password))
		finder.File("vars.yml", []byte(content))
		if !slices.Equal(finder.Secrets(), []mask.Secret{{Value: "saffron-ibis", Label: "inline_word"}}) {
			t.Errorf("%s: found %q", name, finder.Secrets())
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(read(f, "group_vars/all/inline.yml"))
	f.Add(read(f, "group_vars/all/vault.yml"))
	f.Add("$ANSIBLE_VAULT;1.1;AES256\n0a0a\n")
	f.Fuzz(func(t *testing.T, content string) {
		finder := vault.NewFinder([]byte("another password"))
		if finder.File("file", []byte(content)); finder.Opened > 0 {
			t.Fatalf("a wrong password opened %q", finder.Secrets())
		}
	})
}
