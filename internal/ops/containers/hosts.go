package containers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
	"hubd/internal/ops/portainer"
)

// host has either a docker address or a portainer.
type host struct {
	name      string
	docker    string
	portainer *portainer.Client
}

func newHost(name string, settings *config.Host, learn func(token string)) (h *host, err error) {
	h = &host{name: name, docker: settings.Docker}
	if settings.Portainer != nil {
		h.portainer, err = portainer.New(settings.Portainer, learn)
	}
	return h, err
}

func (h *host) close() {
	if h.portainer != nil {
		h.portainer.Close()
	}
}

// view is what one host has at one moment, with the connection that showed it.
type view struct {
	host, address string
	engine        *docker.Engine
	containers    []docker.Container
	// own are those of them that hubd runs in.
	own []docker.Container
	// environment is nil on a plain engine. Its stacks are there only if they were asked for.
	environment *portainer.Environment
	managed     []*portainer.Stack
}

func (h *host) look(ctx context.Context, stacks bool) (_ *view, err error) {
	v := &view{host: h.name, address: h.docker}
	if h.portainer == nil {
		v.engine, err = docker.Connect(ctx, h.docker)
	} else if v.environment, err = h.portainer.Environment(ctx); err == nil {
		v.address = v.environment.Address().String()
		v.engine, err = v.environment.Engine(ctx)
	}
	if err != nil {
		return nil, err
	}
	if v.containers, err = v.engine.Containers(ctx); err == nil && stacks && v.environment != nil {
		v.managed, err = v.environment.Stacks(ctx)
	}
	if err != nil {
		v.engine.Close()
		return nil, err
	}
	return v, nil
}

// survey is what the hosts that were asked have answered.
type survey struct {
	views []*view
	// dead says, for each of the others, that it did not and why.
	dead []string
}

// survey asks one host, or all at once. The caller closes the result.
func (c *Containers) survey(ctx context.Context, only string, stacks bool) (survey, error) {
	hosts := those(c.hosts, func(h *host) bool { return only == "" || h.name == only })
	if len(hosts) == 0 {
		return survey{}, source.Refuse("There is no host %.80q. %s", only, c.hostList())
	}
	ctx, cancel := context.WithTimeout(ctx, c.hostTimeout)
	defer cancel()
	views, errs := make([]*view, len(hosts)), make([]error, len(hosts))
	var asked sync.WaitGroup
	for i, h := range hosts {
		asked.Go(func() { views[i], errs[i] = h.look(ctx, stacks) })
	}
	asked.Wait()
	var s survey
	for i, err := range errs {
		if err == nil {
			views[i].own = those(views[i].containers, c.protection.isOwn)
			s.views = append(s.views, views[i])
			continue
		}
		cause := shorten(c.Masker.Text(err.Error()), 500)
		if errors.Is(err, context.DeadlineExceeded) {
			cause = fmt.Sprintf("no answer in %s", c.hostTimeout)
		}
		c.Log.DebugContext(ctx, "host is unreachable", "host", hosts[i].name, "error", cause)
		s.dead = append(s.dead, fmt.Sprintf("The host %s is unreachable (%s).", hosts[i].name, cause))
	}
	return s, nil
}

func (s survey) close() {
	for _, v := range s.views {
		v.engine.Close()
	}
}

func (c *Containers) hostList() string {
	var names []string
	for _, h := range c.hosts {
		names = append(names, h.name)
	}
	return "The hosts are: " + strings.Join(names, ", ") + "."
}

// unavailable is source.ErrUnavailable in words of its own: nothing was done, and later may do better.
type unavailable string

func (u unavailable) Error() string { return string(u) }
func (u unavailable) Unwrap() error { return source.ErrUnavailable }

// undone masks an error that came before anything was changed, and makes it say so.
func undone(err error, masker *mask.Masker) error {
	text := shorten(masker.Text(err.Error()), maxReason)
	if _, refused := errors.AsType[*source.Refusal](err); refused {
		return &source.Refusal{Reason: text}
	}
	return unavailable(text)
}

// those returns the items that match, and leaves the slice as it is.
func those[T any](items []T, match func(T) bool) (found []T) {
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}
