package docker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"hubd/internal/hub/source"
)

// A stub stands in for engines of other versions than the one that is installed.
func TestAPIVersionFollowsAnUpgradedEngine(t *testing.T) {
	var version atomic.Value
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", fmt.Sprint(version.Load()))
		if r.URL.Path != "/_ping" && !strings.HasPrefix(r.URL.Path, fmt.Sprint("/v", version.Load(), "/")) {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, `[{"Id": "1", "Names": ["/web/db", "/db"], "Status": "Up 1 second (health: starting)", "Labels": {"com.docker.stack.namespace": "swarm"}}]`)
	}))
	defer stub.Close()
	for _, spoken := range []string{"1.41", "1.52"} {
		version.Store(spoken)
		engine, err := Connect(t.Context(), stub.URL)
		if err != nil {
			t.Fatal(err)
		}
		got, err := engine.Containers(t.Context())
		engine.Close()
		if err != nil || got[0].Name != "db" || got[0].Health != "starting" || got[0].Stack != "swarm" {
			t.Errorf("API %s: %+v, %v", spoken, got, err)
		}
	}
}

func TestRequestThatNeverLeftDidNothing(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	err := Send(t.Context(), func(ctx context.Context) (int, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, gone.URL, nil)
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			_ = response.Body.Close()
		}
		return 0, err
	})
	if !errors.Is(err, source.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
