// Package upstream is the hub's MCP client. It makes one server, of any revision and
// transport, into a source.Source.
//
// A supervisor goroutine opens the session, keeps the catalogue fresh, and starts over
// when the session is lost. Calls never wait for it, unless their own request was turned
// away. A call is sent again only if the server certainly did not act on it, or if it is
// a read whose idle connection broke.
package upstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

// Options are what an upstream needs from the hub. Each may be left out.
type Options struct {
	Log *slog.Logger
	// Masker learns each secret that the upstream reads.
	Masker *mask.Masker
	// Version is the hub's own, for the handshake.
	Version string
	// Changed is called after Catalog has been replaced by one that differs.
	Changed func()
}

// Upstream is one supervised MCP server.
type Upstream struct {
	name    string
	cfg     *config.Upstream
	opts    Options
	target  source.Target
	limit   int
	timeout error

	state  atomic.Pointer[state]
	nextID atomic.Int64

	doubted signal
	mu      sync.Mutex
	verdict chan struct{}
	// heard are the verdicts that the supervisor is working on.
	heard   []chan struct{}
	watches watches

	stop    context.CancelFunc
	stopped chan struct{}
}

// state is what calls see. Its session is nil while the upstream is down.
type state struct {
	catalog *source.Catalog
	session *session
	marks   toolMarks
}

// minReplyLimit is the largest reply that is read, unless max_result asks for more.
const minReplyLimit = 32 << 20

func newUpstream(name string, cfg *config.Upstream, opts Options) *Upstream {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.Masker == nil {
		opts.Masker = mask.New()
	}
	if opts.Changed == nil {
		opts.Changed = func() {}
	}
	opts.Log = opts.Log.With("upstream", name)
	u := &Upstream{
		name: name, cfg: cfg, opts: opts, target: describe(cfg, opts.Masker),
		limit:   max(minReplyLimit, 2*int(cfg.MaxResult)),
		timeout: fmt.Errorf("no reply came within its timeout of %s", cfg.Timeout),
		doubted: newSignal(), verdict: make(chan struct{}), watches: watches{changed: newSignal()},
		stopped: make(chan struct{}),
	}
	u.state.Store(&state{catalog: &source.Catalog{}})
	return u
}

// Start supervises the upstream in the background until Close.
func Start(name string, cfg *config.Upstream, opts Options) *Upstream {
	u := newUpstream(name, cfg, opts)
	ctx, stop := context.WithCancel(context.Background())
	u.stop = stop
	go u.supervise(ctx)
	return u
}

// Close ends the session, and returns once the child, if there is one, is gone.
func (u *Upstream) Close() {
	u.stop()
	<-u.stopped
}

// Probe connects once and returns what the upstream offers.
func Probe(ctx context.Context, name string, cfg *config.Upstream, opts Options) (*source.Catalog, error) {
	u := newUpstream(name, cfg, opts)
	opened, err := u.open(ctx)
	if err != nil {
		return nil, errors.New(u.opts.Masker.Text(err.Error()))
	}
	opened.session.close()
	return opened.catalog, nil
}

// describe shows an address without its credentials or query. The hash covers those too.
func describe(cfg *config.Upstream, masker *mask.Masker) source.Target {
	fact := api.Fact{Label: "Command", Value: strings.Join(cfg.Command, " ")}
	if address, err := url.Parse(cfg.URL); err == nil && cfg.URL != "" {
		fact = api.Fact{Label: "Address", Value: (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()}
	}
	fact.Value = masker.Text(fact.Value)
	whole := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", cfg.URL, cfg.Command, cfg.Dir))
	if cfg.URL != "" {
		whole = sha256.Sum256([]byte(cfg.URL))
	}
	return source.Target{Identity: fmt.Sprintf("%s #%x", fact.Value, whole[:8]), Preview: api.Preview{Facts: []api.Fact{fact}}}
}

// Catalog implements source.Source.
func (u *Upstream) Catalog() *source.Catalog { return u.state.Load().catalog }

// Resolve implements source.Source.
func (u *Upstream) Resolve(context.Context, *source.Call) (source.Target, error) {
	return u.target, nil
}

// Recheck implements source.Source.
func (u *Upstream) Recheck(_ context.Context, call *source.Call) error {
	if err := call.Target.Compare(u.target); err != nil {
		return err
	}
	return explain(u.state.Load().down())
}

func (s *state) down() error {
	switch {
	case s.session != nil:
		return nil
	case s.catalog.LastError == "":
		return unsentf("the hub is still connecting to it")
	}
	return unsentf("%s", s.catalog.LastError)
}

// Call implements source.Source.
func (u *Upstream) Call(ctx context.Context, call *source.Call) (rawjson.Object, error) {
	if u.cfg.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, u.cfg.Timeout, u.timeout)
		defer cancel()
	}
	first := u.state.Load()
	result, err := first.call(ctx, call)
	if err == nil || first.session == nil || !castsDoubt(ctx, err, u.timeout) {
		return result, explain(err)
	}
	verdict := u.doubt()
	if !maybeLostSession(err) {
		return nil, explain(err)
	}
	if u.state.Load().session == first.session {
		select {
		case <-verdict:
		case <-u.stopped:
		case <-ctx.Done():
		}
	}
	if now := u.state.Load(); now.session != first.session && ctx.Err() == nil {
		result, err = now.call(ctx, call)
	}
	return result, explain(err)
}

func (s *state) call(ctx context.Context, call *source.Call) (rawjson.Object, error) {
	if err := s.down(); err != nil {
		return nil, err
	}
	return s.session.call(ctx, call, s.marks[call.Name])
}

// explain makes an error read as the hub expects of source.ErrUnavailable: "unavailable: CAUSE".
func explain(err error) error {
	if errors.Is(err, source.ErrUnavailable) {
		return fmt.Errorf("unavailable: %w", err)
	}
	return err
}
