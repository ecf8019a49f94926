package upstream

import (
	"bytes"
	"context"
	"io"
)

const (
	// bulkSize is how much of a reply is read without taking a turn.
	bulkSize = 1 << 20
	// bulkTurns is how many larger replies of one upstream are read at a time.
	bulkTurns = 8
)

// bulkGate reads a reply, and waits for a turn once that has grown large. So a server that floods
// every call takes a few times the limit of one reply in memory, and small replies never wait.
type bulkGate struct {
	io.Reader

	ctx          context.Context //nolint:containedctx // Read takes none
	turns        chan struct{}
	into         *bytes.Buffer
	exempt, held bool
}

func (g *bulkGate) Read(p []byte) (int, error) {
	if err := g.admit(g.into.Len()); err != nil {
		return 0, err
	}
	return g.Reader.Read(p)
}

// admit returns when the reply may have that size.
func (g *bulkGate) admit(size int) error {
	if size <= bulkSize || g.exempt || g.held {
		return nil
	}
	select {
	case g.turns <- struct{}{}:
		g.held = true
		return nil
	case <-g.ctx.Done():
		return context.Cause(g.ctx)
	}
}

func (g *bulkGate) leave() {
	if g.held {
		<-g.turns
	}
}
