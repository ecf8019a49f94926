package hub

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
)

// Status is the hub's health. While the store is away it holds what is known without it.
func (h *Hub) Status(ctx context.Context) api.Status {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	s, now := h.state.Load(), time.Now()
	status := api.Status{
		Name: s.Config.Name, Started: h.started.UTC(), Now: now.UTC(), Ready: h.Ready(), Journal: h.Journal.Status(ctx),
		Warnings: s.catalog.Warnings, Freezes: h.freezes.Now(), HeldTools: len(s.held), Traffic: h.traffic.Read(now),
	}
	status.Pending, _ = h.jobs.Pending(ctx) // the journal's status tells of a store that is away
	for _, rule := range s.Config.Rules {
		status.Rules = append(status.Rules, h.Masker.Text(rule.Then+" when "+rule.When))
	}
	for _, offer := range s.catalog.Offers {
		if offer.Name != config.HubName {
			offered := offer.Catalog
			status.Upstreams = append(status.Upstreams, api.UpstreamStatus{
				Name: offer.Name, Up: offered.Up, Since: offered.Since, Transport: offered.Transport, Protocol: offered.Protocol, LastError: offered.LastError,
				Tools: len(s.catalog.Tools(offer.Name)), Masked: offer.Masked(), Traffic: h.upstreamMeter(offer.Name).Read(now),
			})
		}
	}
	for _, caller := range h.callers(s) {
		client, access := h.client(caller), s.access(caller)
		status.Clients = append(status.Clients, api.ClientStatus{
			Route: caller.Route, Name: caller.Name, Trusted: access.Trusted, Looping: client.limits.Looping(),
			Blocked: h.freezes.Now().Check(caller.Route, caller.Name, false) != nil,
			Budget:  client.limits.Budget(ctx, access.Budget), Traffic: client.meter.Read(now),
		})
	}
	return status
}

// Live is what this replica is doing now.
func (h *Hub) Live() api.Live {
	live := api.Live{Calls: h.inFlight.oldest(), Runs: h.jobs.Progress()}
	if err := h.Journal.Err(); err != nil {
		live.JournalError = h.Masker.Text(err.Error())
	}
	return live
}

// callers are the config's clients and the OIDC clients seen so far, sorted.
func (h *Hub) callers(s *state) []Caller {
	callers := map[string]Caller{}
	for routeName, route := range s.Config.Routes {
		for name, client := range route.Clients {
			caller := Caller{Route: routeName, Name: name, Key: hex.EncodeToString(client.KeyHash[0][:])}
			callers[caller.stored()] = caller
		}
	}
	for _, value := range h.clients.Range {
		if caller := as[*client](value).caller; caller.Issuer != "" && s.access(caller) != nil {
			callers[caller.stored()] = caller
		}
	}
	return slices.SortedFunc(maps.Values(callers), func(a, b Caller) int { return cmp.Compare(a.stored(), b.stored()) })
}

// findClient takes NAME or ROUTE/NAME. It also finds an OIDC client not seen yet, and a blocked one that the config has dropped.
func (h *Hub) findClient(name string) (Caller, error) {
	s := h.state.Load()
	known := h.callers(s)
	for routeName, route := range s.Config.Routes {
		if own := strings.TrimPrefix(name, routeName+"/"); route.OIDC != nil && strings.HasSuffix(own, "@"+route.OIDC.Issuer) {
			known = append(known, Caller{Route: routeName, Name: own, Issuer: route.OIDC.Issuer})
		}
	}
	for _, freeze := range h.freezes.Now() {
		known = append(known, Caller{Route: freeze.Route, Name: freeze.Client})
	}
	var found Caller
	for _, caller := range known {
		switch {
		case caller.Name != name && caller.stored() != name, caller.stored() == found.stored():
		case found.Name != "":
			return found, invalid("more than one route has a client %q: write %s or %s", name, found.stored(), caller.stored())
		default:
			found = caller
		}
	}
	if found.Name == "" {
		return found, notFound("there is no client %.80q: `hubtui clients` lists them", name)
	}
	return found, nil
}
