package containers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
	"hubd/internal/ops/portainer"
)

const (
	maxName        = 100
	maxSuggestions = 8
)

// candidate is a container or a stack that a name might mean.
type candidate struct {
	*view

	name, id string
	// protected says why no client may change it, or is empty.
	protected string

	container docker.Container
	// members are a stack's containers; stack is nil unless Portainer manages it.
	members []docker.Container
	stack   *portainer.Stack
}

func (c *Containers) allContainers(s survey) (all []candidate) {
	for _, v := range s.views {
		for _, container := range v.containers {
			all = append(all, candidate{view: v, name: container.Name, id: container.ID, container: container, protected: c.protection.container(container, v)})
		}
	}
	return all
}

// allStacks joins Portainer's stacks, which may have no container, with the projects that containers name.
func (c *Containers) allStacks(s survey) (all []candidate) {
	for _, v := range s.views {
		members := membersByStack(v.containers)
		var stacks []candidate
		for _, stack := range v.managed {
			stacks = append(stacks, candidate{name: stack.Name, id: fmt.Sprint(stack.ID), stack: stack, members: members[plain(stack.Name)]})
		}
		for _, stack := range stacks {
			delete(members, plain(stack.name))
		}
		for _, containers := range members {
			stacks = append(stacks, candidate{name: containers[0].Stack, members: containers})
		}
		slices.SortFunc(stacks, func(a, b candidate) int { return cmp.Compare(a.name, b.name) })
		for _, stack := range stacks {
			stack.view, stack.protected = v, c.protection.stack(stack.name, v)
			all = append(all, stack)
		}
	}
	return all
}

func membersByStack(containers []docker.Container) map[string][]docker.Container {
	members := map[string][]docker.Container{}
	for _, c := range containers {
		if c.Stack != "" && !c.OneOff {
			members[plain(c.Stack)] = append(members[plain(c.Stack)], c)
		}
	}
	return members
}

// lookup is a search for one container or stack by its name.
type lookup struct {
	kind, name string
	// change refuses what is protected.
	change bool
}

func (l lookup) among(all []candidate, dead []string) (candidate, error) {
	exact := those(all, func(c candidate) bool { return c.name == l.name })
	meant := exact
	if spelling := plain(l.name); len(exact) == 0 && spelling != "" {
		meant = those(all, func(c candidate) bool { return plain(c.name) == spelling || strings.HasPrefix(c.id, spelling) })
	}
	if l.change && len(meant) > 0 && !slices.ContainsFunc(meant, func(c candidate) bool { return c.protected == "" }) {
		return candidate{}, refuseProtected(l.kind, meant[0].name, meant[0].protected)
	}
	name := shorten(l.name, maxName)
	switch {
	case len(exact) > 1:
		return candidate{}, source.Refuse("There is more than one %s of that name: %s. Call again with `host`.", l.kind, places(exact))
	case len(dead) > 0 && len(exact) == 1:
		return candidate{}, unavailable(fmt.Sprintf("%s There is a %s %s, but there may be another of that name. Call again with `host`.",
			strings.Join(dead, " "), l.kind, places(exact)))
	case len(dead) > 0:
		return candidate{}, unavailable(fmt.Sprintf("%s The %s %q may be there; it was not found elsewhere.", strings.Join(dead, " "), l.kind, name))
	case len(exact) == 1:
		return exact[0], nil
	}
	if spelling := plain(l.name); len(meant) == 0 && spelling != "" {
		meant = those(all, func(c candidate) bool { return strings.Contains(plain(c.name), spelling) })
	}
	if len(meant) > 0 {
		return candidate{}, source.Refuse("No %s has the exact name %q; ids and other spellings are not taken. Did you mean %s?", l.kind, name, places(meant))
	}
	return candidate{}, source.Refuse("No %s is named %q. The tool that lists %ss shows their names.", l.kind, name, l.kind)
}

func places(candidates []candidate) string {
	var all []string
	for _, c := range candidates[:min(len(candidates), maxSuggestions)] {
		all = append(all, c.name+" on "+c.host)
	}
	return strings.Join(all, ", ")
}

// identity starts with the host, so that pinnedHost can read it back.
func (c candidate) identity(what string) string { return c.host + " " + c.address + " " + what }

// pinnedHost is the host that a job was shown to act on. From then on, the others do not matter to it.
func pinnedHost(call *source.Call, asked string) string {
	host, _, _ := strings.Cut(call.Target.Identity, " ")
	return cmp.Or(asked, host)
}
