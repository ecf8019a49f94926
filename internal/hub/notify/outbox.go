package notify

import (
	"maps"
	"slices"
	"sync"

	"hubd/internal/hub/api"
)

// maxKept is how many notices of one kind wait in full. Further ones are only counted.
const maxKept = 50

// notice is an event that a target wants to hear of.
type notice struct {
	kind  string
	event *api.Event
	// story is taken from the whole event, of which only a brief copy is kept.
	story story
}

// parcel is what one message stands for.
type parcel struct {
	notices []notice
	// counts has, by kind, the notices above and those that were only counted.
	counts map[string]int
	// through is the journal's number up to which the parcel holds all that is unsent.
	through int64
}

func (p *parcel) total() (total int) {
	for _, count := range p.counts {
		total += count
	}
	return total
}

// withoutSettled leaves out the requests whose outcome the parcel holds too, as nobody can decide them now.
func (p *parcel) withoutSettled() parcel {
	ended := map[string]bool{}
	for _, n := range p.notices {
		ended[n.event.Job] = n.kind != kindWaiting
	}
	notices := slices.DeleteFunc(slices.Clone(p.notices), func(n notice) bool { return n.kind == kindWaiting && ended[n.event.Job] })
	counts := maps.Clone(p.counts)
	counts[kindWaiting] -= len(p.notices) - len(notices)
	return parcel{notices: notices, counts: counts, through: p.through}
}

// outbox holds a lane's unsent notices. One goroutine adds, and one sends.
type outbox struct {
	mu      sync.Mutex
	unsent  parcel
	kept    map[string]int
	changed chan struct{}
}

func newOutbox(after int64) *outbox {
	return &outbox{unsent: parcel{counts: map[string]int{}, through: after}, kept: map[string]int{}, changed: make(chan struct{}, 1)}
}

func (o *outbox) add(notices []notice, through int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notices {
		o.unsent.counts[n.kind]++
		if o.kept[n.kind] < maxKept {
			o.kept[n.kind]++
			o.unsent.notices = append(o.unsent.notices, n)
		}
	}
	wake := len(notices) > 0 || through/saveIdleEvery > o.unsent.through/saveIdleEvery
	o.unsent.through = through
	if wake {
		select {
		case o.changed <- struct{}{}:
		default:
		}
	}
}

// peek returns the oldest notice, or everything if more than alone are waiting.
func (o *outbox) peek(alone int) parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := o.unsent
	if total := all.total(); total > 1 && total <= alone && total == len(all.notices) {
		first := all.notices[0]
		return parcel{notices: []notice{first}, counts: map[string]int{first.kind: 1}, through: first.event.Seq}
	}
	return parcel{notices: slices.Clone(all.notices), counts: maps.Clone(all.counts), through: all.through}
}

// remove forgets the parcel that peek last returned.
func (o *outbox) remove(sent parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unsent.notices = slices.Delete(o.unsent.notices, 0, len(sent.notices))
	for _, n := range sent.notices {
		o.kept[n.kind]--
	}
	for kind, count := range sent.counts {
		o.unsent.counts[kind] -= count
	}
}
