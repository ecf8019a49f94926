// Package issuertest is a local OpenID Connect issuer that signs real tokens.
// It stands in for Authelia, which the tests do not run.
package issuertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// Audience is what tokens are for, unless their claims say otherwise.
const Audience = "https://hub.example.org/mcp"

// Issuer serves HTTPS with a certificate that CAFile vouches for.
type Issuer struct {
	URL, CAFile string
	// Down makes it answer 503.
	Down     atomic.Bool
	Requests atomic.Int64

	tb      testing.TB
	current atomic.Pointer[signer]
}

type signer struct {
	key    *rsa.PrivateKey
	id     string
	server *oidctest.Server
}

// Start runs an issuer until the test ends.
func Start(tb testing.TB) *Issuer {
	tb.Helper()
	issuer := &Issuer{tb: tb, CAFile: filepath.Join(tb.TempDir(), "ca.pem")}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if issuer.Requests.Add(1); issuer.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		issuer.current.Load().server.ServeHTTP(w, r)
	}))
	tb.Cleanup(server.Close)
	issuer.URL = server.URL
	issuer.Rotate()
	if err := os.WriteFile(issuer.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		tb.Fatal(err)
	}
	return issuer
}

// Rotate replaces the signing key, and stops publishing the old one.
func (i *Issuer) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		i.tb.Fatal(err)
	}
	next := &signer{key: key, id: rand.Text()}
	next.server = &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: next.id, Algorithm: oidc.RS256}}}
	next.server.SetIssuer(i.URL)
	i.current.Store(next)
}

// Token signs a token that lasts an hour, for the subject "user-1" of the group "admins", with these claims changed or, for nil, left out.
func (i *Issuer) Token(changed map[string]any) string {
	claims := map[string]any{"iss": i.URL, "aud": []string{Audience}, "sub": "user-1", "groups": []string{"admins"}, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changed)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	data, err := json.Marshal(claims)
	if err != nil {
		i.tb.Fatal(err)
	}
	current := i.current.Load()
	return oidctest.SignIDToken(current.key, current.id, oidc.RS256, string(data))
}
