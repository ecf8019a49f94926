package listener

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Bearer returns a request's bearer token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

const (
	failuresPerMinute = 20
	maxThrottled      = 4096
)

// Throttle counts failed keys by address. It is asked only after a key has failed, so it never locks out a valid one.
type Throttle struct {
	mu       sync.Mutex
	since    time.Time
	failures map[string]int
}

// NewThrottle returns a throttle that has seen no failure.
func NewThrottle() *Throttle { return &Throttle{} }

// Failed counts a failure, and reports whether its address has had too many this minute.
func (t *Throttle) Failed(remoteAddr string) (tooMany bool) {
	host, _, _ := net.SplitHostPort(remoteAddr)
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.since) > time.Minute {
		t.since, t.failures = time.Now(), map[string]int{}
	}
	if t.failures[host] == 0 && len(t.failures) >= maxThrottled {
		return true
	}
	t.failures[host]++
	return t.failures[host] > failuresPerMinute
}
