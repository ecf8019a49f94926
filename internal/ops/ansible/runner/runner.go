// Package runner runs Ansible's programs on a clean checkout of one commit.
//
// There is one workspace, always at the same path, so that a playbook which writes its own
// location gets the same text each time. A lock gives it to one run at a time, also across
// config reloads and restarts, and it is wiped before and after each.
package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/ops/ansible/callback"
	"hubd/internal/ops/ansible/gitrepo"
	"hubd/internal/ops/ansible/supervisor"
	"hubd/internal/ops/ansible/vault"
)

// maxPassword keeps the vault password well within a pipe.
const maxPassword = 4096

// Runner is safe for concurrent use.
type Runner struct {
	Repo *gitrepo.Repo

	cfg    *config.Ansible
	dir    string
	masker *mask.Masker

	mu sync.Mutex
	// vault holds the values of the last commit and password, which vaultKey names.
	vault    *vault.Finder
	vaultKey string
}

// New returns a Runner that keeps its files in dir.
func New(cfg *config.Ansible, dir string, masker *mask.Masker) *Runner {
	repo := &gitrepo.Repo{
		Dir: filepath.Join(dir, "repository"), URL: cfg.Repo, Ref: cfg.Ref,
		Env: append(supervisor.Environment("GIT_CONFIG_", "GIT_SSL_"), gitSettings(cfg)...),
	}
	return &Runner{Repo: repo, cfg: cfg, dir: dir, masker: masker}
}

// Root is the workspace's folder.
func (r *Runner) Root() string { return filepath.Join(r.dir, "workspace") }

// Tidy removes the workspace that a crash left, unless a run is using it.
func (r *Runner) Tidy() error {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	lock, err := supervisor.Acquire(now, r.Root()+".lock")
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return remove(r.Root())
}

// Program returns the path of one of Ansible's programs.
func (r *Runner) Program(name string) (string, error) {
	path, err := exec.LookPath(filepath.Join(r.cfg.BinDir, name))
	if err != nil {
		return "", fmt.Errorf("%w; install ansible-core, or name its folder in ops.ansible.bin_dir", err)
	}
	return path, nil
}

// Workspace is a checkout that is ready to run.
type Workspace struct {
	// Masker knows the vault's values as well as the hub's own secrets.
	Masker *mask.Masker
	// Vault says which encrypted files the password opens.
	Vault *vault.Finder
	// Dir is where Ansible runs.
	Dir string

	runner   *Runner
	lock     *supervisor.Lock
	password []byte
	// sockets holds ssh's shared connections. A socket's path must be short, so it is not in the workspace.
	sockets string
	// installed holds the collections and roles of the requirements file, if there is one.
	installed string
}

// Open waits for the workspace and checks out a fetched commit in it. The caller must close it.
func (r *Runner) Open(ctx context.Context, commit string) (*Workspace, error) {
	lock, err := supervisor.Acquire(ctx, r.Root()+".lock")
	if err != nil {
		return nil, err
	}
	w := &Workspace{runner: r, lock: lock, Masker: r.masker, Dir: filepath.Join(r.Root(), "checkout", r.cfg.Dir)}
	if err := w.prepare(ctx, commit); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Close removes the checkout and the run's temporary files.
func (w *Workspace) Close() error {
	defer w.lock.Release()
	return errors.Join(remove(w.runner.Root()), os.RemoveAll(w.sockets))
}

func (w *Workspace) path(name string) string { return filepath.Join(w.runner.Root(), name) }

func (w *Workspace) prepare(ctx context.Context, commit string) (err error) {
	r := w.runner
	if err := errors.Join(remove(r.Root()), os.MkdirAll(w.path("plugin"), 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(w.path("plugin"), callback.Name+".py"), []byte(callback.Source), 0o600); err != nil {
		return err
	}
	if w.sockets, err = os.MkdirTemp("/tmp", "hubd-ssh-"); err != nil {
		return err
	}
	if w.password, err = r.password(); err != nil {
		return err
	}
	if err := r.Repo.Checkout(ctx, commit, w.path("checkout")); err != nil {
		return err
	}
	if _, err := os.Stat(w.Dir); err != nil {
		return fmt.Errorf("commit %.7s has no folder %q; correct ops.ansible.dir", commit, r.cfg.Dir)
	}
	if err := w.install(ctx); err != nil {
		return err
	}
	return w.openVault(ctx, commit)
}

// password is a dummy when no file is named. Ansible then cannot use one from
// the repository's own settings, whose values we would not know to mask.
func (r *Runner) password() ([]byte, error) {
	path := r.cfg.VaultPasswordFile
	if path == "" {
		return []byte("hubd-has-no-vault-password"), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read ops.ansible.vault_password_file: %w", err)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if len(data) == 0 || len(data) > maxPassword || bytes.HasPrefix(data, []byte("#!/")) {
		return nil, fmt.Errorf("%s must hold the vault password itself, in 1 to %d bytes, and not a script", path, maxPassword)
	}
	return data, nil
}

func (w *Workspace) openVault(ctx context.Context, commit string) error {
	r := w.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := commit + string(w.password); key != r.vaultKey {
		finder, err := w.findSecrets(ctx, commit)
		if err != nil {
			return err
		}
		r.vault, r.vaultKey = finder, key
	}
	w.Vault = r.vault
	w.Masker = r.masker.With(append([]mask.Secret{{Value: string(w.password)}}, r.vault.Secrets()...)...)
	return nil
}

// findSecrets reads the history too: hosts still hold the values that a commit has replaced or removed.
func (w *Workspace) findSecrets(ctx context.Context, commit string) (*vault.Finder, error) {
	finder := vault.NewFinder(w.password)
	if err := finder.Folder(w.path("checkout")); err != nil {
		return nil, err
	}
	if w.runner.cfg.VaultPasswordFile == "" {
		return finder, nil
	}
	opened, locked := finder.Opened, finder.Locked
	if w.installed != "" {
		if err := finder.Folder(w.installed); err != nil {
			return nil, err
		}
	}
	versions, err := w.runner.Repo.Versions(ctx, commit, vault.LinePattern)
	for _, version := range versions {
		finder.File(version.Path, version.Content)
	}
	finder.Opened, finder.Locked = opened, locked
	return finder, err
}

// remove also takes folders that a playbook made read-only.
func remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The second removal reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
