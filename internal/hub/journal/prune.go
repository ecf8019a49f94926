package journal

import (
	"context"
	"fmt"
	"time"

	"hubd/internal/hub/api"
	"hubd/internal/hub/config"
	"hubd/internal/hub/store"
)

// pruneAtOnce bounds how long pruning holds up other writes.
const pruneAtOnce = 4000

// cut is the last event that was pruned from a chain. What is left of the chain starts from its hash.
type cut struct {
	seq  int64
	hash []byte
}

func (c cut) String() string { return fmt.Sprintf("%d:%x", c.seq, c.hash) }

type cuts map[api.Chain]cut

func readPruned(s *store.Session) cuts {
	pruned := cuts{}
	for row := range s.Rows("SELECT chain, seq, hash FROM pruned") {
		var chain api.Chain
		var c cut
		row.Scan(&chain, &c.seq, &c.hash)
		pruned[chain] = c
	}
	return pruned
}

func (c cuts) numbers() api.Pruned {
	return api.Pruned{Reads: c[api.ChainReads].seq, Actions: c[api.ChainActions].seq}
}

// Oversize reports whether reads and refusals take more room than they may.
func (j *Journal) Oversize(retention config.Retention) bool {
	return j.readBytes.Load() > int64(retention.ReadsSize)
}

// Prune removes the oldest events that are past the limits, and returns where each chain now starts.
// Each step is recorded in the chain that it shortens, so that Verify can tell pruning from loss.
func (j *Journal) Prune(ctx context.Context, retention config.Retention) (api.Pruned, error) {
	size := int64(retention.ReadsSize)
	if j.Oversize(retention) {
		size -= size / 10 // so that the next call does not start it all again
	}
	now := time.Now()
	var pruned api.Pruned
	for more := true; more && ctx.Err() == nil; {
		if err := j.Commit(func(tx *Tx) error {
			more = tx.prune(api.ChainReads, now.Add(-retention.Reads), size)
			if retention.Actions > 0 && tx.prune(api.ChainActions, now.Add(-retention.Actions), 0) {
				more = true
			}
			pruned = readPruned(tx.Session).numbers()
			return nil
		}); err != nil {
			return pruned, err
		}
	}
	return pruned, ctx.Err()
}

// prune takes one step, and reports whether there may be more to take.
func (tx *Tx) prune(chain api.Chain, before time.Time, size int64) bool {
	inChain := "action = 1"
	if chain == api.ChainReads {
		inChain = "action IS NULL"
	}
	previous := readPruned(tx.Session)[chain]
	last, count := previous, 0
	for row := range tx.Rows("SELECT seq, hash, at, octet_length(body) FROM events WHERE "+inChain+" AND seq > ? ORDER BY seq LIMIT ?", last.seq, pruneAtOnce) {
		var next cut
		var at, length int64
		row.Scan(&next.seq, &next.hash, &at, &length)
		if at >= before.UnixMilli() && (chain == api.ChainActions || tx.head.readBytes <= size) {
			break
		}
		if chain == api.ChainReads {
			tx.head.readBytes -= length + rowOverhead
		}
		last = next
		count++
	}
	if count == 0 {
		return false
	}
	tx.Exec("DELETE FROM events WHERE "+inChain+" AND seq > ? AND seq <= ?", previous.seq, last.seq)
	tx.Exec("INSERT INTO pruned (chain, seq, hash) VALUES (?, ?, ?) ON CONFLICT (chain) DO UPDATE SET seq = excluded.seq, hash = excluded.hash",
		string(chain), last.seq, last.hash)
	tx.Append(&api.Event{
		Type: api.TypeHub, Outcome: api.OutcomePruned, Chain: chain, Count: count, Detail: last.String(),
		Reason: fmt.Sprintf("retention removed %s up to event %d", chain, last.seq),
	})
	return count == pruneAtOnce
}
