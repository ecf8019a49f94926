// Package gitrepo keeps a local copy of one branch of a repository, with the git program,
// and makes clean checkouts of its commits. The copy is only a cache.
package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/ops/ansible/supervisor"
)

const (
	tip          = "refs/hubd/tip"
	fetchTimeout = 5 * time.Minute
)

// Repo is safe for concurrent use, also with another Repo on the same Dir.
type Repo struct {
	// Dir is where the copy is kept.
	Dir string
	URL string
	// Ref is the branch or tag; empty for the repository's HEAD.
	Ref string
	// Env is git's whole environment.
	Env []string
}

// Fetch returns the commit that the branch is at now.
func (r *Repo) Fetch(ctx context.Context) (api.Commit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("no answer in %s", fetchTimeout))
	defer cancel()
	commit, err := r.fetch(ctx)
	if err != nil {
		return api.Commit{}, fmt.Errorf("fetch the playbook repository: %w", err)
	}
	return commit, nil
}

func (r *Repo) fetch(ctx context.Context) (api.Commit, error) {
	lock, err := supervisor.Acquire(ctx, r.Dir+".lock")
	if err != nil {
		return api.Commit{}, err
	}
	defer lock.Release()
	if err := r.prepare(ctx); err != nil {
		return api.Commit{}, err
	}
	args := []string{"-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false", "fetch", "--quiet", "--no-tags", "--update-shallow"}
	if filepath.IsAbs(r.URL) {
		// The config names this folder, so it is trusted even when another user owns it.
		args = append(args, "--upload-pack=git -c 'safe.directory=*' upload-pack")
	}
	if _, err := r.git(ctx, r.Dir, append(args, "--", r.URL, "+"+cmp.Or(r.Ref, "HEAD")+":"+tip)...); err != nil {
		return api.Commit{}, err
	}
	out, err := r.git(ctx, r.Dir, "log", "-1", "--no-show-signature", "--format=%H%x00%an%x00%s", tip, "--")
	if err != nil {
		return api.Commit{}, err
	}
	hash, rest, _ := strings.Cut(strings.ToValidUTF8(strings.TrimSpace(out), "\uFFFD"), "\x00")
	author, subject, _ := strings.Cut(rest, "\x00")
	return api.Commit{Hash: hash, Author: author, Subject: subject}, nil
}

// prepare makes the copy, or clears what a power cut left in it. The caller holds the lock.
func (r *Repo) prepare(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(r.Dir, "objects")); err != nil {
		if err := errors.Join(os.RemoveAll(r.Dir), os.Mkdir(r.Dir, 0o700)); err != nil {
			return err
		}
		_, err := r.git(ctx, r.Dir, "init", "--quiet", "--bare", "--template=")
		return err
	}
	for _, name := range []string{tip, "packed-refs", "shallow"} {
		if err := os.RemoveAll(filepath.Join(r.Dir, name+".lock")); err != nil {
			return err
		}
	}
	return nil
}

// Files lists the files of a fetched commit.
func (r *Repo) Files(ctx context.Context, commit string) ([]string, error) {
	out, err := r.git(ctx, r.Dir, "ls-tree", "-r", "-z", "--name-only", commit)
	if err != nil {
		return nil, fmt.Errorf("list the playbook repository: %w", err)
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), nil
}

// Checkout writes a fetched commit, with its submodules, to a new folder.
func (r *Repo) Checkout(ctx context.Context, commit, dir string) error {
	if err := r.checkout(ctx, commit, dir); err != nil {
		return fmt.Errorf("check out %.7s: %w", commit, err)
	}
	return nil
}

func (r *Repo) checkout(ctx context.Context, commit, dir string) error {
	if _, err := r.git(ctx, r.Dir, "init", "--quiet", "--template=", dir); err != nil {
		return err
	}
	// The checkout borrows the copy's objects, and playbooks can still ask git about their commit.
	alternates := filepath.Join(dir, ".git", "objects", "info", "alternates")
	if err := os.WriteFile(alternates, []byte(filepath.Join(r.Dir, "objects")+"\n"), 0o600); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, ".gitmodules")); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, err := r.git(ctx, dir, "-c", "remote.origin.url="+r.URL, "submodule", "--quiet", "update", "--init", "--recursive")
	return err
}

// Versions returns the earlier contents of files in which the last commits up to this one
// changed a line that matches pattern, an extended regular expression. The newest come first.
func (r *Repo) Versions(ctx context.Context, commit, pattern string) ([]File, error) {
	const maxCommits, maxVersions = "100", 200
	out, err := r.git(ctx, r.Dir, "log", "--no-show-signature", "--max-count="+maxCommits, "--format=", "--raw", "-z",
		"--no-abbrev", "--no-renames", "--diff-filter=MD", "-G"+pattern, commit, "--")
	if err != nil {
		return nil, fmt.Errorf("search the repository's history: %w", err)
	}
	var files []File
	// Each change is ":MODE MODE OLD NEW STATUS" and then its path.
	for change := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		fields := strings.Fields(change[0])
		if len(change) < 2 || len(fields) < 3 || len(files) == maxVersions {
			break
		}
		content, err := r.git(ctx, r.Dir, "cat-file", "blob", fields[2])
		if err != nil {
			return nil, fmt.Errorf("read an earlier version of %s: %w", change[1], err)
		}
		files = append(files, File{Path: change[1], Content: []byte(content)})
	}
	return files, nil
}

// File is one version of a file.
type File struct {
	Path    string
	Content []byte
}

func (r *Repo) git(ctx context.Context, dir string, args ...string) (string, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", errors.New("git is not installed, or not on hubd's PATH")
	}
	out, err := supervisor.Command{Args: append([]string{program}, args...), Dir: dir, Env: r.Env}.Output(ctx)
	return string(out), err
}
