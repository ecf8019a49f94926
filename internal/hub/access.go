package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/guard"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/source"
	"hubd/internal/hub/store"
	"hubd/internal/hub/traffic"
)

const keyRemoved = "the client's key was removed from the hub's config"

// maxNarrowedGrants bounds what is remembered of the combinations of toolsets, which clients choose.
const maxNarrowedGrants = 256

// client is what the hub counts for a client, across reloads.
type client struct {
	caller  Caller
	limits  *guard.Limits
	meter   traffic.Meter
	watches atomic.Int32
}

// grant is what one state gives a caller.
type grant struct {
	Caller
	*client

	state  *state
	access *config.Access
	view   *catalog.View
	rules  sync.Map
}

type grantKey struct {
	caller   Caller
	narrowed bool
	toolsets string
}

func (c Caller) stored() string { return store.Caller(c.Route, c.Name) }

func callerOf(job *jobs.Job) Caller {
	return Caller{Route: job.Route, Name: job.Client, Key: job.Key, Issuer: job.Issuer}
}

// Identify finds the client of a route that has this key.
func (h *Hub) Identify(route, key string) (Caller, bool) {
	sum := sha256.Sum256([]byte(key))
	hash := hex.EncodeToString(sum[:])
	name, ok := h.state.Load().keys[[2]string{route, hash}]
	if !ok || key == "" {
		return Caller{}, false
	}
	return Caller{Route: route, Name: name, Key: hash}, true
}

// access returns what the config allows a caller, or nil if it no longer knows it.
func (s *state) access(caller Caller) *config.Access {
	route := s.Config.Routes[caller.Route]
	switch {
	case caller.Route == api.OperatorRoute:
		return &config.Access{MaxPending: s.Config.Approval.MaxPending}
	case route == nil:
		return nil
	case caller.Issuer != "" && route.OIDC != nil && route.OIDC.Issuer == caller.Issuer:
		return &route.OIDC.Access
	case s.keys[[2]string{caller.Route, caller.Key}] == caller.Name && caller.Name != "":
		return &route.Clients[caller.Name].Access
	}
	return nil
}

// grant returns nil for a caller that the config no longer knows.
func (h *Hub) grant(caller Caller, toolsets []string) *grant {
	s := h.state.Load()
	key := grantKey{caller: caller, narrowed: toolsets != nil}
	if key.narrowed {
		toolsets = slices.DeleteFunc(slices.Clone(toolsets), func(name string) bool {
			return name == "" || !slices.ContainsFunc(s.catalog.Offers, func(o *catalog.Offer) bool { return o.Name == name || *o.Naming.Prefix == name })
		})
		slices.Sort(toolsets)
		toolsets = slices.Compact(toolsets)
		key.toolsets = strings.Join(toolsets, ",")
	}
	if cached, ok := s.grants.Load(key); ok {
		return as[*grant](cached)
	}
	g := &grant{Caller: caller, state: s, access: s.access(caller)}
	if g.access == nil {
		return nil
	}
	g.client = h.client(caller)
	g.view = s.catalog.View(catalog.Scope{
		Route: caller.Route, Expose: g.access.Expose, Toolsets: toolsets,
		MayAsk: func(tool *catalog.Tool) bool { return g.rulesFor(tool.Offer.Name, tool.Own).MayAsk() },
	})
	if key.narrowed && s.narrowed.Add(1) > maxNarrowedGrants {
		return g
	}
	cached, _ := s.grants.LoadOrStore(key, g)
	return as[*grant](cached)
}

func (h *Hub) client(caller Caller) *client {
	return remember(&h.clients, caller.stored(), func() *client {
		return &client{caller: caller, limits: guard.NewLimits(h.Journal, caller.Route, caller.Name)}
	})
}

func (g *grant) rulesFor(target, name string) *policy.Applicable {
	return remember(&g.rules, [2]string{target, name}, func() *policy.Applicable {
		return new(g.state.Rules.For(policy.Subject{Client: g.Name, Route: g.Route, Target: target, Name: name}))
	})
}

func remember[T any](cache *sync.Map, key any, build func() T) T {
	value, ok := cache.Load(key)
	if !ok {
		value, _ = cache.LoadOrStore(key, build())
	}
	return as[T](value)
}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// View returns what a caller sees, or false once the config no longer knows it.
func (h *Hub) View(caller Caller, toolsets []string) (*catalog.View, bool) {
	if g := h.grant(caller, toolsets); g != nil {
		return g.view, true
	}
	return nil, false
}

// Admit applies a client's rate limit and block to a request that does not go through Do.
func (h *Hub) Admit(caller Caller) *source.RPCError {
	g := h.grant(caller, nil)
	refusal := g.admit()
	if refusal == nil {
		if err := h.freezes.Now().Check(caller.Route, caller.Name, false); err != nil {
			refusal = turnAway(http.StatusForbidden, err.Error())
		}
	}
	if refusal != nil {
		h.Refused(api.Event{Route: caller.Route, Client: caller.Name, Reason: refusal.Message})
	}
	return refusal
}

// admit accepts a nil grant.
func (g *grant) admit() *source.RPCError {
	if g == nil {
		return turnAway(http.StatusForbidden, keyRemoved)
	}
	if wait, err := g.limits.Allow(g.access.RateLimit); err != nil {
		refusal := turnAway(http.StatusTooManyRequests, err.Error())
		refusal.RetryAfter = wait
		return refusal
	}
	return nil
}
