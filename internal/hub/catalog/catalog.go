// Package catalog turns what the sources offer into what each client sees: public
// names, read or write, exposure. Everything in it is built once and never changed.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// Clients add their own prefix to a tool's name, and some then allow only 64 characters.
const (
	longName    = 48
	maxToolName = 64
)

var plainName = regexp.MustCompile(`^[\w-]+$`)

// Offer is one source and what it offers now.
type Offer struct {
	Name    string
	Source  source.Source
	Catalog *source.Catalog
	Naming  config.Naming
	// Upstream is nil for a built-in source.
	Upstream *config.Upstream
	// Hidden tools wait for an operator, and so do Demoted ones, which count as writes meanwhile.
	Hidden, Demoted map[string]bool
}

// Masked reports whether secrets are masked in the source's replies.
func (o *Offer) Masked() bool { return o.Upstream == nil || *o.Upstream.Mask }

func (o *Offer) prefix() string {
	if *o.Naming.Prefix == "" {
		return ""
	}
	return *o.Naming.Prefix + "_"
}

// Tool is a tool or a prompt under its public name.
type Tool struct {
	Name string
	// Own is the source's name for it.
	Own        string
	Offer      *Offer
	Write      bool
	Definition rawjson.Object
}

// ReadOnlyHint reports whether a tool's definition claims that it changes nothing.
func ReadOnlyHint(definition rawjson.Object) bool {
	return definition.Object("annotations").True("readOnlyHint")
}

// PublicName is what clients call the source's tool or prompt.
func (o *Offer) PublicName(own string) string { return cmp.Or(o.Naming.Rename[own], o.prefix()+own) }

func (o *Offer) named(definition rawjson.Object) *Tool {
	tool := &Tool{Own: definition.Text("name"), Offer: o}
	tool.Name = o.PublicName(tool.Own)
	tool.Definition = definition.With("name", rawjson.Quote(tool.Name))
	return tool
}

func (o *Offer) isWrite(tool *Tool) bool {
	switch upstream := o.Upstream; {
	case upstream != nil && upstream.WriteTools.Match(tool.Own):
		return true
	case upstream != nil && upstream.ReadTools != nil:
		return !upstream.ReadTools.Match(tool.Own)
	}
	return o.Demoted[tool.Own] || !ReadOnlyHint(tool.Definition)
}

// Catalog is every route's offer.
type Catalog struct {
	// Offers are sorted by name.
	Offers []*Offer
	// Warnings name what was left out, and config entries that match nothing.
	Warnings []string

	tools, prompts map[string][]*Tool
	routes         map[string]*route
	stale          chan struct{}
}

type route struct {
	*config.Route

	tools, prompts []*Tool
}

// Build names and sorts out the offers for every route of the config.
func Build(cfg *config.Config, offers []*Offer) *Catalog {
	c := &Catalog{
		Offers: slices.SortedFunc(slices.Values(offers), func(a, b *Offer) int { return cmp.Compare(a.Name, b.Name) }),
		tools:  map[string][]*Tool{}, prompts: map[string][]*Tool{}, routes: map[string]*route{}, stale: make(chan struct{}),
	}
	for _, offer := range c.Offers {
		c.add(offer)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Routes)) {
		c.addRoute(name, cfg.Routes[name])
	}
	c.addRoute(api.OperatorRoute, &config.Route{Expose: map[string]config.Expose{config.OpsName: {All: true}}})
	return c
}

// Supersede marks every view of the catalog stale.
func (c *Catalog) Supersede() { close(c.stale) }

// Stale closes when a newer catalog has replaced this one.
func (c *Catalog) Stale() <-chan struct{} { return c.stale }

// Offer returns the source of that name, or nil.
func (c *Catalog) Offer(name string) *Offer {
	if i := slices.IndexFunc(c.Offers, func(o *Offer) bool { return o.Name == name }); i >= 0 {
		return c.Offers[i]
	}
	return nil
}

// Tools returns a source's tools, whoever gets them.
func (c *Catalog) Tools(source string) []*Tool { return c.tools[source] }

func (c *Catalog) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

func (c *Catalog) add(offer *Offer) {
	for _, warning := range offer.Catalog.Warnings {
		c.warn("%s: %s", offer.Name, warning)
	}
	for _, definition := range offer.Catalog.Tools {
		tool := offer.named(definition)
		tool.Write = offer.isWrite(tool)
		switch {
		case offer.Hidden[tool.Own]:
			continue
		case len(tool.Name) > maxToolName:
			c.warn("%s: %.200s is left out, since its name is longer than %d characters: shorten it with `rename`", offer.Name, tool.Name, maxToolName)
			continue
		case len(tool.Name) > longName:
			c.warn("%s: the name %s is too long for some clients: shorten it with `rename`", offer.Name, tool.Name)
		case !plainName.MatchString(tool.Name):
			c.warn("%s: the name %q has characters that some clients refuse: use `rename`, with letters, digits, _ and -", offer.Name, tool.Name)
		}
		c.tools[offer.Name] = append(c.tools[offer.Name], tool)
	}
	for _, definition := range offer.Catalog.Prompts {
		c.prompts[offer.Name] = append(c.prompts[offer.Name], offer.named(definition))
	}
	c.warnUnmatched(offer, "rename", slices.Sorted(maps.Keys(offer.Naming.Rename)))
	if offer.Upstream != nil {
		c.warnUnmatched(offer, "read_tools", offer.Upstream.ReadTools)
		c.warnUnmatched(offer, "write_tools", offer.Upstream.WriteTools)
	}
}

