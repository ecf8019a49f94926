package ansible_test

import (
	"context"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/ops/ansible"
	"hubd/internal/ops/ansible/ansibletest"
)

var badLimits = []string{
	"", " ", ",", ":", "one,", "!typo", "&web", "!one,web", "@hosts.ini", "one,@hosts.ini", "~.*", "--check", "-e", "one -e x=1",
	"web[0]", "one\ntwo", "one;id", "$(id)", "{{ x }}", "../x", "one\x00", strings.Repeat("a", 3000),
}

func TestBadArgumentsAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	// Neither Ansible nor the repository is needed to tell.
	h := newHub(t, settings(&ansibletest.Repo{Dir: "/no/repository"}, "/no/ansible"))
	for _, name := range []string{
		"", "site.yaml", "--version", "/etc/site.yml", "../site.yml", "playbooks/../site.yml", "playbooks/deeper/site.yml",
		"./site.yml", ".hidden.yml", "site.yml\n.yml", "namespace.collection.site",
	} {
		refused(t, h.checking(name).resolve(), "not on the allow-list")
	}
	for _, limit := range badLimits {
		refused(t, h.request("ansible_check", map[string]any{"playbook": "site.yml", "limit": limit}).resolve(), "For all hosts, leave limit out")
	}
	refused(t, h.request("ansible_check", map[string]any{"playbook": "site.yml", "limt": "one"}).resolve(), "limt")
	refused(t, h.request("ansible_check", map[string]any{"playbook": "site.yml", "limit": nil}).resolve(), "limit")
}

func FuzzLimit(f *testing.F) {
	for _, limit := range append(badLimits, "web, db-1.example:!w?b*,&été") {
		f.Add(limit)
	}
	unsafe := regexp.MustCompile(`^$|^[!&]|(^|,)[!&]?([-@~,]|$)|[\s:\[/]`)
	f.Fuzz(func(t *testing.T, limit string) {
		if parsed, err := ansible.ParseLimit(limit); err == nil && unsafe.MatchString(parsed) {
			t.Fatalf("%q is passed on as %q", limit, parsed)
		}
	})
}

func TestALimitMustResolve(t *testing.T) {
	t.Parallel()
	ansibletest.EachVersion(t, func(t *testing.T, binDir string) {
		repo := ansibletest.NewRepo(t, "one", "two")
		// A play for a group that this inventory lacks must not fail a limited run.
		repo.Write("-site.yml", playbook(writeFile)+"- {hosts: absent, tasks: []}\n")
		repo.Commit("First")
		h := newHub(t, settings(repo, binDir))
		check := func(limit string) *request {
			return h.request("ansible_check", map[string]any{"playbook": "-site.yml", "limit": limit})
		}
		for limit, want := range map[string]string{"one,typo": ": typo", "web,!typo": ": typo", "one,&two": "no hosts"} {
			request := check(limit)
			if got := request.run(); !got.IsError || !strings.Contains(got.text(), want) || len(request.job.tasks) > 0 {
				t.Errorf("%q gives %+v", limit, got)
			}
		}
		if p, _ := check("web, !o?e,localhost").plan(); p.Limit != "web,!o?e,localhost" || !reflect.DeepEqual(p.Hosts, []string{"two"}) {
			t.Errorf("got %+v", p)
		}
	})
}

func TestPlaybooksList(t *testing.T) {
	t.Parallel()
	repo := ansibletest.NewRepo(t)
	for _, name := range []string{"top.yml", "ansible/site.yml", "ansible/playbooks/a.yml", "ansible/playbooks/tasks/b.yml", "ansible/unlisted.yml"} {
		repo.Write(name, "")
	}
	repo.Commit("First")
	repo.Write("ansible/playbooks/uncommitted.yml", "")
	cfg := settings(repo, "")
	cfg.Dir, cfg.Playbooks = "ansible", config.Globs{"site.yml", "missing.yml", "playbooks/*.yml", "*/top.yml"}
	h := newHub(t, cfg)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	// The failure of a caller that has gone is not kept for the next one.
	for range 10 {
		if _, err := h.request("playbooks_list", nil).call(gone); err == nil {
			t.Fatal("a cancelled call has fetched")
		}
	}
	got := h.request("playbooks_list", nil).run()
	want := []any{map[string]any{"name": "playbooks/a.yml"}, map[string]any{"name": "site.yml"}}
	if !reflect.DeepEqual(got.Structured["playbooks"], want) {
		t.Errorf("got %+v", got)
	}
}
