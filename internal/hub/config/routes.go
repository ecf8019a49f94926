package config

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"
)

func (l *loader) settleRoute(at keyPath, route *Route) {
	l.name(at, at.last())
	l.require(at.to("listen"), route.Listen, `an address such as "127.0.0.1:4000"`)
	l.hosts(at.to("hosts"), route.Hosts)
	for i := range route.Origins {
		l.origin(at.to("origins", strconv.Itoa(i)), &route.Origins[i])
	}
	if route.Expose == nil {
		l.fail(at.to("expose"), "is missing: name the tools to serve, as {ops: all}")
	}
	for _, source := range sortedKeys(route.Expose) {
		l.checkSource(at.to("expose", source))
	}
	if len(route.Clients) == 0 && route.OIDC == nil {
		l.fail(at, "admits nobody: add `clients: {NAME: {key_hash: …}}` with a key from `hubd key`, or oidc")
	}
	for _, name := range sortedKeys(route.Clients) {
		l.name(at.to("clients", name), name)
		l.settleAccess(at.to("clients", name), &route.Clients[name].Access, route)
	}
	if route.OIDC != nil {
		l.settleOIDC(at.to("oidc"), route)
	}
}

func (l *loader) origin(at keyPath, origin *string) {
	*origin = strings.ToLower(strings.TrimSuffix(*origin, "/"))
	if parsed, err := url.Parse(*origin); err != nil || parsed.Host == "" || *origin != parsed.Scheme+"://"+parsed.Host {
		l.fail(at, "expected an origin such as https://app.example.org, with no path or wildcard")
	}
}

func (l *loader) checkSource(at keyPath) {
	switch source := at.last(); {
	case source == OpsName && l.Ops == nil:
		l.fail(at, "the built-in tools need an `ops:` section, with hosts or ansible")
	case source != OpsName && source != HubName && l.Upstreams[source] == nil:
		l.fail(at, "no upstream has this name: %s", suggest(source, append(sortedKeys(l.Upstreams), OpsName, HubName)))
	}
}

func (l *loader) settleOIDC(at keyPath, route *Route) {
	oidc := route.OIDC
	l.require(at.to("issuer"), oidc.Issuer, "the issuer's URL")
	l.url(at.to("issuer"), oidc.Issuer)
	l.require(at.to("resource"), oidc.Resource, "the route's public URL, as https://hub.example.org/mcp")
	l.url(at.to("resource"), oidc.Resource)
	if oidc.Groups != nil && len(oidc.Groups) == 0 {
		l.fail(at.to("groups"), "is empty: name a group, or remove the key to admit every user of the issuer")
	}
	l.path(at.to("ca_file"), &oidc.CAFile)
	l.settleAccess(at, &oidc.Access, route)
}

func (l *loader) settleAccess(at keyPath, access *Access, route *Route) {
	if !l.given(at.to("hold")) {
		access.Hold = l.Approval.Hold
	}
	if !l.given(at.to("rate_limit")) {
		access.RateLimit = Rate{Calls: 1200, Per: time.Minute}
	}
	access.MaxPending = cmp.Or(access.MaxPending, l.Approval.MaxPending)
	for _, source := range sortedKeys(access.Expose) {
		at, own := at.to("expose", source), access.Expose[source]
		switch wide, exposed := route.Expose[source]; {
		case !exposed:
			l.fail(at, "the route does not expose %q, and a client can only narrow it: add it to the route's expose", source)
		case own.All && !wide.All:
			l.fail(at, "`all` is wider than what the route exposes: repeat the route's value, or narrow it")
		case !wide.All && !wide.Read:
			for _, tool := range own.Tools {
				if !wide.Tools.Match(tool) {
					l.fail(at, "%q is wider than what the route exposes: add it there, or remove it here", tool)
				}
			}
		}
	}
}

// checkKeys sees that a key names one person or agent wherever it is accepted.
func (l *loader) checkKeys() {
	operators := map[[sha256.Size]byte]keyPath{}
	for _, name := range sortedKeys(l.Admin.Operators) {
		l.claimKeys(keyPath{"admin", "operators", name}, l.Admin.Operators[name].KeyHash, operators)
	}
	for _, route := range sortedKeys(l.Routes) {
		owners, clients := maps.Clone(operators), l.Routes[route].Clients
		for _, name := range sortedKeys(clients) {
			l.claimKeys(keyPath{"routes", route, "clients", name}, clients[name].KeyHash, owners)
		}
	}
}

func (l *loader) claimKeys(at keyPath, hashes KeyHashes, owners map[[sha256.Size]byte]keyPath) {
	if len(hashes) == 0 {
		l.fail(at.to("key_hash"), "is missing: `hubd key` makes a key and its hash")
	}
	for _, hash := range hashes {
		if owner, taken := owners[hash]; taken && owner.id() != at.id() {
			l.fail(at.to("key_hash"), "%q (line %d) has the same key: give each its own, from `hubd key`", owner, l.line(owner))
		}
		owners[hash] = at
	}
}
