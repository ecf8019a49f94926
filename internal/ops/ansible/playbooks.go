package ansible

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/ansible/gitrepo"
	"hubd/internal/ops/ansible/plan"
)

const (
	maxPlaybookName = 500
	listingLife     = 2 * time.Second
)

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

// listing is the branch's playbooks as they were at one time, or why they could not be had.
type listing struct {
	at    time.Time
	head  api.Commit
	names []string
	err   error
}

// recentListing keeps a flood of reads from hammering the git server, and from starving the fetch of an apply.
func (a *Ansible) recentListing(ctx context.Context) (l listing) {
	select {
	case l = <-a.listing:
	case <-ctx.Done():
		return listing{err: context.Cause(ctx)}
	}
	defer func() { a.listing <- l }()
	if time.Since(l.at) < listingLife {
		return l
	}
	l = listing{}
	if l.head, l.err = a.fetch(ctx); l.err == nil {
		l.names, l.err = playbooks(ctx, a.cfg, a.runner.Repo, l.head.Hash)
	}
	if ctx.Err() == nil {
		l.at = time.Now()
	}
	return l
}

func (a *Ansible) listPlaybooks(ctx context.Context, _ *source.Call, _ struct{}) (rawjson.Object, error) {
	l := a.recentListing(ctx)
	if l.err != nil {
		return nil, unavailable(l.err)
	}
	head, names := l.head, l.names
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
