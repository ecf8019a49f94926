package listener_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hubd/internal/hub/listener"
)

// pipes is a socket in memory, so that the clock can be faked.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAStalledBodyIsDroppedAndASlowReplyIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket := make(pipes)
		l := listener.Serve(socket, listener.Site{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			if err == nil {
				time.Sleep(time.Hour)
			}
			fmt.Fprintf(w, "read: %v, context: %v", err, r.Context().Err())
		})}, func() bool { return true }, slog.New(slog.DiscardHandler))
		defer l.Shutdown(t.Context())
		for request, want := range map[string]string{"Content-Length: 2\r\n\r\n{": "timeout", "Content-Length: 2\r\n\r\n{}": "read: <nil>, context: <nil>", "\r\n": "read: <nil>, context: <nil>"} {
			client, server := net.Pipe()
			socket <- server
			fmt.Fprint(client, "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n", request)
			if got, _ := io.ReadAll(client); !strings.Contains(string(got), want) {
				t.Errorf("%q got %q", request, got)
			}
		}
	})
}
