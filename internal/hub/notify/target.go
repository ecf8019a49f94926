package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

const requestTimeout = 15 * time.Second

// target is one entry of `notify`, with the limits and the health that its lanes share.
type target struct {
	Options

	settings config.Notify
	service  service
	name     string
	limiter  *rate.Limiter

	mu     sync.Mutex
	status api.OutputStatus
	// notBefore is when the service has said that it will take messages again.
	notBefore time.Time
}

func newTarget(settings config.Notify, opts Options) *target {
	service := newService(settings)
	limits := service.limits()
	return &target{
		Options: opts, settings: settings, service: service, name: service.name(),
		limiter: rate.NewLimiter(rate.Every(limits.every), limits.burst),
	}
}

// identity names the target's cursors. It outlasts a new token and a new place in the list.
func (t *target) identity() string {
	s := t.settings
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Webhook, s.Telegram, s.Ntfy, s.On))
	return fmt.Sprintf("notify/%x", sum[:8])
}

// awaitTurn waits until the service's limits allow a message, and reports false if ctx ends first.
func (t *target) awaitTurn(ctx context.Context) bool {
	for {
		t.mu.Lock()
		pause := time.Until(t.notBefore)
		t.mu.Unlock()
		if pause <= 0 {
			return t.limiter.Wait(ctx) == nil
		}
		if !sleep(ctx, pause) {
			return false
		}
	}
}

// send makes one attempt, and notes how it went.
func (t *target) send(ctx context.Context, m *message) error {
	var anchor string
	if t.Journal != nil {
		anchor = t.Journal.Anchor()
	}
	m.sign(t.HubName, anchor)
	err := t.withToken(ctx, func(ctx context.Context, token string) error { return t.service.send(ctx, token, m) })

	t.mu.Lock()
	defer t.mu.Unlock()
	failing := t.status.LastError != ""
	if err == nil {
		if failing {
			t.Log.Info("notifications are delivered again", "output", t.name)
		}
		t.status.Sent, t.status.LastSent, t.status.LastError = t.status.Sent+1, time.Now().UTC(), ""
		return nil
	}
	if t.status.LastError = err.Error(); !failing {
		t.Log.Warn("a notification could not be delivered", "output", t.name, "error", err)
	}
	if answer, ok := errors.AsType[*refusal](err); ok {
		t.notBefore = time.Now().Add(answer.retryAfter)
	}
	return err
}

// withToken makes a request with the token as it is now. Its error is masked and fit to show.
func (t *target) withToken(ctx context.Context, request func(ctx context.Context, token string) error) error {
	token, err := t.settings.Read()
	if err != nil {
		return err
	}
	t.Masker.Learn(mask.Secret{Value: token})
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no answer came within %s", requestTimeout))
	defer cancel()
	err = request(ctx, token)
	if answer, ok := errors.AsType[*refusal](err); ok {
		answer.words = line(t.Masker.Text(answer.words), maxLine)
		return answer
	}
	if err != nil {
		return errors.New(line(t.Masker.Text(err.Error()), maxLine))
	}
	return nil
}

func (t *target) health() api.OutputStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.status
	status.Name = t.name
	return status
}
