// Package admin serves the API that consoles use. Its handlers are thin: each names
// the operator, decodes a request and calls the hub. Errors follow RFC 9457.
package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub"
	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/journal"
	"hubd/internal/hub/listener"
	"hubd/internal/hub/source"
)

const maxBody = 8 << 20

// Daemon is what the API needs that the pipeline does not know.
type Daemon interface {
	Status(ctx context.Context) api.Status
	TestNotifications(ctx context.Context) []api.OutputStatus
}

// Server is the admin API, for the socket and the TCP address alike.
type Server struct {
	hub      *hub.Hub
	daemon   Daemon
	mux      *http.ServeMux
	throttle *listener.Throttle
	present  present
	closing  chan struct{}
	streams  sync.WaitGroup
}

// New returns the API of a hub.
func New(h *hub.Hub, daemon Daemon) *Server {
	s := &Server{hub: h, daemon: daemon, mux: http.NewServeMux(), throttle: listener.NewThrottle(), closing: make(chan struct{})}
	for _, e := range s.endpoints() {
		s.mux.HandleFunc(e.method+" /v1"+e.path, func(w http.ResponseWriter, r *http.Request) {
			if err := s.serve(e, w, r); err != nil {
				s.writeProblem(w, err)
			}
		})
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, err := s.identify(r)
		if err == nil {
			err = problem(http.StatusNotFound, "the admin API has no such method and path: check that hubd and hubtui are of the same release")
		}
		s.writeProblem(w, err)
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Close ends the event streams, once they have sent what is committed. No request may come after it.
func (s *Server) Close() {
	close(s.closing)
	s.streams.Wait()
}

// request is an HTTP request of a known operator.
type request struct {
	*http.Request

	operator api.Operator
}

func (s *Server) serve(e endpoint, w http.ResponseWriter, r *http.Request) error {
	operator, err := s.identify(r)
	if err != nil {
		return err
	}
	if e.decides && operator.Viewer {
		s.hub.Refused(api.Event{Operator: operator.Name, Job: r.PathValue("id"), Reason: "a viewer tried " + e.method + " " + e.path})
		return problem(http.StatusForbidden, operator.Name+" is a viewer, and may watch but not decide: ask an operator")
	}
	return e.serve(w, request{r, operator})
}

// identify names the operator: by key if there is one, and on the socket otherwise by peer credentials.
func (s *Server) identify(r *http.Request) (api.Operator, error) {
	if r.Header.Get("Origin") != "" {
		return api.Operator{}, problem(http.StatusForbidden, "the admin API does not answer web pages: use hubtui")
	}
	if socket, ok := listener.Conn(r).(*net.UnixConn); ok && r.Header.Get("Authorization") == "" {
		name, err := peerName(socket)
		return api.Operator{Name: name}, err
	}
	key := listener.Bearer(r)
	hash := sha256.Sum256([]byte(key))
	for name, operator := range s.hub.Config().Admin.Operators {
		if key != "" && slices.Contains(operator.KeyHash, hash) {
			return api.Operator{Name: name, Viewer: operator.Role == config.RoleViewer}, nil
		}
	}
	s.hub.Refused(api.Event{Remote: r.RemoteAddr, Reason: "no operator key for the admin API"})
	if s.throttle.Failed(r.RemoteAddr) {
		return api.Operator{}, problem(http.StatusTooManyRequests, "too many wrong keys came from this address; a right one still works")
	}
	return api.Operator{}, problem(http.StatusUnauthorized,
		"this needs an operator's key, from admin.operators; a client's key does not work here: set HUB_KEY or use --key-file")
}

func problem(status int, detail string) *api.Problem {
	return &api.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail}
}

func (s *Server) problemOf(err error) *api.Problem {
	var known *api.Problem
	switch {
	case errors.As(err, &known):
		return known
	case errors.Is(err, hub.ErrNotFound):
		return problem(http.StatusNotFound, err.Error())
	case errors.Is(err, source.ErrNoPlan):
		return problem(http.StatusNotFound, "there is no such plan: `hubtui plans` lists them")
	case errors.Is(err, hub.ErrInvalid):
		return problem(http.StatusBadRequest, err.Error())
	case errors.As(err, new(*source.Refusal)):
		return problem(http.StatusConflict, err.Error())
	case errors.Is(err, journal.ErrUnwritable):
		return problem(http.StatusServiceUnavailable, err.Error()+"; once that is mended, look at the request again")
	case errors.Is(err, context.Canceled):
		return problem(http.StatusServiceUnavailable, "the request was cancelled")
	case s.hub.Journal.Err() != nil:
		return problem(http.StatusServiceUnavailable, s.hub.Journal.Err().Error())
	}
	return problem(http.StatusInternalServerError, s.hub.InternalError(err))
}

func (s *Server) writeProblem(w http.ResponseWriter, err error) {
	p := *s.problemOf(err)
	p.Detail = s.hub.Masker.Text(p.Detail)
	w.Header().Set("Content-Type", "application/problem+json")
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Status)
	_ = json.MarshalWrite(w, &p, api.JSON) // the console has gone
}

func decode(w http.ResponseWriter, r request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return problem(http.StatusRequestEntityTooLarge, "the body is larger than the limit of 8 MiB")
	}
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return problem(http.StatusBadRequest, "the body is not what this endpoint takes: "+strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func encode(w http.ResponseWriter, reply any) error {
	body, err := json.Marshal(reply, api.JSON)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the console has gone
	}
	return err
}
