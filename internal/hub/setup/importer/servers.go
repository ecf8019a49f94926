package importer

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"hubd/internal/hub/config/tree"
	"hubd/internal/hub/setup/scaffold"
)

// convertServers puts the servers of one client's file behind one route on loopback.
func (d *draft) convertServers(root *value) {
	servers := root.get("mcpServers", "servers")
	if !servers.present() {
		servers = root.get("mcp").get("servers")
	}
	for _, project := range root.get("projects").unread() {
		if own := project.get("mcpServers"); len(own.unread()) > 0 {
			d.note(own, "the servers of the project %q are left out, since every agent would get them: import them from a file of their own", project.key)
		}
		if off := project.get("disabledMcpServers"); len(off.items()) > 0 {
			d.note(off, "the project %q turns off %q, which hubd cannot do for one project: give it a client with a narrower expose", project.key, off.texts())
		}
	}
	r := &route{name: "main", listen: scaffold.DefaultListen}
	d.routes = append(d.routes, r)
	d.admitAgents(r)
	for _, server := range servers.unread() {
		if disabled(root, server) {
			d.note(server, "%q is left out, since it is disabled", server.key)
			continue
		}
		g := serverGrant(server)
		u := d.addTarget(server, &upstream{target: server.key, prefix: cleanName(server.key, "server")}, "server", func() ([]field, error) {
			return d.serverFields(server)
		})
		if u != nil {
			r.upstreams = append(r.upstreams, u)
		}
		for _, c := range r.clients {
			if before := g.describe(""); before != "" {
				c.before = append(c.before, before+" of "+strconv.Quote(server.key))
			}
			if u != nil {
				d.grant(r, c, g)
			}
		}
	}
}

// disabled also reads the lists of servers at the top of Gemini's settings.
func disabled(root, server *value) bool {
	mcp := root.get("mcp")
	for _, only := range []*value{mcp.get("allowed"), root.get("allowMCPServers")} {
		if only.present() && !slices.Contains(only.texts(), server.key) {
			return true
		}
	}
	return server.get("disabled").text() == "true" || server.get("enabled").text() == "false" ||
		slices.Contains(append(mcp.get("excluded").texts(), root.get("excludeMCPServers").texts()...), server.key)
}

// addTarget adds an upstream with the fields that convert returns. One that is left out keeps no secret files.
func (d *draft) addTarget(at *value, u *upstream, suffix string, convert func() ([]field, error)) *upstream {
	kept := len(d.secrets)
	var err error
	if u.fields, err = convert(); err != nil {
		d.note(at, "%q is left out: %v", u.target, err)
	} else if added := d.addUpstream(at, u, suffix); added != nil {
		return added
	}
	d.secrets = d.secrets[:kept]
	return nil
}

// serverGrant reads the tool filters of Gemini, Copilot, Roo and their like.
func serverGrant(server *value) grant {
	g := grant{tools: []string{"*"}, except: append(server.get("disabledTools").texts(), server.get("excludeTools").texts()...)}
	for _, key := range []string{"includeTools", "enabledTools", "allowedTools", "tools"} {
		switch only := server.get(key); {
		case !only.present():
		case slices.Contains(g.tools, "*"):
			g.tools = only.texts()
		case !slices.Contains(only.texts(), "*"):
			g.tools = slices.DeleteFunc(g.tools, func(tool string) bool { return !slices.Contains(only.texts(), tool) })
		}
	}
	g.everything = slices.Contains(g.tools, "*") && len(g.except) == 0
	return g
}

// commandWords splits a whole command line, which Cursor takes in `command`, unless it starts with a path or has quotes.
func commandWords(program, args *value) []*value {
	words := strings.Fields(program.text())
	if len(words) < 2 || args.present() || strings.Contains(words[0], "/") || strings.ContainsAny(program.text(), `"'\`) {
		return append(program.items(), args.items()...)
	}
	var values []*value
	for _, word := range words {
		values = append(values, child(program.key, program.line, &tree.Node{Kind: tree.Scalar, Text: word}))
	}
	return values
}

func (d *draft) serverFields(server *value) (fields []field, err error) {
	kind := server.get("type", "transport").text()
	switch address, program := server.get("url", "serverUrl", "httpUrl"), server.get("command"); {
	case address.present():
		fields, err = d.remote(server.key, d.withDefaults(address), server.get("headers").unread())
		if kind == "sse" {
			fields = append(fields, text("transport", "sse"))
		}
	case program.present():
		fields, err = d.command(server.key, commandWords(program, server.get("args")), server.get("env").unread())
		// A project's file starts its servers in the project.
		if dir := server.get("cwd"); dir.present() {
			folder := d.withDefaults(dir)
			if filepath.IsLocal(folder) && folder[0] != '~' {
				folder = filepath.Join(d.workspace(), folder)
			}
			fields = append(fields, text("dir", d.path(folder)))
		} else if d.workspace() != filepath.Dir(d.source) || filepath.Base(d.source) == ".mcp.json" {
			fields = append(fields, text("dir", d.path(d.workspace())))
		}
	default:
		return nil, errors.New("it has neither a command nor a url")
	}
	server.skip("description", "version", "gallery")
	d.noteKeys(server, ": list the tools that only read in read_tools, and allow others in rules", "autoApprove", "alwaysAllow")
	d.noteUnread(server, "")
	return fields, err
}
