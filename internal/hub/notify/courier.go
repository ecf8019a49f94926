package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hubd/internal/hub/api"
)

const (
	firstRetry, slowestRetry = time.Second, time.Minute
	// maxRejections is how often a message that the service calls malformed is tried.
	maxRejections = 3
	// saveIdleEvery is how many events pass before a lane with nothing to send saves its cursor.
	saveIdleEvery = 50_000
	// finishWithin lets a message in flight arrive at shutdown, so that it is not sent again.
	finishWithin = 2 * time.Second
)

// courier brings one lane's events to one target.
type courier struct {
	*target

	lane   lane
	cursor string
	pace   *rate.Limiter
	outbox *outbox
	saved  int64
}

func newCourier(t *target, l lane) *courier {
	return &courier{target: t, lane: l, cursor: t.identity() + "/" + l.name, pace: rate.NewLimiter(l.pace, l.burst)}
}

func (c *courier) run(ctx context.Context) {
	for {
		var err error
		if c.saved, err = c.Journal.Cursor(ctx, c.cursor); err == nil {
			break
		}
		if !sleep(ctx, firstRetry) {
			return
		}
	}
	c.outbox = newOutbox(c.saved)
	var following sync.WaitGroup
	defer following.Wait()
	after := c.saved
	following.Go(func() { c.follow(ctx, after) })
	for ctx.Err() == nil {
		if next := c.outbox.peek(1); next.total() > 0 {
			c.deliver(ctx)
			continue
		} else if next.through/saveIdleEvery > c.saved/saveIdleEvery {
			c.save(ctx, next.through)
		}
		select {
		case <-c.outbox.changed:
		case <-ctx.Done():
		}
	}
}

func (c *courier) follow(ctx context.Context, after int64) {
	down := outages{}
	want := func(typ api.EventType, outcome string) bool {
		return slices.Contains(c.settings.On, c.lane.kind(typ, outcome))
	}
	each := func(events []api.Event, through int64) error {
		var notices []notice
		for i := range events {
			if event := &events[i]; down.newsworthy(event) {
				notices = append(notices, notice{c.lane.kind(event.Type, event.Outcome), brief(event), tell(event)})
			}
		}
		c.outbox.add(notices, through)
		after = through
		return nil
	}
	for {
		if err := c.Journal.Follow(ctx, after, want, each); ctx.Err() == nil {
			c.Log.Error("notifications cannot follow the journal", "output", c.name, "error", err)
		}
		if !sleep(ctx, slowestRetry) {
			return
		}
	}
}

// deliver sends one message, however long that takes. Each try takes in what has come since the last.
func (c *courier) deliver(ctx context.Context) {
	if c.pace.Wait(ctx) != nil {
		return
	}
	// A lane that has used up its burst sends all that it holds each time.
	alone := c.service.limits().alone
	if c.lane.pace != rate.Inf {
		alone = min(alone, int(c.pace.Tokens())+1)
	}
	rejections := 0
	for pause := firstRetry; c.awaitTurn(ctx); pause = min(2*pause, slowestRetry) {
		next := c.outbox.peek(alone)
		err := c.sendToTheEnd(ctx, compose(next, time.Now()))
		if answer, ok := errors.AsType[*refusal](err); ok && answer.malformed() {
			if rejections++; rejections == maxRejections {
				c.Log.Error("a notification was dropped, since its target keeps rejecting it", "output", c.name, "through", next.through, "error", err)
				err = nil
			}
		}
		if err == nil {
			c.outbox.remove(next)
			c.save(ctx, next.through)
			return
		}
		sleep(ctx, pause)
	}
}

func (c *courier) sendToTheEnd(ctx context.Context, m *message) error {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(finishWithin, cancel) })()
	return c.send(sending, m)
}

func (c *courier) save(ctx context.Context, through int64) {
	// The next save makes up for a failed one, and the journal reports its own faults.
	_ = c.Journal.SaveCursor(context.WithoutCancel(ctx), c.cursor, through)
	c.saved = through
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
