package console

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
)

const (
	askTimeout = 30 * time.Second
	// actTimeout leaves room for a git fetch, or for verifying a long journal.
	actTimeout = 10 * time.Minute
	retryAfter = 2 * time.Second
)

type question[T any] = func(context.Context) (T, error)

// ask puts a question off the event loop, and runs then on it. After cancel, then is not run.
func ask[T any](m *model, timeout time.Duration, q question[T], then func(T, error)) (cancel func()) {
	ctx, stop := context.WithTimeout(m.ctx, timeout)
	cancelled := false
	m.do(func() tea.Msg {
		defer stop()
		answer, err := q(ctx)
		return applied(func() {
			if !cancelled {
				then(answer, err)
			}
		})
	})
	return func() { cancelled = true; stop() }
}

// act does something on the operator's word, once, and shows its failure.
func act[T any](m *model, doing string, q question[T], then func(T)) {
	m.notice = notice{line: text.Accent.Of(doing + "…")}
	ask(m, actTimeout, q, func(answer T, err error) {
		m.notice = notice{}
		m.refresh()
		switch {
		case errors.As(err, new(*api.Problem)):
			m.warn("%v", err)
		case err != nil:
			m.warn("%s may or may not have reached the hub, and is not sent again: %v", doing, err)
		default:
			then(answer)
		}
	})
}

// remote is a value that the hub holds, with at most one request for it under way.
type remote[T any] struct {
	value T
	have  bool
	err   error
	// loads counts the answers, and so stamps what is made from them.
	loads int

	key      string
	version  any
	cancel   func()
	failedAt time.Time
}

// want says what the value should be. A new key drops the old value at once;
// a new version keeps it until the new one has come. Versions must be comparable.
func (r *remote[T]) want(m *model, key string, version any, q question[T]) {
	if key != r.key {
		if r.cancel != nil {
			r.cancel()
		}
		*r = remote[T]{key: key, loads: r.loads + 1}
	}
	version = [2]any{version, m.links}
	m.failed = m.failed || r.err != nil
	retry := r.err != nil && time.Since(r.failedAt) > retryAfter
	if key == "" || r.cancel != nil || m.offline != nil || version == r.version && !retry {
		return
	}
	r.version = version
	r.cancel = ask(m, askTimeout, q, func(value T, err error) {
		r.cancel, r.err, r.failedAt = nil, err, time.Now()
		if r.loads++; err == nil {
			r.value, r.have = value, true
		}
	})
}

// absent says why the value is not there.
func (r *remote[T]) absent(m *model) text.Doc {
	switch {
	case r.err != nil:
		return text.Doc{{Text: text.Bad.Of(r.err.Error())}}
	case m.offline != nil:
		return text.Doc{{Text: text.Dim.Of("This loads when the hub is back.")}}
	}
	return text.Doc{{Text: text.Dim.Of("Loading…")}}
}
