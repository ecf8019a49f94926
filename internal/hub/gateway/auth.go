package gateway

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"hubd/internal/hub"
	"hubd/internal/hub/config"
	"hubd/internal/hub/gateway/oidc"
	"hubd/internal/hub/listener"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// issuer is the verifier made from one config's oidc section.
type issuer struct {
	cfg      *config.OIDC
	verifier *oidc.Verifier
}

// verifier keeps the issuer's keys across a reload that leaves the section as it was.
func (g *Gateway) verifier(cfg *config.OIDC) *oidc.Verifier {
	for {
		old := g.issuer.Load()
		if old != nil && old.cfg == cfg {
			return old.verifier
		}
		next := &issuer{cfg: cfg, verifier: oidc.New(cfg, g.log)}
		if old != nil && reflect.DeepEqual(old.cfg, cfg) {
			next.verifier = old.verifier
		}
		if g.issuer.CompareAndSwap(old, next) {
			return next.verifier
		}
	}
}

func (x *exchange) authenticate(route *config.Route) (ok bool) {
	g, token := x.gateway, listener.Bearer(x.r)
	if token == "" {
		// This is how an OAuth client starts, so it is no failure to be throttled.
		x.challenge(route, "")
		x.refusef(http.StatusUnauthorized, "The request has no key. Send it in the header `Authorization: Bearer KEY`.")
		return false
	}
	if x.caller, ok = g.hub.Identify(g.route, token); ok {
		return true
	}
	if route.OIDC == nil || strings.Count(token, ".") != 2 {
		x.reject(route, unknownKey(route), true)
		return false
	}
	user, err := g.verifier(route.OIDC).Verify(x.r.Context(), token)
	if user.Subject != "" {
		x.caller = hub.Caller{Route: g.route, Name: user.Subject + "@" + route.OIDC.Issuer, Issuer: route.OIDC.Issuer}
		x.expires = user.Expires
	}
	switch {
	case errors.Is(err, oidc.ErrIssuerDown):
		x.refusef(http.StatusServiceUnavailable, "The token cannot be checked now, because %v. Try again soon.", err)
	case errors.Is(err, oidc.ErrNotMember):
		x.refusef(http.StatusForbidden, "The token is valid, but %v.", err)
	case err != nil:
		// A client renews its token only on a 401, and behind a proxy it shares its address with strangers.
		x.reject(route, "The token is not accepted: "+err.Error()+".", !errors.Is(err, oidc.ErrExpired))
	}
	return err == nil
}

func unknownKey(route *config.Route) string {
	if route.OIDC != nil {
		return "The bearer token is neither a key of this route nor a JWT. The issuer must sign its access tokens."
	}
	return "The key is not one of this route's. Check the address, or make a new key with `hubd key`."
}

func (x *exchange) reject(route *config.Route, reason string, throttled bool) {
	if throttled && x.gateway.throttle.Failed(x.r.RemoteAddr) {
		x.reply.w.Header().Set("Retry-After", "60")
		x.refusef(http.StatusTooManyRequests, "Too many wrong keys came from this address. A valid key still works.")
		return
	}
	x.challenge(route, `, error="invalid_token"`)
	x.refusef(http.StatusUnauthorized, "%s", reason)
}

func (x *exchange) challenge(route *config.Route, failure string) {
	challenge := `Bearer realm="hubd"` + failure
	if route.OIDC != nil {
		challenge += `, resource_metadata="` + metadataURL(route.OIDC).String() + `"`
	}
	x.reply.w.Header().Set("WWW-Authenticate", challenge)
}

// metadataURL is where RFC 9728 puts a resource's metadata.
func metadataURL(cfg *config.OIDC) *url.URL {
	resource, err := url.Parse(cfg.Resource)
	if err != nil {
		return &url.URL{Path: metadataPath}
	}
	return &url.URL{Scheme: resource.Scheme, Host: resource.Host, Path: metadataPath + strings.TrimSuffix(resource.Path, "/")}
}

func isMetadataPath(path string, cfg *config.OIDC) bool {
	rest, ok := strings.CutPrefix(path, metadataPath)
	return ok && (rest == "" || rest == "/mcp" || path == metadataURL(cfg).Path)
}

// serveMetadata needs no key and allows any origin: it is how a client learns where to sign in.
func (g *Gateway) serveMetadata(w http.ResponseWriter, r *http.Request, cfg *config.OIDC) {
	if allowBrowser(w, r, "*") {
		return
	}
	auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: cfg.Resource, AuthorizationServers: []string{cfg.Issuer},
		BearerMethodsSupported: []string{"header"}, ScopesSupported: g.verifier(cfg).Scopes(r.Context()),
	}).ServeHTTP(w, r)
}
