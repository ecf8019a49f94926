// Package portainertest is a fake Portainer in front of real engines.
//
// It proxies the Docker API and deploys with the real compose program. It has the traps of both
// generations of Portainer, so a client that falls into one loses what it would lose there.
package portainertest

import (
	"context"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

// Token is the one access token that the fake takes.
const Token = "ptr_5fakeTokenForTests0123456789abcdefghijklmno="

// Generation picks one of Portainer's two behaviours.
type Generation string

const (
	// Blocking is 2.23: a deploy ends before its call does, and a failed one takes the stack down.
	Blocking Generation = "blocking"
	// Background is 2.41 and later: a deploy's call only starts it.
	Background Generation = "background"
)

// Server is safe for concurrent use.
type Server struct {
	URL string

	generation   Generation
	dir, compose string
	engines      map[string]*testenv.Engine
	// environments are the engines' names; an environment's id is its place here, from 1.
	environments []string
	deploying    sync.WaitGroup

	mu        sync.Mutex
	stacks    []*Stack
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// Start serves each engine as an environment of that name, until the test ends.
func Start(tb testing.TB, generation Generation, engines map[string]*testenv.Engine) *Server {
	tb.Helper()
	s := &Server{
		generation: generation, dir: tb.TempDir(), compose: testenv.Tool(tb, "conda/bin/docker-compose"),
		engines: engines, environments: slices.Sorted(maps.Keys(engines)),
	}
	if err := os.WriteFile(s.tokenFile(), []byte(Token+"\n"), 0o600); err != nil {
		tb.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/endpoints", s.serveEnvironments)
	mux.HandleFunc("/api/endpoints/{id}/docker/{path...}", s.serveDocker)
	mux.HandleFunc("GET /api/stacks", s.serveStacks)
	mux.HandleFunc("GET /api/stacks/{id}", s.withStack(func(w http.ResponseWriter, _ *http.Request, stack *Stack) { reply(w, s.wire(stack)) }))
	mux.HandleFunc("GET /api/stacks/{id}/file", s.withStack(func(w http.ResponseWriter, _ *http.Request, stack *Stack) {
		reply(w, map[string]string{"StackFileContent": stack.File})
	}))
	mux.HandleFunc("PUT /api/stacks/{id}", s.withStack(s.serveFileUpdate))
	mux.HandleFunc("PUT /api/stacks/{id}/git/redeploy", s.withStack(s.serveGitUpdate))
	server := httptest.NewServer(s.guard(mux))
	tb.Cleanup(func() {
		server.Close()
		s.deploying.Wait()
	})
	s.URL = server.URL
	return s
}

func (s *Server) tokenFile() string { return filepath.Join(s.dir, "token") }

// Host is the config of one environment.
func (s *Server) Host(environment string) *config.Host {
	return &config.Host{Portainer: &config.Portainer{URL: s.URL, Environment: environment, Token: config.Token{TokenFile: s.tokenFile()}}}
}

// Intercept puts a handler in front of the fake, as a reverse proxy would be. Nil removes it.
func (s *Server) Intercept(handler func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = handler
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		switch {
		case r.Header.Get("X-API-Key") != Token:
			fail(w, http.StatusUnauthorized, "A valid authorization token is missing")
		case r.Header.Get("Authorization") != "":
			fail(w, http.StatusForbidden, "API key and auth header are not allowed at the same time")
		case intercept != nil:
			intercept(w, r, next)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func reply(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, map[string]string{"message": message, "details": message})
}

func (s *Server) serveEnvironments(w http.ResponseWriter, _ *http.Request) {
	var all []map[string]any
	for i, name := range s.environments {
		all = append(all, map[string]any{"Id": i + 1, "Name": name, "Type": 1, "Status": 1})
	}
	reply(w, all)
}

// environment returns the name of the environment with that id, or "".
func (s *Server) environment(id string) string {
	if n, _ := strconv.Atoi(id); n >= 1 && n <= len(s.environments) {
		return s.environments[n-1]
	}
	return ""
}

func (s *Server) serveDocker(w http.ResponseWriter, r *http.Request) {
	engine := s.engines[s.environment(r.PathValue("id"))]
	if engine == nil {
		fail(w, http.StatusNotFound, "Unable to find an environment with the specified identifier")
		return
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.Path = "http", "docker", "/"+r.PathValue("path")
		},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", engine.Socket)
		}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { fail(w, http.StatusBadGateway, "Proxy failure") },
	}
	proxy.ServeHTTP(w, r)
}

func (s *Server) serveStacks(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.stacks) == 0 {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	var all []map[string]any
	for _, stack := range s.stacks {
		all = append(all, s.wire(stack))
	}
	reply(w, all)
}

// withStack calls a handler with the lock held.
func (s *Server) withStack(handler func(http.ResponseWriter, *http.Request, *Stack)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if id, _ := strconv.Atoi(r.PathValue("id")); id >= 1 && id <= len(s.stacks) {
			handler(w, r, s.stacks[id-1])
			return
		}
		fail(w, http.StatusNotFound, "Unable to find a stack with the specified identifier")
	}
}
