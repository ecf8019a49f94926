package hub

import (
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/jobs"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/policy"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// Setup is a config and what was made from it.
type Setup struct {
	Config *config.Config
	Rules  *policy.Rules
	// Sources are the upstreams and ops, by name.
	Sources map[string]source.Source
}

// state is the setup and what its sources offer. A call uses one state from start to end.
type state struct {
	Setup

	catalog *catalog.Catalog
	held    []api.Pin
	// keys finds a client's name by route and key hash.
	keys   map[[2]string]string
	grants sync.Map
	// narrowed counts the grants that were made for toolsets.
	narrowed atomic.Int64
}

// maskedCatalog remembers a source's catalog with its secrets masked.
type maskedCatalog struct {
	plain, masked *source.Catalog
	settings      *config.Upstream
}

// Config returns the config in force.
func (h *Hub) Config() *config.Config { return h.state.Load().Config }

// Configure puts a setup in force, and ends the waiting jobs of keys that it no longer has.
func (h *Hub) Configure(setup Setup) {
	h.building.Lock()
	defer h.building.Unlock()
	next := h.buildLocked(setup)
	// If this fails, each job is still checked when it is approved and before it runs.
	_ = h.Journal.Commit(func(tx *journal.Tx) error {
		jobs.MarkStaleWhere(tx, func(job *jobs.Job) string {
			if next.access(callerOf(job)) == nil {
				return keyRemoved
			}
			return ""
		})
		return nil
	})
}

// Refresh tells the hub that a source's catalog has changed. It does not block.
func (h *Hub) Refresh() {
	select {
	case h.refresh <- struct{}{}:
	default:
	}
}

func (h *Hub) keepFresh(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.refresh:
			h.building.Lock()
			h.rebuildLocked(ctx)
			h.building.Unlock()
		}
	}
}

func (h *Hub) rebuildLocked(ctx context.Context) {
	if h.pinsChanged.Swap(false) && h.pins.Load(ctx) != nil {
		h.pinsChanged.Store(true)
	}
	h.buildLocked(h.state.Load().Setup)
}

func (h *Hub) buildLocked(setup Setup) *state {
	next := &state{Setup: setup, keys: map[[2]string]string{}}
	for routeName, route := range setup.Config.Routes {
		for name, client := range route.Clients {
			for _, hash := range client.KeyHash {
				next.keys[[2]string{routeName, hex.EncodeToString(hash[:])}] = name
			}
		}
	}
	offers := []*catalog.Offer{{Name: config.HubName, Source: h.own, Catalog: h.own.Catalog(), Naming: config.Naming{Prefix: new(config.HubName)}}}
	for _, name := range slices.Sorted(maps.Keys(setup.Sources)) {
		offer := &catalog.Offer{Name: name, Source: setup.Sources[name], Catalog: setup.Sources[name].Catalog(), Upstream: setup.Config.Upstreams[name]}
		if offer.Upstream == nil {
			offer.Naming = setup.Config.Ops.Naming
		} else {
			offer.Naming = offer.Upstream.Naming
			next.held = append(next.held, h.reviewLocked(offer)...)
		}
		offers = append(offers, offer)
	}
	next.catalog = catalog.Build(setup.Config, offers)

	var warned []string
	if previous := h.state.Swap(next); previous != nil {
		previous.catalog.Supersede()
		warned = previous.catalog.Warnings
	}
	for _, warning := range next.catalog.Warnings {
		if !slices.Contains(warned, warning) {
			h.Log.Warn(warning)
		}
	}
	return next
}

// reviewLocked records an upstream's change of health and of definitions, and masks its catalog.
func (h *Hub) reviewLocked(offer *catalog.Offer) []api.Pin {
	held, err := h.pins.Review(offer)
	if err != nil {
		h.Log.Error("could not record tool definitions", "upstream", offer.Name, "error", err)
	}
	known := h.offers[offer.Name]
	if now := offer.Catalog; known.plain != now || known.settings != offer.Upstream {
		if !now.Since.IsZero() && (known.plain == nil || known.plain.Since.IsZero() || known.plain.Up != now.Up) {
			event := &api.Event{Type: api.TypeUpstream, Outcome: api.OutcomeUp, Upstream: offer.Name}
			if !now.Up {
				event.Outcome, event.Reason = api.OutcomeDown, h.label(now.LastError, maxReason)
			} else if known.plain != nil && !known.plain.Since.IsZero() {
				event.Reason = "it answers again, after " + now.Since.Sub(known.plain.Since).Abs().Round(time.Second).String()
			}
			h.Journal.Record(event)
		}
		known = maskedCatalog{plain: now, masked: h.maskCatalog(offer), settings: offer.Upstream}
		h.offers[offer.Name] = known
	}
	offer.Catalog = known.masked
	return held
}

func (h *Hub) maskCatalog(offer *catalog.Offer) *source.Catalog {
	masked := *offer.Catalog
	masked.LastError, masked.Warnings = h.Masker.Text(masked.LastError), h.maskAll(masked.Warnings)
	if !offer.Masked() {
		return &masked
	}
	masked.Instructions = h.Masker.Text(masked.Instructions)
	for _, list := range []*[]rawjson.Object{&masked.Tools, &masked.Prompts, &masked.Resources, &masked.Templates} {
		*list = slices.Clone(*list)
		for i, definition := range *list {
			(*list)[i] = h.maskMembers(definition, "name")
		}
	}
	return &masked
}

// Changed closes when the config in force, or what the sources offer, next changes.
func (h *Hub) Changed() <-chan struct{} { return h.state.Load().catalog.Stale() }
