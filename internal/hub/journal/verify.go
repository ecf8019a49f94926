package journal

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/store"
)

// Status describes the store and its chains. While the store is away it gives what it knows.
func (j *Journal) Status(ctx context.Context) api.JournalStatus {
	status := api.JournalStatus{Store: j.db.Kind(), Verified: j.verified.Load()}
	status.Head, _ = j.Head()
	err := j.Err()
	if err == nil {
		err = j.db.Read(ctx, func(s *store.Session) error {
			var h head
			if s.Get("SELECT "+headColumns+" FROM head", nil, h.columns()...) {
				status.Head, status.Anchor, status.Pruned = h.seq, h.anchor(), readPruned(s).numbers()
			}
			return nil
		})
	}
	if err != nil {
		status.Error = err.Error()
	}
	return status
}

// Anchor is the head of the actions chain, as Verify takes it. It is empty while the store is away.
func (j *Journal) Anchor() string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return j.Status(ctx).Anchor
}

func (h *head) anchor() string { return cut{h.actionsSeq, h.actionsHash}.String() }

// Verify checks the running hub's chains, and remembers the result for Status.
func (j *Journal) Verify(ctx context.Context) (*api.Verification, error) {
	result, err := Verify(ctx, j.db, "")
	if err == nil {
		j.verified.Store(result)
	}
	return result, err
}

// Verify checks that no event was changed, removed or added. Whoever can write to the store can
// also rebuild its chains; an anchor that was kept elsewhere shows that, for the actions up to it.
func Verify(ctx context.Context, db *store.DB, anchor string) (*api.Verification, error) {
	v := verifier{result: api.Verification{Time: time.Now().UTC()}, recorded: map[api.Chain]string{}}
	if anchor != "" {
		seq, hash, _ := strings.Cut(strings.TrimSpace(anchor), ":")
		v.anchor.seq, _ = strconv.ParseInt(seq, 10, 64)
		if v.anchor.hash, _ = hex.DecodeString(hash); v.anchor.seq <= 0 || len(v.anchor.hash) != 32 {
			return nil, fmt.Errorf("%q is not a chain's head: give NUMBER:HASH, as a notification or `hubtui status` shows it", anchor)
		}
	}
	err := db.Snapshot(ctx, func(s *store.Session) error {
		v.result.Problem = v.check(s)
		return nil
	})
	v.result.OK = v.result.Problem == ""
	return &v.result, err
}

type verifier struct {
	result api.Verification
	anchor cut
	pruned cuts
	// tips are the last events seen, and recorded the last cuts that events tell of.
	tips     cuts
	recorded map[api.Chain]string
	seq      int64
	anchored bool
}

// check returns the first problem, or "".
func (v *verifier) check(s *store.Session) string {
	var h head
	s.Get("SELECT "+headColumns+" FROM head", nil, h.columns()...)
	v.result.Head, v.result.Anchor = h.seq, h.anchor()
	v.pruned, v.tips = readPruned(s), readPruned(s)

	var hash, body []byte
	index, columns := make([]any, indexWidth), make([]any, indexWidth)
	for i := range index {
		columns[i] = &index[i]
	}
	columns = append(columns, &hash, &body)
	for row := range s.Rows("SELECT " + indexColumns + ", hash, body FROM events ORDER BY seq") {
		if !row.Scan(columns...) {
			break
		}
		if problem := v.checkEvent(index, hash, body); problem != "" {
			return problem
		}
	}
	if v.seq != h.seq || !bytes.Equal(v.tips[api.ChainReads].hash, h.readsHash) || !bytes.Equal(v.tips[api.ChainActions].hash, h.actionsHash) {
		return fmt.Sprintf("the journal ends at event %d, which does not match its head at %d: events were removed or replaced", v.seq, h.seq)
	}
	for chain, c := range v.pruned {
		if v.recorded[chain] != c.String() {
			return fmt.Sprintf("the %s up to event %d are gone, and no event records their pruning", chain, c.seq)
		}
	}
	return v.checkAnchor()
}

func (v *verifier) checkEvent(index []any, hash, body []byte) string {
	seq, _ := index[0].(int64)
	if seq != v.seq+1 && seq-1 > max(v.pruned[api.ChainReads].seq, v.pruned[api.ChainActions].seq) {
		return fmt.Sprintf("event %d is missing", seq-1)
	}
	event, err := Record{Body: body}.Event()
	if err != nil || !bytes.Equal(link(v.tips[event.Chain].hash, body), hash) {
		return fmt.Sprintf("event %d does not match its hash: it was changed, or an event before it was removed", seq)
	}
	if !slices.Equal(appendIndex(nil, &event), index) {
		return fmt.Sprintf("the search columns of event %d were changed", seq)
	}
	if event.Type == api.TypeHub && event.Outcome == api.OutcomePruned {
		v.recorded[event.Chain] = event.Detail
	}
	v.anchored = v.anchored || seq == v.anchor.seq && bytes.Equal(hash, v.anchor.hash)
	v.seq, v.tips[event.Chain] = seq, cut{seq, hash}
	v.result.Events++
	return ""
}

func (v *verifier) checkAnchor() string {
	start := v.pruned[api.ChainActions]
	switch {
	case v.anchor.seq == 0 || v.anchored || v.anchor.String() == start.String():
		return ""
	case v.anchor.seq > v.seq:
		return fmt.Sprintf("the journal ends at event %d, before the given head at %d: it was shortened, or is an older copy", v.seq, v.anchor.seq)
	case v.anchor.seq < start.seq:
		return fmt.Sprintf("the given head at %d cannot be checked, since actions up to %d were pruned: give a newer one", v.anchor.seq, start.seq)
	}
	return fmt.Sprintf("event %d does not have the given hash: the journal was rewritten at or before it", v.anchor.seq)
}
