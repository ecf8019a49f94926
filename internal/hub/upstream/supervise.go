package upstream

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"golang.org/x/time/rate"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/source"
)

const (
	// refreshEvery costs a server 10 requests for its tools in 5 minutes; n8n allows 100.
	refreshEvery = 30 * time.Second
	// A flood of notifications or of failing calls gets a burst of checks, and then one in each checkEvery.
	checkEvery = 5 * time.Second
	checkBurst = 10

	firstPause = 200 * time.Millisecond
	// An attempt that reaches nobody costs nobody anything, so it is repeated sooner.
	longestDialPause = 2 * time.Second
	longestPause     = 30 * time.Second
	longestListenGap = 2 * time.Minute
	// steadyAfter is how long something must last for the pauses to start over.
	steadyAfter = 10 * time.Second
)

// signal wakes a goroutine. Raising it never blocks, and repeats are merged.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// doubt asks for a check. The channel closes once the session has passed it or been replaced.
func (u *Upstream) doubt() <-chan struct{} {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.doubted.raise()
	return u.verdict
}

// hearDoubts comes before a check: one that began earlier says nothing about a later failure.
func (u *Upstream) hearDoubts() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.heard, u.verdict = append(u.heard, u.verdict), make(chan struct{})
}

func (u *Upstream) settle() {
	for _, verdict := range u.heard {
		close(verdict)
	}
	u.heard = nil
}

func (u *Upstream) supervise(ctx context.Context) {
	defer close(u.stopped)
	defer func() { u.state.Store(u.downState(errors.New("it has been stopped"))) }()
	checks := rate.NewLimiter(rate.Every(checkEvery), checkBurst)
	for pause := firstPause; ctx.Err() == nil; {
		opened, err := u.open(ctx)
		if err == nil {
			began := time.Now()
			err = u.serve(ctx, opened, checks)
			if time.Since(began) > steadyAfter {
				pause = firstPause
			}
			// The server has only forgotten the hub, so its tools stay listed meanwhile.
			if maybeLostSession(err) {
				continue
			}
		}
		if ctx.Err() != nil {
			return
		}
		u.hearDoubts()
		u.publish(u.downState(err))
		if u.cfg.URL != "" && neverArrived(err) {
			pause = min(pause, longestDialPause)
		}
		sleep(ctx, pause)
		pause = min(2*pause, longestPause)
	}
}

// open makes a session and reads its catalogue.
func (u *Upstream) open(ctx context.Context) (*state, error) {
	s, err := u.connect(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := s.read(ctx)
	if err != nil {
		s.close()
	}
	return opened, err
}

// serve publishes a session and keeps its catalogue fresh. It returns why the session ended.
func (u *Upstream) serve(ctx context.Context, opened *state, checks *rate.Limiter) error {
	s := opened.session
	defer s.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	u.publish(opened)
	go s.followLists(ctx)
	go s.followResources(ctx)
	for {
		routine := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.link.ended():
			return s.link.cause()
		case <-u.doubted:
		case <-s.outdated:
			routine = true
			clear(s.lists)
		case <-time.After(refreshEvery):
			routine = true
		}
		if err := checks.Wait(ctx); err != nil {
			return err
		}
		u.hearDoubts()
		fresh, err := s.read(ctx)
		switch {
		case err == nil:
			u.publish(fresh)
		case s.survives(err, routine):
			u.settle()
		default:
			return err
		}
	}
}

// survives reports whether the session is worth keeping, with its last catalogue, after a failed read.
func (s *session) survives(err error, routine bool) bool {
	switch {
	case turnedAway(err) == http.StatusTooManyRequests:
		return true
	case s.active.Load() == 0 || errors.Is(err, source.ErrUnavailable):
		return false
	case errors.Is(err, errSilent):
		return routine // a server that runs one call at a time is busy, not dead, until a call times out
	}
	return s.transport != "http" // closing the one connection would interrupt the calls on it
}

func (u *Upstream) downState(cause error) *state {
	return &state{catalog: &source.Catalog{Transport: u.Catalog().Transport, LastError: u.opts.Masker.Text(cause.Error())}}
}

func (u *Upstream) publish(next *state) {
	defer u.settle()
	old := u.Catalog()
	next.catalog.Since = old.Since
	if old.Since.IsZero() || old.Up != next.catalog.Up {
		next.catalog.Since = time.Now()
	}
	same := reflect.DeepEqual(old, next.catalog)
	if same {
		next.catalog = old
	}
	u.state.Store(next)
	if !same {
		u.opts.Changed()
	}
}

// keepOpen holds a stream of notifications open until ctx ends or the server turns out to have none.
func keepOpen(ctx context.Context, stream func() error) {
	for pause := firstPause; ; pause = min(2*pause, longestListenGap) {
		began := time.Now()
		if err := stream(); isAnswer(err) || turnedAway(err) == http.StatusMethodNotAllowed {
			return
		}
		if time.Since(began) > steadyAfter {
			pause = firstPause
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// followLists listens for changes, if the server says that it reports any. The stream of a
// legacy HTTP session is always read, since progress may come on it.
func (s *session) followLists(ctx context.Context) {
	filter := map[string]any{}
	for _, list := range []string{"tools", "prompts", "resources"} {
		if s.capabilities.Object(list).True("listChanged") {
			filter[list+"ListChanged"] = true
		}
	}
	link, overHTTP := s.link.(*streamable)
	if hasSession := overHTTP && link.session != nil; len(filter) == 0 && !hasSession && (s.modern() || !s.canWatch()) {
		return
	}
	keepOpen(ctx, func() error {
		err := s.listen(ctx, filter)
		// A stream that breaks is the first sign of a restart.
		if s.listening.Swap(false) && ctx.Err() == nil {
			s.outdated.raise()
		}
		return err
	})
}

// notified takes the notifications that belong to no call.
func (s *session) notified(message *protocol.Message) {
	switch message.Method {
	case protocol.Acknowledged:
		// Whatever changed before the stream opened went unreported.
		if !s.listening.Swap(true) {
			s.outdated.raise()
		}
	case protocol.ToolsChanged, protocol.PromptsChanged, protocol.ResourcesChanged:
		s.outdated.raise()
	case protocol.ResourceUpdated:
		s.upstream.watches.updated(message.Params.Text("uri"))
	}
}
