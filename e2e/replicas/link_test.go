package replicas_test

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

const socketName = ".s.PGSQL.5432"

// link stands for the network between one replica and PostgreSQL.
type link struct {
	urlFile string
	// cut holds back every byte, as a network that has failed does: nothing is refused, and nothing arrives.
	cut atomic.Bool
	// trap is the fault that waits for its transaction.
	trap atomic.Pointer[trap]
}

// trap strikes the next transaction in which the replica sends its mark.
type trap struct {
	mark string
	// With loseAnswer, the commit is made and the connection then breaks. Otherwise the link is cut at the mark.
	loseAnswer bool
}

func newLink(t *testing.T, url string) *link {
	dir := harness.Must(os.MkdirTemp("", "link")) //nolint:usetesting // a socket's path must be short
	start, server, _ := strings.Cut(url, "host=")
	l := &link{urlFile: filepath.Join(dir, "url")}
	if err := os.WriteFile(l.urlFile, []byte(start+"host="+dir), 0o600); err != nil {
		t.Fatal(err)
	}
	socket := harness.Must(net.Listen("unix", filepath.Join(dir, socketName)))
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		_ = socket.Close()
		relays.Wait()
		_ = os.RemoveAll(dir)
	})
	relays.Go(func() {
		for replica, err := socket.Accept(); err == nil; replica, err = socket.Accept() {
			relays.Go(func() { l.relay(ctx, replica, filepath.Join(server, socketName)) })
		}
	})
	return l
}

func (l *link) relay(ctx context.Context, replica net.Conn, address string) {
	defer replica.Close()
	server, err := net.Dial("unix", address)
	if err != nil {
		return
	}
	var sprung atomic.Pointer[trap]
	go l.pass(ctx, server, replica, func(sent []byte) bool {
		if t := l.trap.Load(); t != nil && bytes.Contains(sent, []byte(t.mark)) && l.trap.CompareAndSwap(t, nil) {
			sprung.Store(t)
			l.cut.Store(!t.loseAnswer)
		}
		return true
	})
	l.pass(ctx, replica, server, func(answer []byte) bool {
		t := sprung.Load()
		return t == nil || !t.loseAnswer || !bytes.Contains(answer, []byte("COMMIT\x00"))
	})
}

// pass copies what allow lets through, and closes both ends at the first thing that it does not.
func (l *link) pass(ctx context.Context, to, from net.Conn, allow func([]byte) bool) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		allowed := allow(buffer[:n])
		for l.cut.Load() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || !allowed {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) awaitTrap(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "the marked transaction", func() bool { return l.trap.Load() == nil })
}
