package importer

import (
	"cmp"
	"slices"
	"strings"
)

// closed ends the note on something that may have restricted access.
const closed = ". It may have restricted access, so the route exposes nothing until you fill in its expose"

// scope is what a listener, route and backend of agentgateway say about one route.
type scope struct {
	keys  []*value
	rules []accessRule
	hosts []string
	rate  *value
	// backendAuth is for the targets that have none of their own.
	backendAuth *value
	// fields are the route's own, such as tls.
	fields []field
	// guarded is set when something that may restrict access could not be carried over.
	guarded bool
}

// fork copies a scope, so that what one route adds stays out of its siblings.
func (s scope) fork() *scope {
	s.keys, s.rules, s.hosts, s.fields = slices.Clip(s.keys), slices.Clip(s.rules), slices.Clip(s.hosts), slices.Clip(s.fields)
	return &s
}

func (d *draft) convertGateway(root *value) {
	d.gatewaySettings(root.get("config"))
	binds, simple := root.get("binds"), root.get("mcp")
	d.noteKeys(root, ": only the MCP targets written out under binds or mcp are",
		"llm", "ui", "backends", "services", "workloads", "gateways", "routes", "routeGroups", "tcpRoutes")
	frontend := root.get("frontendPolicies")
	d.noteKeys(frontend, "", "tracing", "accessLog", "logging")
	top := scope{guarded: d.noteUnread(frontend, closed)}
	top.guarded = d.noteUnread(root, closed) || top.guarded
	for _, bind := range binds.items() {
		d.convertBind(bind, top.fork())
	}
	if simple.present() {
		s := top.fork()
		d.readPolicies(simple.get("policies"), s)
		d.convertBackend(simple, s, &route{name: "main", listen: ":" + cmp.Or(simple.get("port").text(), "3000")})
	}
}

func (d *draft) gatewaySettings(settings *value) {
	if address := settings.get("statsAddr").text(); strings.Contains(address, ":") {
		d.settings = append(d.settings, section("metrics", text("listen", address)))
	}
	// hubd logs JSON lines that name the client, and exports every span.
	logging := settings.get("logging")
	logging.skip("format", "level")
	for _, added := range logging.get("fields").get("add").unread() {
		if !strings.HasPrefix(added.text(), "apiKey.") {
			d.note(added, "the log field %q is not carried over", added.key)
		}
	}
	d.noteUnread(logging, "")
	if tracing := settings.get("tracing"); tracing.present() {
		d.gatewayTracing(tracing)
	}
	d.noteUnread(settings, "")
}

func (d *draft) gatewayTracing(tracing *value) {
	endpoint := tracing.get("otlpEndpoint").text()
	if tracing.get("otlpProtocol").text() != "http" || !strings.HasPrefix(endpoint, "http") || isSecret("", endpoint) {
		d.note(tracing, "tracing is not carried over: hubd exports OTLP over HTTP, so set tracing.endpoint to the collector's HTTP port")
		return
	}
	converted := section("tracing", text("endpoint", strings.TrimSuffix(endpoint, "/v1/traces")))
	headers := section("headers")
	for _, header := range tracing.get("headers").unread() {
		if setting, err := d.setting("tracing", header); err != nil {
			d.note(header, "%v", err)
		} else {
			headers.below = append(headers.below, setting)
		}
	}
	if len(headers.below) > 0 {
		converted.below = append(converted.below, headers)
	}
	if sampling := tracing.get("randomSampling"); sampling.text() != "true" {
		d.note(sampling, "sampling is not carried over: hubd exports a span for every call")
	}
	d.noteUnread(tracing, "")
	d.settings = append(d.settings, converted)
}

func (d *draft) convertBind(bind *value, top *scope) {
	listen, listeners := ":"+bind.get("port").text(), bind.get("listeners").items()
	top.guarded = d.noteUnread(bind, closed) || top.guarded
	for _, listener := range listeners {
		s := top.fork()
		name, routes := listener.get("name").text(), listener.get("routes").items()
		s.hosts = listener.get("hostname").texts()
		d.readTLS(listener.get("tls"), s)
		d.readPolicies(listener.get("policies"), s)
		listener.skip("protocol", "namespace")
		s.guarded = d.noteUnread(listener, closed) || s.guarded
		for _, source := range routes {
			r := &route{name: cleanName(cmp.Or(source.get("name").text(), name), "port_"+listen[1:]), listen: listen}
			d.convertRoute(source, s.fork(), r)
		}
	}
}

