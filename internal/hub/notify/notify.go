// Package notify tells people what waits, what was done and what went wrong, by webhook,
// Telegram and ntfy.
//
// Each target follows the journal from stored cursors, so a restart of either side loses
// nothing; a crash between sending and saving repeats one message. What piles up while a
// target is away or at its rate limit goes out as one digest, in bounded memory.
package notify

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/mask"
)

// Journal is what a notifier follows.
type Journal interface {
	// Follow passes batches in order, until ctx ends or each fails. Through is the number reached.
	Follow(ctx context.Context, after int64, want func(typ api.EventType, outcome string) bool, each func(events []api.Event, through int64) error) error
	// Cursor returns where the named follower stopped. A new one starts at the head.
	Cursor(ctx context.Context, name string) (int64, error)
	SaveCursor(ctx context.Context, name string, seq int64) error
	// Anchor is the chain's head, as `hubd verify --head` takes it.
	Anchor() string
}

// Options are what a notifier needs from the daemon. Without a Journal it can only Test.
type Options struct {
	Journal Journal
	Masker  *mask.Masker
	Log     *slog.Logger
	HubName string
}

// Notifier serves one config's targets.
type Notifier struct {
	targets []*target
}

// New returns a notifier that sends nothing until it runs. A new target hears of all that happens from now on.
func New(targets []config.Notify, opts Options) *Notifier {
	n := &Notifier{}
	for i, settings := range targets {
		t := newTarget(settings, opts)
		if slices.ContainsFunc(n.targets, func(earlier *target) bool { return earlier.name == t.name }) {
			t.name += " #" + strconv.Itoa(i+1)
		}
		n.targets = append(n.targets, t)
	}
	if opts.Journal != nil {
		// Run asks again, and outlasts a store that is away.
		n.eachCourier(func(c *courier) { _, _ = opts.Journal.Cursor(context.Background(), c.cursor) })
	}
	return n
}

// Run sends notifications until ctx ends. Only one replica may run at a time.
func (n *Notifier) Run(ctx context.Context) {
	n.eachCourier(func(c *courier) { c.run(ctx) })
}

func (n *Notifier) eachCourier(work func(*courier)) {
	var running sync.WaitGroup
	for _, t := range n.targets {
		for _, lane := range lanes {
			running.Go(func() { work(newCourier(t, lane)) })
		}
	}
	running.Wait()
}

// Outputs has each target's health.
func (n *Notifier) Outputs() []api.OutputStatus {
	outputs := make([]api.OutputStatus, len(n.targets))
	for i, t := range n.targets {
		outputs[i] = t.health()
	}
	return outputs
}

// Test sends each target one test message, and returns their health after it.
func (n *Notifier) Test(ctx context.Context) []api.OutputStatus {
	var sending sync.WaitGroup
	for _, t := range n.targets {
		sending.Go(func() { _ = t.send(ctx, testMessage()) }) // its health holds the error
	}
	sending.Wait()
	return n.Outputs()
}

// Probe checks a target without sending it a message: that it answers and, where the service can tell, takes the token.
func Probe(ctx context.Context, settings config.Notify) error {
	t := newTarget(settings, Options{Masker: mask.New()})
	return t.withToken(ctx, t.service.probe)
}

// Name is how the console and the log call a target. It leaves out a URL's path, which may be a secret.
func Name(settings config.Notify) string { return newService(settings).name() }
