package supervisor

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// output reads a pipe that a process which outlives the program may keep open, so that
// the end of the stream is not EOF: it is what the pipe holds once the program has ended.
type output struct {
	pipe *os.File
	rest io.Reader
}

// finish may be called while Read blocks.
func (o *output) finish() {
	_ = o.pipe.SetReadDeadline(time.Now()) // An open pipe takes deadlines.
}

func (o *output) Read(p []byte) (int, error) {
	if o.rest == nil {
		n, err := o.pipe.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		unread, err := unix.IoctlGetInt(int(o.pipe.Fd()), unix.TIOCINQ)
		if err = errors.Join(err, o.pipe.SetReadDeadline(time.Time{})); err != nil {
			return 0, err
		}
		o.rest = io.LimitReader(o.pipe, int64(unread))
	}
	return o.rest.Read(p)
}
