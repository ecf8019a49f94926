package importer

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hubd/internal/hub/config"
	"hubd/internal/hub/setup/scaffold"
)

// draft is the config being built.
type draft struct {
	source, configDir, secretsDir string
	// portable makes the paths under configDir relative.
	portable bool

	settings  []field
	upstreams []*upstream
	routes    []*route
	denials   []string

	secrets []secretFile
	notes   []note
	// connections tell the holders of fresh keys how to connect.
	connections []string
}

// field is a key with its value already written as YAML, or with fields below it.
type field struct {
	key, yaml string
	below     []field
}

func text(key, value string) field { return field{key: key, yaml: scaffold.YAML(value)} }

func list(key string, values []string) field { return field{key: key, yaml: scaffold.YAMLList(values)} }

func section(key string, below ...field) field { return field{key: key, below: below} }

type upstream struct {
	// target is its name in the source, and prefix what clients saw before its tools' names.
	name, target, prefix string
	fields               []field
}

type route struct {
	name, listen string
	fields       []field
	upstreams    []*upstream
	clients      []*client
}

type client struct {
	name   string
	hashes []string
	fields []field
	// grants are what it gets of each of its route's upstreams, in their order.
	grants []grant
	// before is what it could call in the source.
	before []string
}

type note struct {
	line int
	text string
}

func newDraft(opts Options) (*draft, error) {
	configDir := filepath.Dir(opts.Output)
	d := &draft{source: opts.Source, configDir: configDir, portable: opts.Output != ""}
	d.secretsDir = cmp.Or(opts.SecretsDir, filepath.Join(configDir, "secrets"))
	for _, path := range []*string{&d.source, &d.configDir, &d.secretsDir} {
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *draft) note(at *value, format string, args ...any) {
	d.notes = append(d.notes, note{at.line, fmt.Sprintf(format, args...)})
}

// noteKeys names those of the keys that are there, and reports whether any is.
func (d *draft) noteKeys(in *value, consequence string, keys ...string) (found bool) {
	for _, key := range keys {
		if v := in.get(key); v.present() {
			d.note(v, "%q is not carried over%s", key, consequence)
			found = true
		}
	}
	return found
}

// noteUnread names the keys that nothing has read, and reports whether there are any.
func (d *draft) noteUnread(in *value, consequence string) bool {
	var keys []string
	for _, v := range in.unread() {
		keys = append(keys, v.key)
	}
	return d.noteKeys(in, consequence, keys...)
}

func (d *draft) sortedNotes() []string {
	slices.SortFunc(d.notes, func(a, b note) int { return cmp.Or(a.line-b.line, strings.Compare(a.text, b.text)) })
	var lines []string
	for _, n := range slices.Compact(slices.Clone(d.notes)) {
		lines = append(lines, fmt.Sprintf("line %d: %s", n.line, n.text))
	}
	return lines
}

// path writes a path of the source as the new config must name it.
func (d *draft) path(path string) string {
	if strings.HasPrefix(path, "~/") {
		return path
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.source), path)
	}
	if relative, err := filepath.Rel(d.configDir, path); err == nil && d.portable && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// cleanName makes a valid name, with room for a suffix.
func cleanName(name, fallback string) string {
	name = notInNames.ReplaceAllString(name, "_")
	return cmp.Or(name[:min(len(name), 56)], fallback)
}

// freeName returns name, or else name_2, name_3 and so on.
func freeName(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = name + "_" + strconv.Itoa(n)
	}
	return candidate
}

// addUpstream adds an upstream unless an equal one is there, or hubd would refuse it.
// The suffix tells it from a namesake.
func (d *draft) addUpstream(at *value, u *upstream, suffix string) *upstream {
	for _, other := range d.upstreams {
		if other.target == u.target && other.prefix == u.prefix && render(other.fields, "") == render(u.fields, "") {
			return other
		}
	}
	taken := func(name string) bool {
		return name == config.OpsName || name == config.HubName ||
			slices.ContainsFunc(d.upstreams, func(other *upstream) bool { return other.name == name })
	}
	if u.name = cleanName(u.target, "server"); taken(u.name) {
		u.name = freeName(cleanName(u.name+"_"+suffix, ""), taken)
	}
	if _, err := config.Parse([]byte(render([]field{section("upstreams", u.field())}, "")), "/"); err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		_, reason, _ = strings.Cut(reason, ": ")
		d.note(at, "%q is left out: %s", u.target, reason)
		return nil
	}
	d.upstreams = append(d.upstreams, u)
	return u
}

func (u *upstream) field() field {
	if u.prefix == u.name {
		return section(u.name, u.fields...)
	}
	return section(u.name, append(slices.Clone(u.fields), text("prefix", u.prefix))...)
}

// admitAgents gives a route that had no keys fresh ones.
func (d *draft) admitAgents(r *route) {
	agents := scaffold.NewAgents()
	for _, agent := range agents {
		r.clients = append(r.clients, &client{name: agent.Name, hashes: []string{agent.Hash}})
	}
	encrypted := slices.ContainsFunc(r.fields, func(f field) bool { return f.key == "tls" })
	d.connections = append(d.connections, scaffold.Connections(r.listen, encrypted, agents))
}

func (d *draft) yaml() string {
	var upstreams, routes []field
	for _, u := range d.upstreams {
		upstreams = append(upstreams, u.field())
	}
	for _, r := range d.routes {
		routes = append(routes, r.field())
	}
	var out strings.Builder
	out.WriteString("# Converted by `hubd import`. Reads pass; each write waits for approval in hubtui,\n# unless its client has `trusted: true`.\n")
	for _, f := range append(slices.Clone(d.settings), section("upstreams", upstreams...), section("routes", routes...)) {
		out.WriteString("\n" + render([]field{f}, ""))
	}
	if len(d.denials) > 0 {
		out.WriteString("\nrules:\n")
	}
	for _, when := range d.denials {
		fmt.Fprintf(&out, "  - when: '%s'\n    then: deny\n", strings.ReplaceAll(when, "'", "''"))
	}
	return out.String()
}

// field exposes on the route what any of its clients gets, and narrows that for those who get less.
func (r *route) field() field {
	widest := make([]grant, len(r.upstreams))
	for _, c := range r.clients {
		for i, g := range c.grants {
			widest[i] = widest[i].union(g)
		}
	}
	expose := r.exposeField(widest)
	var clients []field
	for _, c := range r.clients {
		hash := list("key_hash", c.hashes)
		if len(c.hashes) == 1 {
			hash = text("key_hash", c.hashes[0])
		}
		fields := append([]field{hash}, c.fields...)
		if own := r.exposeField(c.grants); render(own.below, "") != render(expose.below, "") {
			fields = append(fields, own)
		}
		clients = append(clients, section(c.name, fields...))
	}
	return section(r.name, slices.Concat([]field{text("listen", r.listen)}, r.fields, []field{section("clients", clients...), expose})...)
}

func (r *route) exposeField(grants []grant) field {
	expose := section("expose")
	for i, g := range grants {
		if g.everything {
			expose.below = append(expose.below, text(r.upstreams[i].name, "all"))
		} else if len(g.tools) > 0 {
			expose.below = append(expose.below, list(r.upstreams[i].name, g.tools))
		}
	}
	return expose
}

func render(fields []field, indent string) string {
	var out strings.Builder
	for _, f := range fields {
		out.WriteString(indent + scaffold.YAML(f.key) + ":")
		if len(f.below) > 0 {
			out.WriteString("\n" + render(f.below, indent+"  "))
		} else {
			out.WriteString(" " + cmp.Or(f.yaml, "{}") + "\n")
		}
	}
	return out.String()
}
