package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/tui/feed"
)

// inboxSize bounds the events that wait for the model. Beyond it the stream waits, and the journal keeps the rest.
const inboxSize = 4000

// delivery is what has happened on the stream since the model last looked.
type delivery struct {
	batches [][]api.Event
	count   int
	live    *api.Live
	pruned  *api.Pruned
	// links counts the connections made. Broken is why the last has ended, or nil.
	links   int
	broken  error
	rewound bool
	// through is the last number that the stream has passed, and heard when it last spoke.
	through int64
	heard   time.Time
}

// inbox stands between the stream and the model. A heartbeat does not wake the model.
type inbox struct {
	mu          sync.Mutex
	waiting     delivery
	news, taken chan struct{}
}

func newInbox() *inbox { return &inbox{news: make(chan struct{}, 1), taken: make(chan struct{}, 1)} }

func nudge(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (in *inbox) fill(ctx context.Context, hub *api.Client, query api.StreamQuery) {
	_ = feed.Follow(ctx, hub, query, func(frame *api.Frame) error { // it ends only with ctx
		for full := in.add(frame); full; full = in.full() {
			select {
			case <-in.taken:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}, func(err error) error {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.waiting.broken, in.waiting.rewound = err, in.waiting.rewound || errors.Is(err, feed.ErrRewound)
		nudge(in.news)
		return nil
	})
}

func (in *inbox) add(frame *api.Frame) (full bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	d := &in.waiting
	if d.broken != nil || len(frame.Events) > 0 || frame.Live != nil || frame.Pruned != nil {
		defer nudge(in.news)
	}
	if d.broken != nil {
		d.links, d.broken, d.through = d.links+1, nil, frame.Head
	}
	if n := len(frame.Events); n > 0 {
		d.batches, d.count, d.through = append(d.batches, frame.Events), d.count+n, frame.Events[n-1].Seq
	}
	if frame.Live != nil {
		d.live = frame.Live
	}
	if frame.Pruned != nil {
		d.pruned = frame.Pruned
	}
	d.heard = time.Now()
	return d.count >= inboxSize
}

func (in *inbox) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.waiting.count >= inboxSize
}

// take waits for news.
func (in *inbox) take(ctx context.Context) delivery {
	select {
	case <-in.news:
	case <-ctx.Done():
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	d := in.waiting
	in.waiting = delivery{links: d.links, broken: d.broken, through: d.through, heard: d.heard, rewound: d.rewound && d.broken != nil}
	nudge(in.taken)
	return d
}
