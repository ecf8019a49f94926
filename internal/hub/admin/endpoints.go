package admin

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"hubd/internal/hub/api"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// endpoint is one row of the API. The OpenAPI file is generated from these rows.
type endpoint struct {
	method, path, summary string
	query                 []string
	// decides is set for what a viewer may not do.
	decides     bool
	body, reply reflect.Type
	serve       func(http.ResponseWriter, request) error
}

type empty struct{}

func get[Reply any](path, summary string, handle func(request) (Reply, error), query ...string) endpoint {
	return endpoint{
		method: http.MethodGet, path: path, summary: summary, query: query, reply: reflect.TypeFor[Reply](),
		serve: func(w http.ResponseWriter, r request) error {
			reply, err := handle(r)
			if err != nil {
				return err
			}
			return encode(w, reply)
		},
	}
}

func post[Body, Reply any](path, summary string, handle func(request, Body) (Reply, error)) endpoint {
	return endpoint{
		method: http.MethodPost, path: path, summary: summary, decides: true, body: reflect.TypeFor[Body](), reply: reflect.TypeFor[Reply](),
		serve: func(w http.ResponseWriter, r request) error {
			var body Body
			if err := decode(w, r, &body); err != nil {
				return err
			}
			reply, err := handle(r, body)
			if err != nil {
				return err
			}
			return encode(w, reply)
		},
	}
}

func forViewers(e endpoint) endpoint {
	e.decides = false
	return e
}

func (r request) id() string               { return r.PathValue("id") }
func (r request) query(name string) string { return r.URL.Query().Get(name) }

// number reads a query parameter that is absent, and so 0, or a number that is not negative.
func (r request) number(name string) (int64, error) {
	number, err := strconv.ParseUint(cmp.Or(r.query(name), "0"), 10, 62)
	if err != nil {
		return 0, problem(http.StatusBadRequest, name+" must be a whole number that is not negative")
	}
	return int64(number), nil
}

func (r request) limit() (int, error) {
	limit, err := r.number("limit")
	if limit > maxLimit {
		return 0, problem(http.StatusBadRequest, "limit may be at most 1000: ask for the rest with `before` or `after`")
	}
	return cmp.Or(int(limit), defaultLimit), err
}

func (s *Server) endpoints() []endpoint {
	return slices.Concat(s.jobEndpoints(), s.planEndpoints(), s.journalEndpoints(), s.hubEndpoints())
}

func (s *Server) jobEndpoints() []endpoint {
	h := s.hub
	decision := func(path, summary string, decide func(context.Context, string, string, api.Decision) (*api.Job, error)) endpoint {
		return post(path, summary, func(r request, d api.Decision) (*api.Job, error) {
			return decide(r.Context(), r.operator.Name, r.id(), d)
		})
	}
	return []endpoint{
		get("/jobs", "List jobs, newest first, with masked arguments", s.jobs, "state", "before", "limit"),
		get("/jobs/{id}", "One job; an operator sees its exact arguments until it ends", func(r request) (*api.Job, error) {
			return h.Job(r.Context(), r.operator, r.id())
		}),
		get("/jobs/{id}/output", "A run's live output, from a line on", func(r request) (api.Output, error) {
			from, err := r.number("from")
			return h.Output(r.id(), int(from)), err
		}, "from"),
		decision("/jobs/{id}/approve", "Approve the request with that digest, or answer its question", h.Approve),
		decision("/jobs/{id}/reject", "Reject a request; the reason reaches the agent", h.Reject),
		decision("/jobs/{id}/cancel", "Withdraw a job that has not started, or stop one that has", h.Cancel),
		post("/jobs/{id}/replan", "Check again for an expired or stale request; a new request follows", func(r request, _ empty) (*api.Job, error) {
			return h.Replan(r.Context(), r.operator.Name, r.id())
		}),
	}
}

func (s *Server) jobs(r request) ([]api.Job, error) {
	var query api.JobQuery
	for _, state := range r.URL.Query()["state"] {
		if !api.JobState(state).Known() || slices.Contains(query.States, api.JobState(state)) {
			return nil, problem(http.StatusBadRequest, "state must be one of a job's states, such as pending or running, each given once")
		}
		query.States = append(query.States, api.JobState(state))
	}
	var badBefore, badLimit error
	query.Before, badBefore = r.number("before")
	query.Limit, badLimit = r.limit()
	if err := cmp.Or(badBefore, badLimit); err != nil {
		return nil, err
	}
	return s.hub.Jobs(r.Context(), query)
}

