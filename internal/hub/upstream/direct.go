package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"
)

// maxDirectBody fits in a socket's buffers. A larger one could block while the server's refusal of it goes unread.
const maxDirectBody = 32 << 10

// direct sends plain HTTP/1.1 to one server on pooled connections, from the caller's own goroutine.
// http.Transport hands each request through two more, which costs a tenth of a small call.
type direct struct {
	address string
	idleFor time.Duration
	large   general

	mu sync.Mutex
	// idle is oldest first. While it is not empty, expiry is set.
	idle   []*directConn
	expiry *time.Timer
}

type directConn struct {
	*net.TCPConn

	// limit bounds a response's header, and not its body.
	limit     io.LimitedReader
	reader    *bufio.Reader
	writer    *bufio.Writer
	idleSince time.Time
}

func (d *direct) send(ctx context.Context, request *http.Request) (response *http.Response, used use, err error) {
	switch {
	case ctx.Err() != nil:
		return nil, noConn, context.Cause(ctx)
	case request.ContentLength > maxDirectBody:
		return d.large.send(ctx, request)
	}
	conn, used := d.take(), reusedConn
	if conn == nil {
		if conn, err = d.dial(ctx); err != nil {
			return nil, noConn, cmp.Or(context.Cause(ctx), err)
		}
		used = newConn
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	// A server may answer, and hang up, before it has read a request that it refuses.
	unwritten := cmp.Or(request.Write(conn.writer), conn.writer.Flush())
	conn.limit.N = maxErrorBody
	response, err = http.ReadResponse(conn.reader, request)
	for err == nil && response.StatusCode < http.StatusOK {
		response, err = http.ReadResponse(conn.reader, request)
	}
	if err != nil {
		stop()
		_ = conn.Close()
		return nil, used, cmp.Or(context.Cause(ctx), unwritten, err)
	}
	conn.limit.N = math.MaxInt64
	body := &directBody{Reader: response.Body, pool: d, conn: conn, stop: stop, reusable: unwritten == nil && !response.Close}
	if response.Body == http.NoBody {
		body.end(true)
	}
	response.Body = body
	return response, used, nil
}

func (d *direct) dial(ctx context.Context) (*directConn, error) {
	dialed, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	conn := &directConn{limit: io.LimitedReader{R: dialed}, writer: bufio.NewWriter(dialed)}
	conn.TCPConn, _ = dialed.(*net.TCPConn)
	conn.reader = bufio.NewReader(&conn.limit)
	return conn, nil
}

// take returns the newest idle connection that is still sound, or nil.
func (d *direct) take() *directConn {
	for {
		d.mu.Lock()
		if len(d.idle) == 0 {
			d.mu.Unlock()
			return nil
		}
		conn := d.idle[len(d.idle)-1]
		d.idle = slices.Delete(d.idle, len(d.idle)-1, len(d.idle))
		d.mu.Unlock()
		if time.Since(conn.idleSince) < d.idleFor && conn.silent() {
			return conn
		}
		_ = conn.Close()
	}
}

// silent reports whether the server has neither closed the connection nor sent anything unasked.
func (c *directConn) silent() (silent bool) {
	raw, err := c.SyscallConn()
	if err != nil || c.reader.Buffered() > 0 {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // after an error, silent stays false
		_, err := syscall.Read(int(fd), make([]byte, 1))
		silent = errors.Is(err, syscall.EAGAIN)
	})
	return silent
}

func (d *direct) put(conn *directConn) {
	conn.idleSince = time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.idle) >= idleConns {
		_ = conn.Close()
		return
	}
	if d.idle = append(d.idle, conn); d.expiry == nil {
		d.expiry = time.AfterFunc(d.idleFor, d.expire)
	}
}

func (d *direct) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closeLocked(d.idleFor); len(d.idle) > 0 {
		d.expiry.Reset(d.idleFor)
	} else {
		d.expiry = nil
	}
}

func (d *direct) CloseIdleConnections() {
	d.large.CloseIdleConnections()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeLocked(0)
}

func (d *direct) closeLocked(idleFor time.Duration) {
	d.idle = slices.DeleteFunc(d.idle, func(conn *directConn) bool {
		old := time.Since(conn.idleSince) >= idleFor
		if old {
			_ = conn.Close()
		}
		return old
	})
}

// directBody gives its connection back once it has been read to its end. Close may interrupt a Read.
type directBody struct {
	io.Reader

	pool     *direct
	conn     *directConn
	stop     func() bool
	reusable bool
	ended    sync.Once
}

func (b *directBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil {
		b.end(errors.Is(err, io.EOF))
	}
	return n, err
}

func (b *directBody) Close() error {
	b.end(false)
	return nil
}

func (b *directBody) end(whole bool) {
	b.ended.Do(func() {
		if b.stop() && whole && b.reusable {
			b.pool.put(b.conn)
		} else {
			_ = b.conn.Close()
		}
	})
}
