package containers

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

// protection knows what no client may restart or redeploy. Case never matters to it.
type protection struct {
	containers, stacks config.Globs
	// own are ids, or their starts, of the container that hubd runs in.
	own []string
}

func newProtection(protected config.Protected, own []string) protection {
	fold := func(globs config.Globs) (folded config.Globs) {
		for _, glob := range globs {
			folded = append(folded, plain(glob))
		}
		return folded
	}
	return protection{containers: fold(protected.Containers), stacks: fold(protected.Stacks), own: own}
}

// plain drops what differs between spellings of one name.
func plain(name string) string { return strings.ToLower(strings.Trim(name, "/ \t\r\n")) }

const listed = "the hub's config lists it"

// container returns why a container is protected, or "".
func (p protection) container(c docker.Container, v *view) string {
	switch {
	case p.containers.Match(plain(c.Name)):
		return listed
	case c.Service != "" && p.containers.Match(plain(c.Service)):
		return "the hub's config lists its service, " + c.Service
	case p.isOwn(c):
		return "hubd itself depends on it"
	case c.Stack != "" && p.stack(c.Stack, v) != "":
		return "it belongs to the protected stack " + c.Stack
	}
	return ""
}

// stack returns why a stack is protected, or "".
func (p protection) stack(name string, v *view) string {
	if p.stacks.Match(plain(name)) {
		return listed
	}
	for _, c := range v.own {
		if strings.EqualFold(c.Stack, name) {
			return "hubd itself runs in it"
		}
	}
	return ""
}

// isOwn also covers a shared network: hubd then sees only the id of the container that owns it.
func (p protection) isOwn(c docker.Container) bool {
	return slices.ContainsFunc(p.own, func(id string) bool {
		return strings.HasPrefix(c.ID, id) || strings.HasPrefix(c.NetworkOf, id)
	})
}

func refuseProtected(kind, name, why string) error {
	return source.Refuse("The %s %s is protected: %s. No client can restart or redeploy it, and no approval changes that. Tell a person what it needs.",
		kind, shorten(name, maxName), why)
}

var (
	// Engines mount these files from a folder named for the container. Outside a container
	// the table names other containers too, but at other mount points.
	ownMount    = regexp.MustCompile(`(?m)^(?:\S+ ){3}\S*/([0-9a-f]{64})/\S* /etc/(?:hostname|hosts|resolv\.conf) `)
	ownCgroup   = regexp.MustCompile(`(?m)[/-]([0-9a-f]{64})(?:\.scope)?(?:/|$)`)
	ownHostname = regexp.MustCompile(`^([0-9a-f]{12})$`)
)

// ownContainers finds nothing where these files are missing, as on a system without containers.
func ownContainers() []string {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	hostname, _ := os.Hostname()
	return containerIDs(string(mounts), string(cgroups), hostname)
}

func containerIDs(mounts, cgroups, hostname string) (ids []string) {
	for _, match := range slices.Concat(ownMount.FindAllStringSubmatch(mounts, -1),
		ownCgroup.FindAllStringSubmatch(cgroups, -1), ownHostname.FindAllStringSubmatch(hostname, -1)) {
		ids = append(ids, match[1])
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
