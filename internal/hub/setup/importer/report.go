package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (d *draft) report(result *Result) string {
	var out strings.Builder
	out.WriteString("Each client's tools (* is any name):\n")
	for _, r := range d.routes {
		d.reportRoute(&out, r)
	}
	if len(result.Notes) == 0 {
		out.WriteString("\nEverything was carried over.\n")
	} else {
		fmt.Fprintf(&out, "\nNot carried over as it was:\n  %s\n", strings.Join(result.Notes, "\n  "))
	}
	if len(d.secrets) > 0 {
		fmt.Fprintf(&out, "\nSecrets that stood in the file are now also in %s, for their owner's eyes only.\n", d.secretsDir)
	}
	out.WriteString(`
What is new:
  A tool that is not known to be a read waits for approval. Give an upstream read_tools, or a client trusted: true.
  A client that can ask for a write also gets hub_wait, hub_cancel and hub_jobs.
  A route that is reached by a name other than localhost needs that name in its hosts.
`)
	for _, connections := range d.connections {
		out.WriteString("\n" + connections)
	}
	return out.String()
}

// reportRoute lists clients together when they are alike.
func (d *draft) reportRoute(out *strings.Builder, r *route) {
	var changes []string
	clients := map[string][]string{}
	for _, c := range r.clients {
		var after []string
		for i, g := range c.grants {
			after = append(after, g.describe(r.upstreams[i].prefix))
		}
		change := fmt.Sprintf("    before  %s\n    after   %s\n", joinTools(c.before), joinTools(after))
		if clients[change] == nil {
			changes = append(changes, change)
		}
		clients[change] = append(clients[change], c.name)
	}
	for _, change := range changes {
		fmt.Fprintf(out, "  %s on route %s (%s)\n%s", strings.Join(clients[change], ", "), r.name, r.listen, change)
	}
}

func joinTools(tools []string) string {
	return cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(tools), func(s string) bool { return s == "" }), ", "), "none")
}
