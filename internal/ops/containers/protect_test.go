package containers

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

func TestProtection(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{Containers: config.Globs{"traefik", "Authelia*"}, Stacks: config.Globs{"core"}})
	traefik := start(t, engine, "traefik", idle)
	start(t, engine, "authelia-redis", idle)
	start(t, engine, "edge-traefik-1", idle, inStack("edge"), "--label=com.docker.compose.service=traefik")
	postgres := start(t, engine, "postgres", idle, inStack("core"))
	hub := start(t, engine, "gateway", idle, inStack("agents"))
	start(t, engine, "sidecar", idle, inStack("agents"))
	start(t, engine, "free", idle)
	f.protection.own = []string{hub[:12]}

	for _, name := range []string{
		"traefik", "/traefik", "TRAEFIK", " traefik\n", "traefik/", traefik, traefik[:12], traefik[:6], strings.ToUpper(traefik), "/" + traefik,
		"authelia-redis", "edge-traefik-1", "postgres", "/Postgres", postgres[:8], "gateway", "sidecar",
	} {
		f.preview("container_restart", args{"name": name}).is(refused, "is protected")
	}
	for _, name := range []string{"core", "CORE", "/core", "agents", "Agents"} {
		f.preview("stack_redeploy", args{"name": name}).is(refused, "is protected")
	}
	f.preview("container_restart", args{"name": "sidecar"}).is(refused, "the protected stack agents")
	f.preview("stack_redeploy", args{"name": "agents"}).is(refused, "hubd itself")
	f.preview("container_restart", args{"name": "free"}).is(succeeded)
	f.read("container_logs", args{"name": "traefik"}).is(succeeded)
}

func TestProtectedNameIsRefusedWhileItsHostIsDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hosts{"main": {Docker: "unix://" + filepath.Join(t.TempDir(), "gone")}}, config.Protected{Containers: config.Globs{"traefik"}})
	f.preview("container_restart", args{"name": "/Traefik"}).is(refused, "is protected")
}

// A rule that names a container would be worthless if another spelling reached it.
func TestOnlyExactNamesAreTaken(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	id := start(t, engine, "jellyfin", idle)
	for _, name := range []string{"/jellyfin", "Jellyfin", "jelly", id, id[:2]} {
		f.preview("container_restart", args{"name": name}).is(refused, "Did you mean jellyfin on main?")
		f.read("container_logs", args{"name": name}).is(refused, "Did you mean jellyfin on main?")
	}
	for _, name := range []string{"", "/", "jellyfin/../../info?", "jelly.*", strings.Repeat("x", 100_000)} {
		if r := f.read("container_logs", args{"name": name}).is(refused, "No container is named"); len(r.text) > 500 {
			t.Errorf("a refusal of %d bytes", len(r.text))
		}
	}
}

func TestOwnContainerIsFoundFromInside(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	vpn := start(t, engine, "vpn", idle, "--hostname=named-by-hand")
	engine.Docker(t, "run", "--detach", "--name=hub", "--network=container:vpn", inStack("agents"), testenv.BusyboxImage, "sleep", "1000")
	start(t, engine, "other", idle)

	// With cgroup v2 and a host name of its own, the mounts are all that there is to go by.
	for _, inside := range []string{"vpn", "hub"} {
		f.protection.own = containerIDs(engine.Docker(t, "exec", inside, "cat", "/proc/self/mountinfo"), "0::/\n", "named-by-hand")
		if !slices.Equal(f.protection.own, []string{vpn}) {
			t.Fatalf("inside %s: found %q, want %s", inside, f.protection.own, vpn)
		}
	}
	f.preview("container_restart", args{"name": "vpn"}).is(refused, "hubd itself")
	f.preview("container_restart", args{"name": "hub"}).is(refused, "hubd itself")
	f.preview("stack_redeploy", args{"name": "agents"}).is(refused, "hubd itself")
	f.preview("container_restart", args{"name": "other"}).is(succeeded)
}

func TestContainerIDs(t *testing.T) {
	t.Parallel()
	id := strings.Repeat("ab12", 16)
	for name, test := range map[string]struct {
		mounts, cgroups, hostname string
		want                      []string
	}{
		"the host":     {mounts: "91 30 0:52 / /var/lib/docker/containers/" + id + "/mounts/shm rw - tmpfs shm rw\n", cgroups: "0::/system.slice/hubd.service\n", hostname: "core"},
		"podman":       {mounts: "91 30 0:25 /containers/overlay-containers/" + id + "/userdata/hostname /etc/hostname rw - tmpfs tmpfs rw\n", want: []string{id}},
		"cgroup v1":    {cgroups: "4:memory:/docker/" + id + "\n3:cpu:/docker/" + id + "\n", want: []string{id}},
		"systemd":      {cgroups: "0::/system.slice/docker-" + id + ".scope\n", want: []string{id}},
		"by host name": {hostname: id[:12], want: []string{id[:12]}},
	} {
		if got := containerIDs(test.mounts, test.cgroups, test.hostname); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
