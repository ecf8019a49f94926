package config_test

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hubd/internal/hub/config"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTokenFiles(t *testing.T) {
	for _, content := range []string{planted, planted + "\n", "\ufeff" + planted + "\r\n", "\n " + planted + " \n\n", utf16(planted + "\r\n")} {
		token, err := config.Token{TokenFile: save(t, content)}.Read()
		expect(t, token, planted, err, nil)
	}
	for content, want := range map[string]string{
		"\n":                     "is empty",
		"# grafana\n" + planted:  "has several lines",
		planted + "\u200b":       "invisible character",
		utf16(planted)[2:] + "x": "not UTF-8",
	} {
		path := save(t, content)
		_, err := config.Token{TokenFile: path}.Read()
		if message := fmt.Sprint(err); !strings.Contains(message, want) || !strings.Contains(message, path) || strings.Contains(message, planted) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestTokenVariables(t *testing.T) {
	t.Setenv("HUBD_TEST_TOKEN", planted+"\n")
	token, err := config.Token{TokenEnv: "HUBD_TEST_TOKEN"}.Read()
	expect(t, token, planted, err, nil)
	_, err = config.Token{TokenEnv: "HUBD_TEST_UNSET"}.Read()
	expect(t, strings.Contains(fmt.Sprint(err), "HUBD_TEST_UNSET (token_env) is not set"), true)
}

func TestACommandsVariableMayHaveSeveralLines(t *testing.T) {
	cfg := parse(t, "upstreams: {a: {command: [a], env: {PEM: {token_file: "+save(t, "one\r\ntwo\r\n")+"}}}}")
	value, err := cfg.Upstreams["a"].Env["PEM"].Read()
	learned, _ := cfg.Tokens()[0].Read()
	expect(t, value, "one\ntwo", err, nil, learned, value)
}

func TestNewKey(t *testing.T) {
	key, hash := config.NewKey()
	other, _ := config.NewKey()
	parsed, err := config.ParseKeyHash(hash)
	expect(t, regexp.MustCompile(`^hub_[\w-]{43}$`).MatchString(key), true, key == other, false, parsed, sha256.Sum256([]byte(key)), err, nil)
}

func TestClientTLSTrustsThePrivateAuthorityOnlyWhenNamed(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	reaches := func(caFile string) bool {
		settings, err := config.ClientTLS(caFile)
		if err != nil {
			t.Fatal(err)
		}
		reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: settings}}).Get(server.URL)
		return err == nil && reply.Body.Close() == nil
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	_, err := config.ClientTLS(save(t, "not a certificate"))
	expect(t, reaches(save(t, "\ufeff"+string(authority))), true, reaches(""), false, strings.Contains(fmt.Sprint(err), "must be PEM"), true)
}
