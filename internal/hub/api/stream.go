package api

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"
)

// StreamQuery says where a stream starts and what it carries.
type StreamQuery struct {
	// After is the last number seen. FromHead starts at the present; the first frame's Head says where that is.
	After int64
	// Live adds in-flight calls and runs.
	Live bool
	// Brief cuts the arguments and result of each event to a line's worth, for slow links.
	Brief bool
	// Compress deflates the frames, for slow links.
	Compress bool
}

// FromHead is the After that skips the past.
const FromHead = -1

// Stream passes the event stream's frames to each, until ctx ends, each fails, or the link
// breaks or falls silent. It always returns an error; the caller resumes from its last number.
func (c *Client) Stream(ctx context.Context, query StreamQuery, each func(*Frame) error) error {
	values := url.Values{"live": {strconv.FormatBool(query.Live)}, "brief": {strconv.FormatBool(query.Brief)}}
	if query.After != FromHead {
		values.Set("after", strconv.FormatInt(query.After, 10))
	}
	dialer := websocket.Dialer{
		NetDialContext: c.transport.DialContext, TLSClientConfig: c.transport.TLSClientConfig,
		HandshakeTimeout: 3 * HeartbeatEvery, EnableCompression: query.Compress, ReadBufferSize: 64 << 10,
	}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.base, "http")+"/v1/stream?"+values.Encode(), c.header())
	if response != nil {
		defer response.Body.Close()
	}
	switch {
	case err != nil && response != nil:
		return problemOf(response)
	case err != nil:
		return c.unreachable(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for {
		// A timer, since not every kind of connection has deadlines.
		silence := time.AfterFunc(3*HeartbeatEvery, func() { _ = conn.Close() })
		_, message, err := conn.ReadMessage()
		heard := silence.Stop()
		var frame Frame
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !heard:
			return fmt.Errorf("the hub has been silent for %v", 3*HeartbeatEvery)
		case err != nil:
			return fmt.Errorf("the event stream broke: %w", err)
		}
		if err := json.Unmarshal(message, &frame, JSON); err != nil {
			return fmt.Errorf("read the event stream: %w", err)
		}
		if err := each(&frame); err != nil {
			return err
		}
	}
}
