package portainer_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/ops/portainer"
)

// Redeploys are tested through the tools, in package containers.

func save(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func settings(t *testing.T, url string) *config.Portainer {
	t.Helper()
	return &config.Portainer{URL: url, Environment: "local", Token: config.Token{TokenFile: save(t, filepath.Join(t.TempDir(), "token"), []byte("first"))}}
}

func find(t *testing.T, settings *config.Portainer) (*portainer.Environment, error) {
	t.Helper()
	client, err := portainer.New(settings, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client.Environment(t.Context())
}

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

const local = `[{"Id": 2, "Name": "local"}]`

func TestURLAsPeopleWriteIt(t *testing.T) {
	server := httptest.NewServer(answering(local))
	defer server.Close()
	for suffix, prefix := range map[string]string{"": "", "/": "", "/api/": "", "/#!/home": "", "/portainer/": "/portainer"} {
		environment, err := find(t, settings(t, server.URL+suffix))
		if want := server.URL + prefix + "/api/endpoints/2/docker"; err != nil || environment.Address().String() != want {
			t.Errorf("%q: got %v, %v; want %s", suffix, environment.Address(), err, want)
		}
	}
}

func TestPrivateCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(answering(local))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	host := settings(t, server.URL)
	if _, err := find(t, host); err == nil || !strings.Contains(err.Error(), "ca_file") {
		t.Errorf("an unknown certificate: %v", err)
	}
	host.CAFile = save(t, filepath.Join(t.TempDir(), "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := find(t, host); err != nil {
		t.Error(err)
	}
}

func TestAnswersThatAreNotPortainers(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key followed a redirect") }))
	defer elsewhere.Close()
	for want, handler := range map[string]http.Handler{
		"follows no redirect":  http.RedirectHandler(elsewhere.URL, http.StatusFound),
		"not Portainer's JSON": answering("<html>Sign in</html>"),
		"check url":            answering(`[{"Id": "hunter2"}]`),
		"exactly one":          answering(`[{"Id": 1, "Name": "local"}, {"Id": 2, "Name": "local"}, null]`),
	} {
		server := httptest.NewServer(handler)
		if _, err := find(t, settings(t, server.URL)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}

func TestRotatedTokenIsUsedAndLearnt(t *testing.T) {
	sent := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent <- r.Header.Get("X-API-Key")
		fmt.Fprint(w, local)
	}))
	defer server.Close()
	host := settings(t, server.URL)
	var learnt []string
	client, err := portainer.New(host, func(token string) { learnt = append(learnt, token) })
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, token := range []string{"first", "second"} {
		save(t, host.TokenFile, []byte(token+"\n"))
		if _, err := client.Environment(t.Context()); err != nil || <-sent != token || !slices.Contains(learnt, token) {
			t.Errorf("with %q: %v, learnt %q", token, err, learnt)
		}
	}
}
