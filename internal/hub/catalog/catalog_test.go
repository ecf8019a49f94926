package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/catalog"
	"hubd/internal/hub/config"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

func objects(texts ...string) (list []rawjson.Object) {
	for _, text := range texts {
		object, _ := rawjson.Parse([]byte(text))
		list = append(list, object)
	}
	return list
}

// build gives each upstream a tool that claims to read, one that does not, a prompt and a resource.
func build(t *testing.T, upstreams, expose string) *catalog.Catalog {
	t.Helper()
	cfg, err := config.Parse([]byte("upstreams: "+upstreams+"\nroutes: {main: {listen: ':4000', clients: {c: {key_hash: '"+config.HashKey("k")+"'}}, "+expose+"}}"), "hubd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var offers []*catalog.Offer
	for name, upstream := range cfg.Upstreams {
		offers = append(offers, &catalog.Offer{Name: name, Upstream: upstream, Naming: upstream.Naming, Catalog: &source.Catalog{
			Up:      true,
			Tools:   objects(`{"name":"set","annotations":{"destructiveHint":false}}`, `{"name":"get","annotations":{"readOnlyHint":true}}`),
			Prompts: objects(`{"name":"help"}`), Resources: objects(`{"uri":"` + strings.TrimSuffix(name, "_copy") + `://state"}`), Templates: objects(`{"uriTemplate":"shared://` + name + `/{id}"}`),
		}})
	}
	return catalog.Build(cfg, offers)
}

func view(c *catalog.Catalog, scope catalog.Scope) *catalog.View {
	scope.Route, scope.MayAsk = "main", func(*catalog.Tool) bool { return false }
	return c.View(scope)
}

// names marks writes with "!".
func names(v *catalog.View) string {
	var all []string
	for _, tool := range v.All() {
		all = append(all, tool.Name+map[bool]string{true: "!"}[tool.Write])
	}
	return strings.Join(all, " ")
}

const url = "url: 'http://127.0.0.1:1/mcp'"

func TestNamesKindsAndWarnings(t *testing.T) {
	for _, test := range []struct{ upstreams, expose, want, warning string }{
		{"{a: {" + url + "}}", "expose: {a: all}", "a_get a_set!", ""},
		{"{a: {" + url + "}}", "expose: {a: read}", "a_get", ""},
		{"{a: {" + url + "}}", "read_only: true, expose: {a: all}", "a_get", ""},
		{"{a: {" + url + ", prefix: ''}}", "expose: {a: ['s*', a_get]}", "set!", `"a_get" in routes.main.expose matches nothing`},
		{"{a: {" + url + ", read_tools: [set]}}", "expose: {a: all}", "a_get! a_set", ""},
		{"{a: {" + url + ", read_tools: []}}", "expose: {a: all}", "a_get! a_set!", ""},
		{"{a: {" + url + ", read_tools: ['*'], write_tools: [get]}}", "expose: {a: all}", "a_get! a_set", ""},
		{"{a: {" + url + "}, b: {" + url + ", prefix: a}}", "expose: {a: read, b: [get, set]}", "a_set!", "a_get collides between a and b"},
		{"{a: {" + url + "}, b: {" + url + ", prefix: a, rename: {get: fetch}}}", "expose: {a: read, b: [get]}", "a_get fetch", ""},
		{"{a: {" + url + "}, a_copy: {" + url + "}}", "expose: {a: read, a_copy: read}", "a_copy_get a_get", `"a://state" collides between a and a_copy, and a client that gets both reads it from a:`},
		{"{a: {" + url + "}, a_copy: {" + url + "}}", "expose: {a: read, a_copy: [get]}", "a_copy_get a_get", ""},
		{"{a: {" + url + ", prefix: " + strings.Repeat("p", 61) + ", rename: {get: get}}}", "expose: {a: all}", "get", "longer than 64"},
	} {
		c := build(t, test.upstreams, test.expose)
		warnings := strings.Join(c.Warnings, "\n")
		if got := names(view(c, catalog.Scope{})); got != test.want || !strings.Contains(warnings, test.warning) || test.warning == "" && warnings != "" {
			t.Errorf("%v gives %q and the warnings %q", test, got, warnings)
		}
	}
}

func TestNarrowingNeverWidens(t *testing.T) {
	c := build(t, "{a: {"+url+"}, b: {"+url+", prefix: bee}, c: {"+url+"}}", "expose: {a: all, b: read}")
	for want, scope := range map[string]catalog.Scope{
		"bee_get":        {Toolsets: []string{"bee", "c"}},
		"":               {Toolsets: []string{}},
		"a_set! bee_get": {Expose: map[string]config.Expose{"a": {Tools: config.Globs{"set"}}, "b": {All: true}, "c": {All: true}}},
	} {
		if got := names(view(c, scope)); got != want {
			t.Errorf("%+v gives %q, want %q", scope, got, want)
		}
	}
}

func TestResourcesComeOnlyWithAWholeUpstream(t *testing.T) {
	v := view(build(t, "{a: {"+url+"}, b: {"+url+"}, c: {"+url+"}}", "expose: {a: all, b: read, c: ['*']}"), catalog.Scope{})
	var owners []string
	for _, uri := range []string{"a://state", "shared://b/7", "b://linked", "c://state", "shared://c/7"} {
		owner := "nobody"
		if offer := v.Resource(uri); offer != nil {
			owner = offer.Name
		}
		owners = append(owners, owner)
	}
	if !slices.Equal(owners, []string{"a", "b", "b", "nobody", "nobody"}) || v.Prompt("b_help") == nil || v.Prompt("c_help") != nil {
		t.Errorf("the resources go to %v, and the prompts are %v", owners, v.Prompts)
	}
}

func TestANameWithOddCharactersIsReported(t *testing.T) {
	offer := &catalog.Offer{Name: "a", Naming: config.Naming{Prefix: new("")}, Catalog: &source.Catalog{Up: true, Tools: objects(`{"name":"Get_state-2"}`, `{"name":"get state"}`)}}
	if warnings := catalog.Build(&config.Config{}, []*catalog.Offer{offer}).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], `"get state"`) {
		t.Errorf("the warnings are %q", warnings)
	}
}
