package gateway

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub"
)

// The limits of one client. They are its own, so that it cannot crowd out another.
const (
	maxRequests = 2048
	maxBytes    = 128 << 20
	maxSessions = 1024
	// sessionIdle is how long a session with no open stream is remembered.
	sessionIdle = time.Hour
)

// client is what the gateway remembers about one caller.
type client struct {
	requests, bytes atomic.Int64

	mu       sync.Mutex
	calls    map[callKey][]*context.CancelCauseFunc
	sessions map[string]*session
}

type callKey struct{ session, id string }

// session exists only once a legacy client has set a log level, subscribed, opened its stream or ended it.
type session struct {
	used     time.Time
	expiry   *time.Timer
	logLevel string
	watches  map[string]context.CancelFunc
	stream   *exchange
	// endStream ends stream. A session has one, so that no notification comes twice.
	endStream context.CancelFunc
	// ended is set by the client's DELETE.
	ended bool
}

func (g *Gateway) client(caller hub.Caller) *client {
	caller.Key = "" // both keys of a rotation are one client
	known, ok := g.clients.Load(caller)
	if !ok {
		known, _ = g.clients.LoadOrStore(caller, &client{calls: map[callKey][]*context.CancelCauseFunc{}, sessions: map[string]*session{}})
	}
	return known.(*client) //nolint:errcheck // the map holds nothing else
}

// track lets notifications/cancelled find a call, until untrack. It returns the session's log level.
func (c *client) track(key callKey, cancel *context.CancelCauseFunc) (logLevel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[key] = append(c.calls[key], cancel)
	if s := c.sessions[key.session]; s != nil {
		s.used, logLevel = time.Now(), s.logLevel
	}
	return logLevel
}

func (c *client) untrack(key callKey, cancel *context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[key] = slices.DeleteFunc(c.calls[key], func(other *context.CancelCauseFunc) bool { return other == cancel })
	if len(c.calls[key]) == 0 {
		delete(c.calls, key)
	}
}

// cancel does nothing if the id is ambiguous, as between two programs with one key and no session.
func (c *client) cancel(session string, id jsontext.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if calls := c.calls[callKey{session, string(id)}]; len(calls) == 1 {
		(*calls[0])(hub.ErrCancelled)
	}
}

// update changes a session under the client's lock, making it if need be.
func (c *client) update(label string, change func(*session)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sessions[label]
	if s == nil {
		c.makeRoomLocked()
		s = &session{watches: map[string]context.CancelFunc{}}
		s.expiry = time.AfterFunc(sessionIdle, func() { c.expire(label, s) })
		c.sessions[label] = s
	}
	s.used = time.Now()
	change(s)
}

// peek is update for a session that may be gone.
func (c *client) peek(label string, change func(*session)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[label]; s != nil {
		change(s)
	}
}

func (c *client) makeRoomLocked() {
	if len(c.sessions) < maxSessions {
		return
	}
	var oldest string
	var since time.Time
	for label, s := range c.sessions {
		used := s.used
		if s.stream != nil {
			used = time.Now()
		}
		if since.IsZero() || used.Before(since) {
			oldest, since = label, used
		}
	}
	c.forgetLocked(oldest)
}

func (c *client) expire(label string, expired *session) {
	c.peek(label, func(s *session) {
		switch {
		case s != expired:
		case s.stream != nil || time.Since(s.used) < sessionIdle:
			s.expiry.Reset(sessionIdle)
		default:
			c.forgetLocked(label)
		}
	})
}

func (c *client) end(label string) {
	c.peek(label, func(*session) { c.forgetLocked(label) })
	c.update(label, func(s *session) { s.ended = true })
}

func (c *client) hasEnded(label string) (ended bool) {
	c.peek(label, func(s *session) { ended = s.ended })
	return ended
}

func (c *client) forgetLocked(label string) {
	s := c.sessions[label]
	delete(c.sessions, label)
	s.expiry.Stop()
	for _, stop := range s.watches {
		stop()
	}
	if s.stream != nil {
		s.endStream()
	}
}
