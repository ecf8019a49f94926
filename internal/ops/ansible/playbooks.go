package ansible

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/gitrepo"
	"hubd/internal/ops/ansible/plan"
)

const maxPlaybookName = 500

// listed reports whether one of the globs names a playbook. As in a shell, * stays within
// one folder and passes over hidden names, so that "*.yml" does not allow every file below.
func listed(globs config.Globs, playbook string) bool {
	if len(playbook) > maxPlaybookName || playbook != path.Clean(playbook) || path.IsAbs(playbook) || strings.ContainsFunc(playbook, unicode.IsControl) {
		return false
	}
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.EqualFunc(strings.Split(glob, "/"), strings.Split(playbook, "/"), func(pattern, name string) bool {
			return pattern == name || !strings.HasPrefix(name, ".") && api.Glob(pattern, name)
		})
	})
}

// playbooks returns the allowed playbooks that a fetched commit has.
func playbooks(ctx context.Context, cfg *config.Ansible, repo *gitrepo.Repo, commit string) ([]string, error) {
	files, err := repo.Files(ctx, commit)
	var names []string
	for _, file := range files {
		if name, err := filepath.Rel(path.Clean(cfg.Dir), file); err == nil && listed(cfg.Playbooks, name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (a *Ansible) listPlaybooks(ctx context.Context, _ *source.Call, _ struct{}) (rawjson.Object, error) {
	head, err := a.fetch(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	names, err := playbooks(ctx, a.cfg, a.runner.Repo, head.Hash)
	if err != nil {
		return nil, unavailable(err)
	}
	type playbook struct {
		Name string `json:"name"`
	}
	var list []playbook
	var text plan.Text
	text.Line("%s at %s:", plan.Count(len(names), "playbook"), describeCommit(head))
	for _, name := range names {
		list = append(list, playbook{name})
		text.Line("%s", name)
	}
	next := "To see what one would change, call the ansible_check tool with its name."
	if len(names) == 0 {
		next = "No file matches ops.ansible.playbooks in the hub's config. Tell the operator."
	}
	return source.StructuredResult(text.End(next), map[string]any{"playbooks": list, "commit": head})
}
