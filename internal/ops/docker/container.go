package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"
)

// Container is one row of the engine's list.
type Container struct {
	ID, Name, Image string
	// State is as "running" or "exited", and Status as "Up 2 hours".
	State, Status string
	// Health is healthy, unhealthy, starting, or empty without a health check.
	Health string
	// Stack is its Compose project or Swarm stack, and Service its part in that.
	Stack, Service string
	// OneOff marks what `compose run` made, which a redeploy leaves alone.
	OneOff bool
	// NetworkOf is the id or name of the container whose network it shares.
	NetworkOf string
	Labels    map[string]string
}

// Stopped reports whether the container neither runs nor is about to.
func (c Container) Stopped() bool {
	return c.State == "exited" || c.State == "created" || c.State == "dead"
}

// SharesNetworkOf reports whether c lives in the other's network namespace.
func (c Container) SharesNetworkOf(other Container) bool {
	return c.NetworkOf != "" && (c.NetworkOf == other.Name || strings.HasPrefix(other.ID, c.NetworkOf))
}

// Variable is an environment variable. Its value must not leave the hub.
type Variable struct{ Name, Value string }

// Details is what inspecting a container adds. State and Health are fresh; Image is as it was asked for.
type Details struct {
	Container

	Created  time.Time
	TTY      bool
	Env      []Variable
	ImageID  string
	ExitCode int
	// OOMKilled is set if it last ended for want of memory.
	OOMKilled bool
	// Restarts counts the times that it has ended and its restart policy has started it again.
	Restarts int
	// StopTimeout is how long it may take to stop.
	StopTimeout time.Duration
	// Mounts gives each mount point its path on the host, or its volume's name.
	Mounts map[string]string
	// Ports are the published ones, as "ADDRESS:PORT:CONTAINER_PORT/PROTOCOL".
	Ports []string
}

// Containers lists all containers, stopped ones too, by name.
func (e *Engine) Containers(ctx context.Context) ([]Container, error) {
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	containers := make([]Container, 0, len(list.Items))
	for _, item := range list.Items {
		c := Container{
			ID: item.ID, Name: ownName(item.Names), Image: item.Image, State: string(item.State), Labels: item.Labels,
			Stack:   cmp.Or(item.Labels["com.docker.compose.project"], item.Labels["com.docker.stack.namespace"]),
			Service: item.Labels["com.docker.compose.service"],
			OneOff:  strings.EqualFold(item.Labels["com.docker.compose.oneoff"], "true"),
		}
		c.Status, c.Health = splitHealth(item.Status)
		if owner, shared := strings.CutPrefix(item.HostConfig.NetworkMode, "container:"); shared {
			c.NetworkOf = owner
		}
		containers = append(containers, c)
	}
	slices.SortFunc(containers, func(a, b Container) int { return cmp.Compare(a.Name, b.Name) })
	return containers, nil
}

// ownName skips the names that links add, such as /web/db.
func ownName(names []string) string {
	for _, name := range names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return ""
}

// splitHealth reads the status, as only the newest engines list health apart from it.
func splitHealth(status string) (rest, health string) {
	for _, note := range []string{"healthy", "unhealthy", "health: starting"} {
		if rest, found := strings.CutSuffix(status, " ("+note+")"); found {
			return rest, strings.TrimPrefix(note, "health: ")
		}
	}
	return status, ""
}

// Inspect returns the details of a listed container.
func (e *Engine) Inspect(ctx context.Context, c Container) (Details, error) {
	result, err := e.api.ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{})
	if err != nil {
		return Details{}, fmt.Errorf("inspect %s: %w", c.Name, err)
	}
	found := result.Container
	if found.State == nil || found.Config == nil || found.HostConfig == nil {
		return Details{}, fmt.Errorf("inspect %s: the engine's answer is incomplete", c.Name)
	}
	d := Details{
		Container: c, TTY: found.Config.Tty, Env: variables(found.Config.Env), ImageID: found.Image,
		ExitCode: found.State.ExitCode, OOMKilled: found.State.OOMKilled, Restarts: found.RestartCount,
		StopTimeout: stopTimeout(found.Config.StopTimeout), Mounts: map[string]string{},
	}
	d.Image, d.State = found.Config.Image, string(found.State.Status)
	d.Created, _ = time.Parse(time.RFC3339Nano, found.Created)
	if found.State.Health != nil && found.State.Running {
		d.Health = string(found.State.Health.Status)
	} else {
		d.Health = ""
	}
	for _, mount := range found.Mounts {
		d.Mounts[mount.Destination] = cmp.Or(mount.Name, mount.Source)
	}
	for port, bindings := range found.HostConfig.PortBindings {
		for _, binding := range bindings {
			address := ""
			if binding.HostIP.IsValid() {
				address = binding.HostIP.String()
			}
			d.Ports = append(d.Ports, address+":"+binding.HostPort+":"+port.String())
		}
	}
	return d, nil
}

// ImageEnv returns the variables that a container has from its image.
func (e *Engine) ImageEnv(ctx context.Context, d Details) ([]Variable, error) {
	image, err := e.api.ImageInspect(ctx, d.ImageID)
	if err != nil {
		return nil, fmt.Errorf("inspect the image of %s: %w", d.Name, err)
	}
	if image.Config == nil {
		return nil, nil
	}
	return variables(image.Config.Env), nil
}

func variables(env []string) []Variable {
	var all []Variable
	for _, entry := range env {
		if name, value, set := strings.Cut(entry, "="); set {
			all = append(all, Variable{name, value})
		}
	}
	return all
}

func stopTimeout(seconds *int) time.Duration {
	switch {
	case seconds == nil:
		return 10 * time.Second
	case *seconds < 0: // the engine would wait for ever
		return 15 * time.Minute
	}
	return time.Duration(*seconds) * time.Second
}
