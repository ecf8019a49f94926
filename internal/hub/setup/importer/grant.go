package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// grant is what one client gets of one upstream.
type grant struct {
	// everything is every tool, and prompts and resources too.
	everything bool
	// tools are names and globs, and except are those among them that a rule must deny.
	tools, except []string
}

func (g grant) union(other grant) grant {
	tools := slices.Concat(g.tools, other.tools)
	if slices.Contains(tools, "*") {
		tools = []string{"*"}
	}
	slices.Sort(tools)
	return grant{everything: g.everything || other.everything, tools: slices.Compact(tools)}
}

// describe names the tools as a client sees them. It returns "" for none.
func (g grant) describe(prefix string) string {
	if prefix != "" {
		prefix += "_"
	}
	names := func(tools []string) string {
		var quoted []string
		for _, tool := range tools {
			quoted = append(quoted, strings.Trim(strconv.Quote(prefix+tool), `"`))
		}
		return strings.Join(quoted, " ")
	}
	switch {
	case g.everything:
		return names([]string{"*"})
	case len(g.except) > 0:
		return names(g.tools) + " but not " + names(g.except)
	}
	return names(g.tools)
}

// grant gives a client the next of its route's upstreams.
func (d *draft) grant(r *route, c *client, g grant) {
	u := r.upstreams[len(c.grants)]
	c.grants = append(c.grants, g)
	if len(g.except) == 0 {
		return
	}
	var tests []string
	for _, glob := range g.except {
		if isGlob(glob) {
			pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(glob))
			tests = append(tests, fmt.Sprintf("mcp.tool.name.matches(%q)", "^"+pattern+"$"))
		} else {
			tests = append(tests, fmt.Sprintf("mcp.tool.name == %q", glob))
		}
	}
	d.denials = append(d.denials, fmt.Sprintf("route == %q && client == %q && mcp.tool.target == %q && (%s)",
		r.name, c.name, u.name, strings.Join(tests, " || ")))
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?") }
