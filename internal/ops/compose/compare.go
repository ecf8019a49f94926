package compose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/ops/docker"
)

// change is one way in which a new container would differ from the one that it replaces.
type change struct {
	// what names it, without any variable's value.
	what string
	// uses are the variables that the new setting depends on.
	uses []string
	// opaque names a variable that an env_file gives or gave; what it depends on is not known.
	opaque string
}

// compared are the settings that hubd can hold against a running container, or that do not shape it.
func compared(setting string) bool {
	return slices.Contains([]string{"environment", "env_file", "image", "ports", "volumes", "build", "develop", "profiles", "pull_policy"}, setting) ||
		strings.HasPrefix(setting, "x-")
}

func (m *model) unchanged(c docker.Container) bool {
	return m.hashes[c.Service] == c.Labels[labelPrefix+"config-hash"]
}

func (m *model) changes(c docker.Details, imageEnv []docker.Variable) []change {
	// A volume's name is outside the service, and so outside its hash.
	changes := m.mountChanges(c)
	if m.unchanged(c.Container) {
		return changes
	}
	now, written := m.Services[c.Service], m.template.Services[c.Service]
	if now.Image != "" && now.Image != c.Image {
		changes = append(changes, change{what: "the image (" + c.Image + " to " + now.Image + ")", uses: references(written["image"])})
	}
	var ports []string
	for _, port := range now.Ports {
		ports = append(ports, fmt.Sprintf("%s:%s:%d/%s", port.HostIP, port.Published, port.Target, cmp.Or(port.Protocol, "tcp")))
	}
	if !slices.Equal(slices.Sorted(slices.Values(ports)), slices.Sorted(slices.Values(c.Ports))) {
		changes = append(changes, change{what: "the published ports", uses: references(written["ports"])})
	}
	for _, target := range now.dropped(c.Mounts) {
		changes = append(changes, change{what: "the mount at " + target + " (it is removed)"})
	}
	return append(changes, variableChanges(now, written, c.Env, imageEnv)...)
}

func (m *model) mountChanges(c docker.Details) (changes []change) {
	for _, mount := range m.Services[c.Service].Volumes {
		origin, uses := unescape(mount.Source), references(m.template.Services[c.Service]["volumes"])
		if volume, named := m.Volumes[origin]; named {
			origin, uses = volume.Name, append(uses, references(m.template.Volumes)...)
		}
		if old, mounted := c.Mounts[path.Clean(mount.Target)]; origin != "" && (!mounted || path.Clean(old) != path.Clean(origin)) {
			changes = append(changes, change{what: "what is mounted at " + mount.Target, uses: uses})
		}
	}
	return changes
}

// unnamed is the origin of a tmpfs, or of an anonymous volume such as an image asks for.
var unnamed = regexp.MustCompile(`^([0-9a-f]{64})?$`)

// dropped returns where a container has a folder or a named volume that its service no longer mounts.
func (s service) dropped(mounts map[string]string) []string {
	if len(s.VolumesFrom) > 0 { // any of them may be another container's
		return nil
	}
	left := maps.Clone(mounts)
	maps.DeleteFunc(left, func(_, origin string) bool { return unnamed.MatchString(origin) })
	for folder, kept := range map[string][]mount{"/": slices.Concat(s.Volumes, s.Configs), "/run/secrets": s.Secrets} {
		for _, mount := range kept {
			target := cmp.Or(mount.Target, mount.Source)
			if !path.IsAbs(target) {
				target = path.Join(folder, target)
			}
			delete(left, path.Clean(target))
		}
	}
	return slices.Sorted(maps.Keys(left))
}

func variableChanges(now service, written settings, has, imageEnv []docker.Variable) (changes []change) {
	old, fresh := byName(has), byName(imageEnv)
	for name, value := range now.Environment {
		if value != nil {
			fresh[name] = unescape(*value)
		} else if _, had := old[name]; !had {
			delete(fresh, name)
		}
	}
	all := maps.Clone(old)
	maps.Copy(all, fresh)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, had := old[name]
		if after, stays := fresh[name]; had == stays && before == after {
			continue
		}
		uses, inline := written.variablesBehind(name)
		changed := change{what: "the variable " + name, uses: uses}
		if !inline && written["env_file"] != nil {
			changed.opaque = name
		}
		changes = append(changes, changed)
	}
	return changes
}

func byName(variables []docker.Variable) map[string]string {
	values := make(map[string]string, len(variables))
	for _, v := range variables {
		values[v.Name] = v.Value
	}
	return values
}
