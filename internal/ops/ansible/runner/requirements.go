package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// install fetches the collections and roles of the requirements file, unless the last
// run had the same ones. Only that one set is kept, and it appears whole or not at all.
func (w *Workspace) install(ctx context.Context) error {
	r := w.runner
	cache := filepath.Join(r.dir, "requirements")
	if r.cfg.Requirements == "" {
		return remove(cache)
	}
	key, err := w.requirementsKey()
	if err != nil {
		return fmt.Errorf("read ops.ansible.requirements: %w", err)
	}
	installed := filepath.Join(cache, key)
	if _, err := os.Stat(installed); err != nil {
		staging := w.path("requirements")
		if err := errors.Join(w.galaxy(ctx, staging), os.MkdirAll(staging, 0o700)); err != nil {
			return fmt.Errorf("install %s: %w", r.cfg.Requirements, err)
		}
		if err := errors.Join(remove(cache), os.Mkdir(cache, 0o700), os.Rename(staging, installed)); err != nil {
			return err
		}
	}
	w.installed = installed
	return nil
}

func (w *Workspace) galaxy(ctx context.Context, into string) error {
	command, err := w.command("ansible-galaxy", "install", "--role-file=./"+w.runner.cfg.Requirements)
	if err != nil {
		return err
	}
	command.Env = append(command.Env, "ANSIBLE_HOME="+w.path("galaxy"),
		"ANSIBLE_ROLES_PATH="+into+"/roles", "ANSIBLE_COLLECTIONS_PATH="+into+"/collections")
	_, err = command.Output(ctx)
	return err
}

// requirementsKey hashes the file, and the archives and folders of the repository that it names.
func (w *Workspace) requirementsKey() (string, error) {
	content, err := os.ReadFile(filepath.Join(w.Dir, w.runner.cfg.Requirements))
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	sum.Write(content)
	for word := range strings.FieldsSeq(string(content)) {
		if word = strings.Trim(word, `"',{}[]`); filepath.IsLocal(word) && filepath.Clean(word) != "." {
			hashFiles(sum, filepath.Join(w.Dir, word))
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// hashFiles adds nothing for a word that names no file, as most do not.
func hashFiles(sum hash.Hash, root string) {
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(path); err == nil {
			fmt.Fprintf(sum, "%q %x", path, sha256.Sum256(content))
		}
		return nil
	})
}