func (d *draft) readTLS(tls *value, s *scope) {
	if !tls.present() {
		return
	}
	s.fields = append(s.fields, section("tls", text("cert_file", d.path(tls.get("cert").text())), text("key_file", d.path(tls.get("key").text()))))
	s.guarded = d.noteUnread(tls, closed) || s.guarded
}

func (d *draft) convertRoute(source *value, s *scope, r *route) {
	backends := source.get("backends").items()
	if len(backends) != 1 || !backends[0].has("mcp") {
		d.note(source, "the route %q is left out: hubd takes routes with one mcp backend", r.name)
		return
	}
	s.hosts = append(s.hosts, source.get("hostnames").texts()...)
	d.readMatches(source.get("matches"), s)
	d.readPolicies(source.get("policies"), s)
	source.skip("namespace", "ruleName")
	backend := backends[0]
	mcp := backend.get("mcp")
	d.readPolicies(backend.get("policies"), s)
	backend.skip("weight")
	s.guarded = d.noteUnread(source, closed) || s.guarded
	s.guarded = d.noteUnread(backend, closed) || s.guarded
	d.convertBackend(mcp, s, r)
}

func (d *draft) readMatches(matches *value, s *scope) {
	servesMCP := !matches.present()
	for _, match := range matches.items() {
		path := match.get("path")
		prefix := path.get("pathPrefix")
		servesMCP = servesMCP || !path.present() || path.get("exact").text() == "/mcp" ||
			slices.Contains([]string{"/", "/mcp", "/mcp/"}, prefix.text())
		s.guarded = d.noteUnread(match, closed) || s.guarded
	}
	if !servesMCP {
		d.note(matches, "the path changes: hubd serves this route at /mcp")
	}
}

func (d *draft) convertBackend(mcp *value, s *scope, r *route) {
	if slices.ContainsFunc(d.routes, func(other *route) bool { return other.listen == r.listen }) {
		d.note(mcp, "the route %q is left out: hubd serves one route on a port, so give it its own and import again", r.name)
		return
	}
	r.name = freeName(r.name, func(name string) bool {
		return slices.ContainsFunc(d.routes, func(other *route) bool { return other.name == name })
	})
	targets, mode := mcp.get("targets").items(), mcp.get("prefixMode").text()
	prefixed := mode == "always" || mode != "never" && len(targets) > 1
	// hubd keeps no client sessions, carries on while an upstream is down, and always checks Host and Origin.
	mcp.skip("statefulMode", "failureMode", "dnsRebindingProtection")
	s.guarded = d.noteUnread(mcp, closed) || s.guarded

	r.fields = s.fields
	if hosts := slices.DeleteFunc(slices.Clone(s.hosts), isGlob); len(hosts) > 0 {
		r.fields = append(r.fields, list("hosts", hosts))
	}
	identities := d.admit(mcp, s, r)
	d.limitRate(s.rate, r)
	d.routes = append(d.routes, r)
	for _, target := range targets {
		u := &upstream{target: target.get("name").text()}
		if prefixed {
			u.prefix = u.target
		}
		added := d.addTarget(target, u, r.name, func() ([]field, error) { return d.targetFields(target, s, identities) })
		if added != nil {
			r.upstreams = append(r.upstreams, added)
		}
		for i, c := range r.clients {
			g := evaluate(s.rules, u.target, identities[i])
			c.before = append(c.before, g.describe(u.prefix))
			if s.guarded {
				g = grant{}
			}
			if added != nil {
				d.grant(r, c, g)
			}
		}
	}
	if s.guarded || slices.ContainsFunc(s.rules, func(rule accessRule) bool { return rule.opaque }) {
		for _, c := range r.clients {
			c.before = append(c.before, "or as the policies in the notes decided")
		}
	}
}
