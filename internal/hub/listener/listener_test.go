package listener_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"hubd/internal/hub/listener"
)

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestPanicIsLogged(t *testing.T) {
	socket, err := listener.Bind("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	log := make(lines, 1)
	broken := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("a bug") })
	defer listener.Serve(socket, listener.Site{Handler: broken}, nil, slog.New(slog.NewTextHandler(log, nil))).Shutdown(t.Context())
	if response, err := http.Get("http://" + socket.Addr().String()); err == nil {
		response.Body.Close()
	}
	// The connection is closed only after the report.
	if len(log) == 0 || !strings.Contains(<-log, "a bug") {
		t.Error("the log does not have the panic")
	}
}
