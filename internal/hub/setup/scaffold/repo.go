package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hubd/internal/hub/config"
)

// describeRepo fills in what the options leave open from a local repository's last commit.
// Listing a playbook lets agents check it unasked, so askBeforeChecks is set when the
// user chose none and a check could change something.
func describeRepo(ctx context.Context, opts Options) (ansible *config.Ansible, askBeforeChecks bool, err error) {
	ansible = &config.Ansible{Repo: opts.Repo, Inventory: opts.Inventory, Playbooks: opts.Playbooks}
	if !ansible.IsLocal() {
		if len(opts.Playbooks) == 0 {
			return nil, false, errors.New("--ansible with a URL needs --playbook, once for each playbook that agents may use")
		}
		return ansible, false, nil
	}
	repo, err := openRepo(ctx, opts.Repo)
	if err != nil {
		return nil, false, fmt.Errorf("--ansible %s: %w", opts.Repo, err)
	}
	ansible.Repo, ansible.Dir = repo.top, repo.dir
	ansible.Requirements = repo.first("requirements.yml", "requirements.yaml", "collections/requirements.yml", "roles/requirements.yml")
	if ansible.Inventory == "" && len(repo.grep(ctx, "-e", `^inventory *=`, "HEAD", "--", "ansible.cfg")) == 0 {
		ansible.Inventory = repo.first("inventory", "inventory.ini", "inventory.yml", "inventory.yaml", "hosts", "hosts.ini", "hosts.yml", "hosts.yaml")
		if ansible.Inventory == "" {
			return nil, false, fmt.Errorf("no inventory is evident in %s: name it with --inventory, relative to that folder", repo.folder())
		}
	}
	if len(opts.Playbooks) > 0 {
		return ansible, false, nil
	}
	ansible.Playbooks = repo.grep(ctx, "--all-match", "-e", `^- `, "-e", `^(- |  )(hosts|(ansible\.builtin\.)?import_playbook):`,
		"HEAD", "--", ":(glob)*.y*ml", ":(glob)playbooks/**/*.y*ml")
	if len(ansible.Playbooks) == 0 {
		return nil, false, fmt.Errorf("no playbook is committed in %s or its playbooks folder: commit one, or name it with --playbook", repo.folder())
	}
	return ansible, len(repo.grep(ctx, "-i", "-e", actsInChecks, "HEAD", "--", ":/")) > 0, nil
}

// actsInChecks matches what really runs in check mode: such tasks, and the lookups that run a command or write a file.
const actsInChecks = `check_mode["']?:|with_(pipe|lines|password)|(lookup|query|q) *\( *["'\]+(ansible\.builtin\.)?(pipe|lines|password)`

// localRepo is the folder of a work tree in which ansible-playbook would run.
type localRepo struct {
	top, dir string
	// files are those committed under dir, relative to it.
	files []string
}

func openRepo(ctx context.Context, folder string) (*localRepo, error) {
	where, err := git(ctx, folder, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("%w: hubd runs playbooks from a git repository", err)
	}
	top, prefix, _ := strings.Cut(strings.TrimSuffix(where, "\n"), "\n")
	repo := &localRepo{top: top, dir: strings.TrimSuffix(prefix, "/")}
	if err := repo.list(ctx); err != nil {
		return nil, fmt.Errorf("%w: hubd runs only what is committed, so make a first commit", err)
	}
	if repo.first("ansible.cfg") == "" && repo.first("ansible") != "" {
		repo.dir = path.Join(repo.dir, "ansible")
		return repo, repo.list(ctx)
	}
	return repo, nil
}

func (r *localRepo) folder() string { return filepath.Join(r.top, r.dir) }

func (r *localRepo) list(ctx context.Context) error {
	names, err := git(ctx, r.folder(), "ls-tree", "-r", "-t", "-z", "--name-only", "HEAD")
	r.files = strings.Split(names, "\x00")
	return err
}

// first returns the first of the names that is committed, or "".
func (r *localRepo) first(names ...string) string {
	for _, name := range names {
		if slices.Contains(r.files, name) {
			return name
		}
	}
	return ""
}

// grep returns the committed files that match.
func (r *localRepo) grep(ctx context.Context, args ...string) []string {
	// git exits with 1 when nothing matches.
	found, _ := git(ctx, r.folder(), append([]string{"grep", "-l", "-z", "-E", "--no-full-name", "--no-color"}, args...)...)
	var names []string
	for name := range strings.FieldsFuncSeq(found, func(r rune) bool { return r == 0 }) {
		names = append(names, strings.TrimPrefix(name, "HEAD:"))
	}
	return names
}

func git(ctx context.Context, folder string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", folder}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return "", errors.New("git: " + cmp.Or(strings.TrimPrefix(reason, "fatal: "), err.Error()))
	}
	return string(out), err
}
