package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"hubd/internal/hub/protocol"
)

// sseLink is the older HTTP+SSE transport: all replies come on one GET stream,
// whose first event names the address that takes the POSTs.
type sseLink struct {
	*duplex

	server *endpoint
	inbox  *url.URL
}

func openSSE(ctx context.Context, server *endpoint, limit int, notified func(*protocol.Message)) (link, error) {
	l := &sseLink{duplex: newDuplex(notified), server: server}
	l.write = l.post
	defer context.AfterFunc(ctx, func() { l.end(ctx.Err()) })()
	defer time.AfterFunc(askTimeout, func() { l.end(errSilent) }).Stop()
	body, err := l.open()
	if err != nil {
		l.close()
		return nil, err
	}
	context.AfterFunc(l.life, func() { body.Close() })
	events := &protocol.EventReader{Source: bufio.NewReaderSize(body, 32<<10), Limit: limit}
	if err := l.findInbox(events); err != nil {
		l.close()
		return nil, err
	}
	go l.readAll(events)
	return l, nil
}

func (l *sseLink) open() (io.ReadCloser, error) {
	header, err := l.server.header(nil)
	if err != nil {
		return nil, err
	}
	header["Accept"] = []string{protocol.StreamType}
	response, err := l.server.do(l.life, http.MethodGet, l.server.address, header, nil, false)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, l.server.statusError(response.StatusCode, readError(response))
	}
	return response.Body, nil
}

func (l *sseLink) findInbox(events *protocol.EventReader) error {
	var data bytes.Buffer
	if name, err := events.Next(&data); err != nil || name != "endpoint" {
		return errors.New("its reply to a GET does not start with an endpoint event; check its url and transport")
	}
	inbox, err := l.server.address.Parse(data.String())
	if err != nil || !sameOrigin(inbox, l.server.address) {
		return errors.New("its endpoint event names another origin, where the hub will not send its token")
	}
	l.inbox = inbox
	return nil
}

func (l *sseLink) readAll(events *protocol.EventReader) {
	for data := new(bytes.Buffer); ; data = recycle(data) {
		name, err := events.Next(data)
		switch {
		case errors.Is(err, protocol.ErrTooLarge):
			err = l.skipOversized(events.Source, data.Bytes(), events.Limit)
		case err == nil && name == "message":
			l.receive(data.Bytes())
		}
		if err != nil {
			l.end(fmt.Errorf("its event stream ended: %w", err))
			return
		}
	}
}

func (l *sseLink) post(ctx context.Context, out *outgoing) error {
	header, err := l.server.header(out.call)
	if err != nil {
		return err
	}
	header["Content-Type"] = []string{protocol.JSONType}
	response, err := l.server.do(ctx, http.MethodPost, l.inbox, header, out.encode(), out.call != nil && out.call.Job != nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body := readError(response); response.StatusCode/100 != 2 {
		return l.server.statusError(response.StatusCode, body)
	}
	return nil
}

func (l *sseLink) close() {
	l.end(errors.New("the hub closed the connection"))
	l.server.closeIdle()
}
