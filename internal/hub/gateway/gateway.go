// Package gateway is the hub's MCP server: it serves one route to clients of every
// revision, and hands their calls to the hub in era-neutral form.
//
// It keeps no session that a client depends on. A legacy client's Mcp-Session-Id is a label,
// under which its log level, subscriptions and running calls are remembered; an unknown
// label is as good as a new one.
package gateway

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub"
	"hubd/internal/hub/config"
	"hubd/internal/hub/listener"
	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
)

const (
	headerRequestID = "X-Request-Id"
	headerToolsets  = "X-Hub-Toolsets"
	maxLabel        = 128
)

// Options are what a gateway needs besides the hub.
type Options struct {
	Log *slog.Logger
	// Version is the hub's own, which clients are told.
	Version string
}

// Gateway serves /mcp and the OAuth metadata of one route. It follows the hub's config across reloads.
type Gateway struct {
	hub        *hub.Hub
	route      string
	log        *slog.Logger
	serverInfo jsontext.Value
	// stamp is the _meta of a modern result that has none of its own.
	stamp jsontext.Value

	throttle *listener.Throttle
	issuer   atomic.Pointer[issuer]
	clients  sync.Map

	idPrefix string
	requests atomic.Uint64

	life context.Context
	stop context.CancelFunc
}

// New returns the handler of the named route.
func New(h *hub.Hub, route string, opts Options) *Gateway {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	g := &Gateway{
		hub: h, route: route, log: opts.Log.With("route", route), serverInfo: protocol.Implementation(opts.Version),
		throttle: listener.NewThrottle(), idPrefix: strings.ToLower(rand.Text()[:8]) + "-",
	}
	g.stamp = rawjson.Object{{Name: protocol.MetaServerInfo, Value: g.serverInfo}}.JSON()
	g.life, g.stop = context.WithCancel(context.Background())
	return g
}

// Close ends the streams of notifications, which would otherwise keep a listener from
// shutting down. Calls in flight go on, and no later disconnect counts as cancelling one.
func (g *Gateway) Close() { g.stop() }

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{gateway: g, r: r, reply: replyWriter{w: w}, requestID: r.Header.Get(headerRequestID)}
	if !isLabel(x.requestID) {
		x.requestID = g.idPrefix + strconv.FormatUint(g.requests.Add(1), 36)
	}
	w.Header()[headerRequestID] = []string{x.requestID}
	route := g.hub.Config().Routes[g.route]
	switch path := r.URL.Path; {
	case route == nil:
		http.Error(w, "This route is no longer in the hub's config.", http.StatusServiceUnavailable)
	case route.OIDC != nil && isMetadataPath(path, route.OIDC):
		g.serveMetadata(w, r, route.OIDC)
	case path != "/mcp" && path != "/mcp/":
		http.Error(w, "Not found. The MCP endpoint is /mcp.", http.StatusNotFound)
	case x.checkOrigin(route) && x.authenticate(route):
		x.serve()
	}
}

// isLabel reports whether a client's own id is fit to be recorded and echoed.
func isLabel(text string) bool {
	return text != "" && len(text) <= maxLabel && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// checkOrigin admits browsers from the route's origins, and answers their preflight.
// The listener has checked Host, so a page served from that same host is no stranger.
func (x *exchange) checkOrigin(route *config.Route) (goOn bool) {
	origin := x.r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	parsed, err := url.Parse(origin)
	listed := slices.ContainsFunc(route.Origins, func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) })
	if !listed && (err != nil || !strings.EqualFold(parsed.Host, x.r.Host)) {
		x.refusef(http.StatusForbidden, "The origin %.100q is not allowed. Add it to the route's `origins` in hubd's config.", origin)
		return false
	}
	header := x.reply.w.Header()
	header.Set("Vary", "Origin")
	header.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After, "+headerRequestID)
	return !allowBrowser(x.reply.w, x.r, origin)
}

// allowBrowser lets origin read the response, and reports whether that answered a preflight.
func allowBrowser(w http.ResponseWriter, r *http.Request, origin string) (answered bool) {
	w.Header().Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		return false
	}
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
