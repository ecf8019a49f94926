package upstream

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"hubd/internal/testenv"
)

func directTo(t *testing.T, server *httptest.Server) *direct {
	pool, _ := newPool(&url.URL{Scheme: "http", Host: server.Listener.Addr().String()}, nil, time.Hour).(*direct)
	t.Cleanup(pool.CloseIdleConnections)
	return pool
}

func TestRefusalOfAnUnreadBodyArrives(t *testing.T) {
	done := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		_ = http.NewResponseController(w).Flush()
		<-done
	}))
	defer server.Close()
	defer close(done)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	request, _ := http.NewRequest(http.MethodPost, server.URL, strings.NewReader(strings.Repeat("x", 32<<20)))
	response, _, err := directTo(t, server).send(ctx, request)
	if err != nil || response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Fatalf("got %v and %v", response, err)
	}
	response.Body.Close()
}

func TestDirectReusesOnlyAConnectionThatIsReadyForARequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hints":
			w.WriteHeader(http.StatusEarlyHints)
		case "/close":
			w.Header().Set("Connection", "close")
		case "/endless":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer server.Close()
	pool := directTo(t, server)
	send := func(ctx context.Context, path string, want use) io.ReadCloser {
		t.Helper()
		request, _ := http.NewRequest(http.MethodPost, server.URL+path, strings.NewReader("{}"))
		response, used, err := pool.send(ctx, request)
		if err != nil || used != want || response.StatusCode != http.StatusOK {
			t.Fatalf("%s gives %v and %v on a connection of kind %d, want %d", path, response, err, used, want)
		}
		return response.Body
	}
	fetch := func(path string, want use) {
		t.Helper()
		body := send(t.Context(), path, want)
		defer body.Close()
		if text, err := io.ReadAll(body); err != nil || string(text) != path {
			t.Fatalf("%s gives %q and %v", path, text, err)
		}
	}
	fetch("/first", newConn)
	fetch("/hints", reusedConn)
	fetch("/close", reusedConn)
	send(t.Context(), "/unread", newConn).Close()

	ctx, cancel := context.WithCancel(t.Context())
	endless := send(ctx, "/endless", newConn)
	cancel()
	if _, err := io.ReadAll(endless); err == nil {
		t.Error("a cancelled body reads to its end")
	}

	fetch("/before", newConn)
	if _, used, err := pool.send(ctx, &http.Request{}); used != noConn || err == nil { //nolint:bodyclose // there is none
		t.Errorf("a cancelled request gets a connection of kind %d, and %v", used, err)
	}
	server.CloseClientConnections()
	testenv.Eventually(t, "the server's close to arrive", func() bool { return !pool.idle[0].silent() })
	fetch("/after", newConn)
}
