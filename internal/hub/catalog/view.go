package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/yosida95/uritemplate/v3"

	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
)

// Scope is who looks.
type Scope struct {
	Route string
	// Expose and Toolsets narrow the route's offer, unless they are nil.
	Expose   map[string]config.Expose
	Toolsets []string
	// MayAsk reports whether a rule can hold a call of the tool.
	MayAsk func(*Tool) bool
}

// View is what one client sees. The lists hold definitions with public names, sorted.
type View struct {
	Tools, Prompts, Resources, Templates []rawjson.Object
	Instructions                         string
	Completions                          bool

	tools, prompts []*Tool
	// down are the client's sources that cannot be reached, and readable those whose resources it gets.
	down, readable []*Offer
	resources      map[string]*Offer
	templates      []template
	stale          <-chan struct{}
	encoded        sync.Map
}

type template struct {
	*uritemplate.Template

	offer *Offer
}

func (s *Scope) exposure(r *route, offer *Offer) (byRoute, byClient config.Expose) {
	byRoute = r.Expose[offer.Name]
	switch {
	case s.Toolsets != nil && !slices.Contains(s.Toolsets, offer.Name) && !slices.Contains(s.Toolsets, *offer.Naming.Prefix):
		return byRoute, config.Expose{}
	case s.Expose != nil:
		return byRoute, s.Expose[offer.Name]
	}
	return byRoute, byRoute
}

// View builds a client's view of a route, which must exist.
func (c *Catalog) View(scope Scope) *View {
	r := c.routes[scope.Route]
	v := &View{stale: c.stale, resources: map[string]*Offer{}}
	mayGetJob := false
	for _, offer := range c.Offers {
		byRoute, byClient := scope.exposure(r, offer)
		if whole(byRoute) && whole(byClient) {
			v.addResources(offer)
		}
		if !offer.Catalog.Up && some(byRoute) && some(byClient) {
			// Its jobs outlive its outage, and must stay within reach.
			mayGetJob = mayGetJob || !r.ReadOnly && !byRoute.Read && !byClient.Read
			v.down = append(v.down, offer)
		}
	}
	for _, tool := range r.tools {
		if _, byClient := scope.exposure(r, tool.Offer); tool.Gated() && exposes(byClient, tool) {
			v.tools = append(v.tools, tool)
			mayGetJob = mayGetJob || tool.Write || scope.MayAsk(tool)
		}
	}
	mayGetResult := len(v.tools) > 0 || len(v.down) > 0
	for _, tool := range r.tools {
		if !tool.Gated() && (mayGetJob || mayGetResult && tool.Is(PageTool)) {
			v.tools = append(v.tools, tool)
		}
	}
	slices.SortFunc(v.tools, func(a, b *Tool) int { return cmp.Compare(a.Name, b.Name) })
	v.prompts = slices.DeleteFunc(slices.Clone(r.prompts), func(p *Tool) bool { return !slices.Contains(v.readable, p.Offer) })
	v.Tools, v.Prompts = definitions(v.tools), definitions(v.prompts)
	sortBy(v.Resources, "uri")
	sortBy(v.Templates, "uriTemplate")
	return v
}

func some(expose config.Expose) bool { return whole(expose) || len(expose.Tools) > 0 }

func definitions(tools []*Tool) []rawjson.Object {
	list := make([]rawjson.Object, len(tools))
	for i, tool := range tools {
		list[i] = tool.Definition
	}
	return list
}

func sortBy(definitions []rawjson.Object, key string) {
	slices.SortStableFunc(definitions, func(a, b rawjson.Object) int { return slices.Compare(a.Get(key), b.Get(key)) })
}

// addResources keeps URIs as they are, since results link to them. The first source by name gets a shared one.
func (v *View) addResources(offer *Offer) {
	v.readable = append(v.readable, offer)
	v.Completions = v.Completions || offer.Catalog.Completions
	if text := offer.Catalog.Instructions; text != "" {
		if offer.prefix() != "" {
			text = "For the tools named " + offer.prefix() + "*:\n" + text
		}
		v.Instructions = strings.TrimPrefix(v.Instructions+"\n\n"+text, "\n\n")
	}
	for _, definition := range offer.Catalog.Resources {
		if uri := definition.Text("uri"); v.resources[uri] == nil {
			v.resources[uri] = offer
			v.Resources = append(v.Resources, definition)
		}
	}
	for _, definition := range offer.Catalog.Templates {
		text := definition.Text("uriTemplate")
		if v.resources[text] != nil {
			continue
		}
		v.resources[text] = offer
		v.Templates = append(v.Templates, definition)
		if parsed, err := uritemplate.New(text); err == nil {
			v.templates = append(v.templates, template{parsed, offer})
		}
	}
}

// Stale closes when the view is superseded.
func (v *View) Stale() <-chan struct{} { return v.stale }

// Encoded remembers what build returns for that key.
func (v *View) Encoded(key string, build func() []byte) []byte {
	value, ok := v.encoded.Load(key)
	if !ok {
		value, _ = v.encoded.LoadOrStore(key, build())
	}
	encoded, _ := value.([]byte)
	return encoded
}

// All returns the client's tools, sorted.
func (v *View) All() []*Tool { return v.tools }

// Tool returns the tool with that public name, or nil.
func (v *View) Tool(name string) *Tool { return find(v.tools, name) }

// Prompt returns the prompt with that public name, or nil.
func (v *View) Prompt(name string) *Tool { return find(v.prompts, name) }

func find(sorted []*Tool, name string) *Tool {
	if i, ok := slices.BinarySearchFunc(sorted, name, func(t *Tool, name string) int { return cmp.Compare(t.Name, name) }); ok {
		return sorted[i]
	}
	return nil
}

// Down returns the client's unreachable source that a tool of that name would belong to, or nil.
func (v *View) Down(name string) *Offer {
	for _, offer := range v.down {
		if strings.HasPrefix(name, offer.prefix()) {
			return offer
		}
		for _, renamed := range offer.Naming.Rename {
			if renamed == name {
				return offer
			}
		}
	}
	return nil
}

// Unread names the sources whose resources the client would get, if they could be reached.
func (v *View) Unread() (names []string) {
	for _, offer := range v.readable {
		if !offer.Catalog.Up {
			names = append(names, offer.Name)
		}
	}
	return names
}

// Resource returns the source of a URI or URI template, or nil. A URI that nobody lists,
// such as a link in a result, goes to the one source that uses its scheme, or to the only one with resources.
func (v *View) Resource(uri string) *Offer {
	if offer := v.resources[uri]; offer != nil {
		return offer
	}
	for _, t := range v.templates {
		if t.Regexp().MatchString(uri) {
			return t.offer
		}
	}
	scheme, _, _ := strings.Cut(uri, ":")
	for _, prefix := range []string{scheme + ":", ""} {
		var owners []*Offer
		for known, offer := range v.resources {
			if strings.HasPrefix(known, prefix) && !slices.Contains(owners, offer) {
				owners = append(owners, offer)
			}
		}
		if len(owners) == 1 {
			return owners[0]
		}
	}
	return nil
}