func (s *Server) planEndpoints() []endpoint {
	h := s.hub
	return []endpoint{
		get("/plans", "List plans without their bodies, newest first", func(r request) ([]*api.Plan, error) {
			limit, err := r.limit()
			if err != nil {
				return nil, err
			}
			return h.Plans().List(r.Context(), r.query("before"), limit)
		}, "before", "limit"),
		get("/plans/{id}", "One plan with its diffs", func(r request) (*api.Plan, error) {
			plan, _, err := h.Plans().Get(r.Context(), r.id())
			return plan, err
		}),
		post("/plans/{id}/apply", "Make a request to apply a plan", func(r request, _ empty) (*api.Job, error) {
			return h.Apply(r.Context(), r.operator.Name, r.id())
		}),
		post("/plans/{id}/discard", "End a ready plan and the requests to apply it", func(r request, d api.Decision) (*api.Plan, error) {
			return h.Discard(r.Context(), r.operator.Name, r.id(), d.Reason)
		}),
		get("/playbooks", "List the playbooks that can be checked", func(r request) ([]string, error) {
			return h.Playbooks(r.Context(), r.operator.Name)
		}),
		post("/checks", "Start a check", func(r request, check api.CheckRequest) (*api.Job, error) {
			return h.Check(r.Context(), r.operator.Name, check)
		}),
	}
}

func (s *Server) journalEndpoints() []endpoint {
	h := s.hub
	return []endpoint{
		get("/events", "One step of a search: oldest first with `after`, else newest first", s.events, "filter", "before", "after", "limit"),
		{
			method: http.MethodGet, path: "/stream", summary: "The event stream: a WebSocket whose text messages are frames",
			query: []string{"after", "live", "brief"}, reply: reflect.TypeFor[api.Frame](), serve: s.stream,
		},
		get("/results/{id}", "The whole, masked text of a result that was cut", func(r request) (api.Text, error) {
			text, err := h.Result(r.Context(), r.id())
			return api.Text{Text: text}, err
		}),
		forViewers(post("/journal/verify", "Check both hash chains", func(r request, _ empty) (*api.Verification, error) {
			return h.Journal.Verify(r.Context())
		})),
		post("/journal/prune", "Apply the retention limits now", func(r request, _ empty) (api.JournalStatus, error) {
			err := h.Prune(r.Context())
			return h.Journal.Status(r.Context()), err
		}),
	}
}

func (s *Server) events(r request) (*api.EventPage, error) {
	query, cursor := api.EventQuery{Forward: r.URL.Query().Has("after")}, "before"
	if query.Forward {
		cursor = "after"
	}
	var badFilter, badCursor, badLimit error
	if query.Filter, badFilter = api.ParseFilter(r.query("filter"), time.Now()); badFilter != nil {
		return nil, problem(http.StatusBadRequest, badFilter.Error())
	}
	query.Cursor, badCursor = r.number(cursor)
	query.Limit, badLimit = r.limit()
	if err := cmp.Or(badCursor, badLimit); err != nil {
		return nil, err
	}
	return s.hub.Journal.Search(r.Context(), query)
}

func (s *Server) hubEndpoints() []endpoint {
	h := s.hub
	freeze := func(path, summary string, frozen bool) endpoint {
		return post(path, summary, func(r request, f api.Freeze) ([]api.Freeze, error) {
			return h.SetFreeze(r.Context(), r.operator.Name, f, frozen)
		})
	}
	return []endpoint{
		get("/status", "The hub's health", func(r request) (api.Status, error) {
			status := s.daemon.Status(r.Context())
			status.You = r.operator
			return status, nil
		}),
		get("/tools", "The tools that a client gets", func(r request) ([]api.ClientTool, error) { return h.Tools(r.query("client")) }, "client"),
		forViewers(post("/explain", "Why a call would pass, wait or be refused", func(r request, q api.Question) (*api.Explanation, error) {
			return h.Explain(r.Context(), q)
		})),
		freeze("/freeze", "Stop all writes, or block one client", true),
		freeze("/unfreeze", "Undo a freeze or a block", false),
		get("/pins", "The tool definitions that wait for an operator", func(request) ([]api.Pin, error) { return h.Pins(), nil }),
		post("/pins/accept", "Accept the waiting definition with that digest", func(r request, pin api.Pin) ([]api.Pin, error) {
			return h.Accept(r.Context(), r.operator.Name, pin)
		}),
		// Not for viewers: it tells whether a guess is one of the hub's secrets.
		post("/mask", "Mask a text as the hub would", func(_ request, text api.Text) (api.Text, error) {
			return api.Text{Text: h.Masker.Text(text.Text)}, nil
		}),
		post("/notifications/test", "Send a test message to each target", func(r request, _ empty) ([]api.OutputStatus, error) {
			return s.daemon.TestNotifications(r.Context()), nil
		}),
	}
}
