package compose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

const deployTimeout = 30 * time.Minute

// Request names a project by its containers, of which there must be one at least.
type Request struct {
	Engine *docker.Engine
	// Address is the engine's.
	Address    string
	Containers []docker.Container
	Pull       bool
}

// Prepare returns the redeploy that recreates the project's containers from its files as they are now.
// The redeploy is never nil: after an error its Variables are still there, to mask that error with.
func Prepare(ctx context.Context, r Request) (*docker.Redeploy, error) {
	redeploy := &docker.Redeploy{OnFailure: "If a new container fails to start, the old one is already gone and the stack stays partly down"}
	// Stopped containers may be left from files of long ago.
	running := slices.DeleteFunc(slices.Clone(r.Containers), docker.Container.Stopped)
	if len(running) == 0 {
		return redeploy, source.Refuse("The stack %s is stopped, and a redeploy would start it. A person must start it.", r.Containers[0].Stack)
	}
	p, err := locate(running)
	if err != nil {
		return redeploy, err
	}
	redeploy.Variables = p.variables()
	compose, err := findProgram(ctx, r.Address)
	if err != nil {
		return redeploy, err
	}
	compose.words, compose.dir, compose.env = append(compose.words, p.options()...), p.dir, append(compose.env, "PWD="+p.dir)
	m, err := load(ctx, compose, p)
	if err != nil {
		return redeploy, err
	}
	services := m.wanted(running)
	if len(services) == 0 {
		return redeploy, source.Refuse("The files of %s define no service to deploy. A person must repair them.", p.name)
	}
	redeploy.Facts = []api.Fact{{Label: "from", Value: strings.Join(p.inputs(), ", ")}}
	if err := review(ctx, r, guard{project: p, model: m, written: byName(redeploy.Variables)}, services, redeploy); err != nil {
		return redeploy, err
	}
	redeploy.Variables = append(redeploy.Variables, m.variables()...)
	up := slices.Concat([]string{"up", "--detach", "--force-recreate", "--no-build"}, m.scales(redeploy.Containers), []string{"--"}, services)
	redeploy.Definition = fmt.Appendf(m.rendered, "%q %q %t", p.options(), up, r.Pull)
	redeploy.Run = func(ctx context.Context, progress func(string)) error {
		ctx, cancel := context.WithTimeout(ctx, deployTimeout)
		defer cancel()
		if r.Pull { // apart and first, so that a missing image touches no container
			if err := compose.run(ctx, progress, append([]string{"pull", "--quiet", "--ignore-buildable", "--"}, services...)...); err != nil {
				return err
			}
		}
		return compose.run(ctx, progress, up...)
	}
	return redeploy, nil
}

// review holds each container against its service, and says what the redeploy does to it.
func review(ctx context.Context, r Request, g guard, services []string, redeploy *docker.Redeploy) error {
	if err := g.checkShared(); err != nil {
		return err
	}
	for _, c := range r.Containers {
		if !slices.Contains(services, c.Service) {
			redeploy.Facts = append(redeploy.Facts, api.Fact{Label: "leaves alone", Value: c.Name})
			continue
		}
		details, err := r.Engine.Inspect(ctx, c)
		if err != nil {
			return err
		}
		imageEnv, err := r.Engine.ImageEnv(ctx, details)
		if err != nil {
			return err
		}
		changes := g.changes(details, imageEnv)
		if err := g.check(details, changes); err != nil {
			return err
		}
		redeploy.Containers = append(redeploy.Containers, c)
		if c.Stopped() {
			redeploy.Warnings = append(redeploy.Warnings, c.Name+" is stopped, and will be started.")
		}
		if len(changes) > 0 || !g.unchanged(c) {
			redeploy.Warnings = append(redeploy.Warnings, describe(c, changes))
		}
	}
	for _, name := range services {
		if policy := g.Services[name].PullPolicy; !r.Pull && !slices.Contains([]string{"", "never", "missing", "if_not_present", "build"}, policy) {
			redeploy.Warnings = append(redeploy.Warnings, "The service "+name+" has pull_policy: "+policy+", so a new version may arrive even without pull.")
		}
		if !slices.ContainsFunc(r.Containers, func(c docker.Container) bool { return c.Service == name }) {
			redeploy.Warnings = append(redeploy.Warnings, "The service "+name+" has no container, and will get one.")
		}
	}
	return nil
}

func describe(c docker.Container, changes []change) string {
	if len(changes) == 0 {
		return c.Name + " may not match its files; its image, variables, ports and mounts do."
	}
	var parts []string
	for _, change := range changes {
		parts = append(parts, change.what)
	}
	return c.Name + " does not match its files. These will change: " + strings.Join(parts, ", ") + "."
}

// wanted returns the services without a profile, those with one that are running, and all that they depend on.
func (m *model) wanted(running []docker.Container) []string {
	wanted := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		if s, defined := m.Services[name]; defined && !wanted[name] {
			wanted[name] = true
			for dependency, need := range s.DependsOn {
				if need.Required == nil || *need.Required {
					add(dependency)
				}
			}
		}
	}
	for name, s := range m.Services {
		if len(s.Profiles) == 0 {
			add(name)
		}
	}
	for _, c := range running {
		add(c.Service)
	}
	return slices.Sorted(maps.Keys(wanted))
}

// scales keeps the number of containers of each service that was scaled on the command line.
func (m *model) scales(containers []docker.Container) (options []string) {
	counts := map[string]int{}
	for _, c := range containers {
		counts[c.Service]++
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if s := m.Services[name]; counts[name] > 1 && s.Scale == nil && s.Deploy.Replicas == nil {
			options = append(options, fmt.Sprintf("--scale=%s=%d", name, counts[name]))
		}
	}
	return options
}

func (m *model) variables() (all []docker.Variable) {
	for _, s := range m.Services {
		for name, value := range s.Environment {
			if value != nil {
				all = append(all, docker.Variable{Name: name, Value: unescape(*value)})
			}
		}
	}
	return all
}
