package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
)

const (
	// discoverTimeout is short because some legacy commands ignore what they do not know.
	discoverTimeout = 3 * time.Second
	// startTimeout leaves a command time to fetch itself, as npx and uvx do.
	startTimeout = 2 * time.Minute
)

// connect finds the transport and the revision that the server speaks.
func (u *Upstream) connect(ctx context.Context) (*session, error) {
	if u.cfg.URL == "" {
		return u.connectChild(ctx)
	}
	server, err := newEndpoint(u.cfg, u.opts)
	if err != nil {
		return nil, err
	}
	if u.cfg.Transport == "sse" {
		return u.connectSSE(ctx, server)
	}
	s := u.newSession("http")
	s.link = newStreamable(server, u.limit, s.notified)
	if err = s.negotiate(ctx, askTimeout); err == nil {
		return s, nil
	}
	s.close()
	if u.cfg.Transport == "" && (maybeLostSession(err) || turnedAway(err) == http.StatusMethodNotAllowed) {
		// If this fails too, the first error is the one that says what is wrong.
		if s, sseErr := u.connectSSE(ctx, server); sseErr == nil {
			return s, nil
		}
	}
	return nil, err
}

func (u *Upstream) connectSSE(ctx context.Context, server *endpoint) (s *session, err error) {
	s = u.newSession("sse")
	if s.link, err = openSSE(ctx, server, u.limit, s.notified); err != nil {
		return nil, err
	}
	if err := s.initialize(ctx, askTimeout); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// connectChild starts the command a second time if server/discover kills it, as it does some older servers.
func (u *Upstream) connectChild(ctx context.Context) (s *session, err error) {
	for _, handshake := range []func(*session, context.Context, time.Duration) error{(*session).negotiate, (*session).initialize} {
		s = u.newSession("stdio")
		if s.link, err = startChild(u.cfg, u.opts, u.limit, s.notified); err != nil {
			return nil, err
		}
		if err = handshake(s, ctx, startTimeout); err == nil {
			return s, nil
		}
		died := s.link.cause() != nil
		s.close()
		if !died {
			break
		}
	}
	return nil, err
}

// negotiate tries the modern revision first. Anything but a clear yes means legacy.
func (s *session) negotiate(ctx context.Context, patience time.Duration) error {
	brief := askTimeout
	if s.transport == "stdio" {
		brief = discoverTimeout
	}
	err := s.discover(ctx, brief)
	if err == nil || neverArrived(err) {
		return err
	}
	silent := errors.Is(err, errSilent)
	err = s.initialize(ctx, patience)
	if silent && (isAnswer(err) || maybeLostSession(err)) && s.discover(ctx, patience) == nil {
		return nil // a modern server that was slow to start
	}
	return err
}

func (s *session) discover(ctx context.Context, patience time.Duration) error {
	s.revision = protocol.Modern
	result, err := s.ask(ctx, patience, protocol.Discover, nil)
	if err != nil {
		return err
	}
	var offered []string
	if err := json.Unmarshal(result.Get("supportedVersions"), &offered); err != nil || !slices.Contains(offered, protocol.Modern) {
		return errors.New("it does not offer " + protocol.Modern)
	}
	s.capabilities, s.instructions = result.Object("capabilities"), result.Text("instructions")
	return nil
}

// initialize declares no capabilities: the session is shared by all clients,
// so the server could not say which of them it asks.
func (s *session) initialize(ctx context.Context, patience time.Duration) error {
	s.revision = ""
	result, err := s.ask(ctx, patience, protocol.Initialize, rawjson.Object{
		{Name: "protocolVersion", Value: rawjson.Quote(protocol.NewestLegacy)},
		{Name: "capabilities", Value: jsontext.Value("{}")},
		{Name: "clientInfo", Value: s.clientInfo},
	})
	if err != nil {
		return err
	}
	revision := result.Text("protocolVersion")
	if !protocol.IsLegacy(revision) {
		return fmt.Errorf("it speaks the protocol revision %.40q, and the hub knows %v", revision, protocol.Revisions())
	}
	s.revision, s.capabilities, s.instructions = revision, result.Object("capabilities"), result.Text("instructions")
	return s.tell(ctx, protocol.Initialized, nil)
}