func (c *Catalog) warnUnmatched(offer *Offer, key string, patterns config.Globs) {
	for i, pattern := range patterns {
		matches := func(definition rawjson.Object) bool { return patterns[i : i+1].Match(definition.Text("name")) }
		if offer.Catalog.Up && !slices.ContainsFunc(offer.Catalog.Tools, matches) && !slices.ContainsFunc(offer.Catalog.Prompts, matches) {
			c.warn("%s: %q in %s matches nothing: use the tool's own name, without prefix", offer.Name, pattern, key)
		}
	}
}

func (c *Catalog) addRoute(name string, settings *config.Route) {
	r := &route{Route: settings}
	uris := map[string]*Offer{}
	for _, offer := range c.Offers {
		expose := settings.Expose[offer.Name]
		for _, tool := range c.tools[offer.Name] {
			if tool.accompanies() || exposes(expose, tool) && (!settings.ReadOnly || !tool.Write) {
				r.tools = append(r.tools, tool)
			}
		}
		if whole(expose) {
			r.prompts = append(r.prompts, c.prompts[offer.Name]...)
			c.claimURIs(name, offer, uris)
		}
		c.warnUnmatched(offer, "routes."+name+".expose", expose.Tools)
		for _, client := range slices.Sorted(maps.Keys(settings.Clients)) {
			c.warnUnmatched(offer, "routes."+name+".clients."+client+".expose", settings.Clients[client].Expose[offer.Name].Tools)
		}
	}
	r.tools, r.prompts = c.withoutCollisions(name, r.tools), c.withoutCollisions(name, r.prompts)
	c.routes[name] = r
}

// claimURIs reports the resources and templates that an earlier source on the route has too, once for each such source.
func (c *Catalog) claimURIs(route string, offer *Offer, owners map[string]*Offer) {
	reported := map[*Offer]bool{offer: true}
	claim := func(definitions []rawjson.Object, key string) {
		for _, definition := range definitions {
			uri := definition.Text(key)
			if owner := owners[uri]; owner == nil {
				owners[uri] = offer
			} else if !reported[owner] {
				reported[owner] = true
				c.warn("routes.%s: the resource %.200q collides between %s and %s, and a client that gets both reads it from %[3]s: expose one of them by a list of tools, or on another route",
					route, uri, owner.Name, offer.Name)
			}
		}
	}
	claim(offer.Catalog.Resources, "uri")
	claim(offer.Catalog.Templates, "uriTemplate")
}

func exposes(expose config.Expose, tool *Tool) bool {
	return expose.All || expose.Read && !tool.Write || expose.Tools.Match(tool.Own)
}

// whole reports whether prompts and resources come with the tools.
func whole(expose config.Expose) bool { return expose.All || expose.Read }

// withoutCollisions sorts by name. Of two upstreams' tools with one name neither is served,
// since a call meant for one could reach the other; a built-in tool keeps its name.
func (c *Catalog) withoutCollisions(route string, tools []*Tool) []*Tool {
	byName := map[string][]*Tool{}
	for _, tool := range tools {
		byName[tool.Name] = append(byName[tool.Name], tool)
	}
	var kept []*Tool
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		rivals := byName[name]
		if len(rivals) > 1 {
			var owners []string
			for _, rival := range rivals {
				owners = append(owners, rival.Offer.Name)
			}
			c.warn("routes.%s: the name %s collides between %s, and no upstream gets it: use `rename` or `prefix`", route, name, strings.Join(owners, " and "))
			rivals = slices.DeleteFunc(rivals, func(t *Tool) bool { return t.Offer.Upstream != nil })
		}
		if len(rivals) == 1 {
			kept = append(kept, rivals[0])
		}
	}
	return kept
}

// The hub's own tools, by their own names. All but AskTool come unasked with the tools that need them.
const (
	WaitTool   = "wait"
	CancelTool = "cancel"
	JobsTool   = "jobs"
	PageTool   = "page"
	AskTool    = "ask"
)

// Is reports whether this is the hub's own tool of that name.
func (t *Tool) Is(own string) bool { return t.Offer.Name == config.HubName && t.Own == own }

func (t *Tool) accompanies() bool { return t.Offer.Name == config.HubName && t.Own != AskTool }

// Gated reports whether the tool is subject to rules and approval. Those that only serve a client's own jobs and results are not.
func (t *Tool) Gated() bool { return !t.accompanies() }
