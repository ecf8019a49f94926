package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"hubd/internal/hub/config"
)

// identity is the metadata of a key, which agentgateway's rules read as apiKey.NAME.
type identity struct {
	client   string
	metadata map[string]string
}

func (d *draft) readPolicies(policies *value, s *scope) {
	if keys := policies.get("apiKey"); keys.present() {
		s.keys = append(s.keys, keys)
	}
	if authorization := policies.get("mcpAuthorization"); authorization.present() {
		for _, rule := range authorization.get("rules").items() {
			s.rules = append(s.rules, d.readRule(rule))
		}
		if len(s.rules) > 0 && !slices.ContainsFunc(s.rules, func(rule accessRule) bool { return rule.effect != "deny" }) {
			d.note(authorization, "prompts and resources are not carried over: `all` in place of [\"*\"] exposes them")
		}
		s.guarded = d.noteUnread(authorization, closed) || s.guarded
	}
	if cors := policies.get("cors"); cors.present() {
		origins := cors.get("allowOrigins").texts()
		if slices.ContainsFunc(origins, isGlob) {
			d.note(cors, "a wildcard origin is not carried over: list the web origins in the route's origins")
		}
		if origins = slices.DeleteFunc(origins, isGlob); len(origins) > 0 {
			s.fields = append(slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return f.key == "origins" }), list("origins", origins))
		}
	}
	if limits := policies.get("localRateLimit").items(); len(limits) > 1 {
		d.note(limits[1], "a second rate limit is not carried over%s", closed)
		s.guarded = true
	} else if len(limits) == 1 {
		s.rate = limits[0]
	}
	if auth := policies.get("backendAuth"); auth.has("key") {
		s.backendAuth = auth
	} else {
		d.noteKeys(policies, ": give each upstream a token_file", "backendAuth")
	}
	// These cannot restrict who calls what.
	d.noteKeys(policies, "", "responseHeaderModifier", "requestMirror", "timeout", "retry", "delay", "buffer", "csrf", "backendTLS")
	s.guarded = d.noteKeys(policies, ": a route's oidc admits an issuer's tokens"+closed, "jwtAuth", "mcpAuthentication", "oidc") || s.guarded
	s.guarded = d.noteUnread(policies, closed) || s.guarded
}

// admit gives the route its clients, and returns who each of them was.
func (d *draft) admit(at *value, s *scope, r *route) []identity {
	var identities []identity
	if len(s.keys) > 1 {
		d.note(s.keys[0], "of several apiKey policies only the innermost is carried over%s", closed)
		s.guarded = true
	}
	if len(s.keys) > 0 {
		identities = d.admitKeys(s.keys[len(s.keys)-1], s, r)
	}
	if len(identities) > 0 {
		return identities
	}
	d.note(at, "the route %q has no key to carry over, and hubd admits nobody without one: its clients need the fresh keys below", r.name)
	d.admitAgents(r)
	for _, c := range r.clients {
		identities = append(identities, identity{client: c.name})
	}
	return identities
}

func (d *draft) admitKeys(policy *value, s *scope, r *route) []identity {
	if mode := policy.get("mode"); mode.text() != "strict" {
		d.note(mode, "callers without a key were let in, and are now refused")
	}
	if location := policy.get("location"); location.present() {
		if header := location.get("header"); !strings.EqualFold(header.get("name").text()+":"+header.get("prefix").text(), "Authorization:Bearer ") {
			d.note(location, "clients must now send their key as `Authorization: Bearer KEY`")
		}
	}
	var identities []identity
	seen := map[[32]byte]bool{}
	for _, key := range policy.get("keys").items() {
		hash, plain := key.get("keyHash").text(), key.get("key").text()
		if plain != "" && !strings.Contains(plain, "$") {
			hash = config.HashKey(plain)
		}
		sum, err := config.ParseKeyHash(hash)
		if err != nil || seen[sum] {
			d.note(key, "this key is left out, since it is a variable, a repeat or not a SHA-256 hash: `hubd key --stdin` hashes a key")
			continue
		}
		seen[sum], hash = true, fmt.Sprintf("sha256:%x", sum)
		metadata := map[string]string{}
		for _, entry := range key.get("metadata").unread() {
			metadata[entry.key] = entry.text()
		}
		// Keys with the same metadata are one client's, in rotation.
		if i := slices.IndexFunc(identities, func(other identity) bool { return len(metadata) > 0 && maps.Equal(other.metadata, metadata) }); i >= 0 {
			r.clients[i].hashes = append(r.clients[i].hashes, hash)
			continue
		}
		name := cleanName(cmp.Or(metadata["client"], metadata["name"], metadata["user"], metadata["owner"]), "client")
		name = freeName(name, func(name string) bool {
			return slices.ContainsFunc(identities, func(other identity) bool { return other.client == name })
		})
		identities = append(identities, identity{name, metadata})
		r.clients = append(r.clients, &client{name: name, hashes: []string{hash}})
	}
	s.guarded = d.noteUnread(policy, closed) || s.guarded
	return identities
}

// limitRate shares a route's token bucket among its clients, since hubd limits each by itself.
func (d *draft) limitRate(limit *value, r *route) {
	if limit == nil {
		return
	}
	calls, _ := strconv.Atoi(limit.get("tokensPerFill").text())
	rate := fmt.Sprintf("%d/%s", max(calls/len(r.clients), 1), limit.get("fillInterval").text())
	for _, c := range r.clients {
		c.fields = append(c.fields, text("rate_limit", rate))
	}
	d.note(limit, "the route's rate limit is shared out: each client gets %q", rate)
}
