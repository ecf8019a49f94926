package oidc

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/testenv"
	"hubd/internal/testenv/issuertest"
)

func start(tb testing.TB) (*issuertest.Issuer, *Verifier) {
	issuer := issuertest.Start(tb)
	cfg := &config.OIDC{Issuer: issuer.URL, CAFile: issuer.CAFile, Resource: issuertest.Audience, Groups: []string{"admins"}}
	return issuer, New(cfg, slog.New(slog.DiscardHandler))
}

// age makes the keys due to be fetched again.
func (v *Verifier) age() {
	old := v.known.Load()
	v.known.Store(&keyring{fetched: time.Now().Add(-keysLast), tokens: old.tokens, passed: old.passed})
}

func TestClaims(t *testing.T) {
	t.Parallel()
	issuer, verifier := start(t)
	type claims = map[string]any
	good := strings.Split(issuer.Token(nil), ".")
	for token, want := range map[string]string{
		issuer.Token(nil):                                             "user-1",
		issuer.Token(claims{"groups": "admins"}):                      "user-1",
		issuer.Token(claims{"sub": nil, "client_id": "cron"}):         "client:cron",
		issuer.Token(claims{"sub": nil}):                              "no subject",
		issuer.Token(claims{"iss": "https://other.example.org"}):      "its issuer is not",
		issuer.Token(claims{"aud": "another-app"}):                    "its audience is not",
		issuer.Token(claims{"exp": time.Now().Unix() - 1}):            "expired",
		issuer.Token(claims{"exp": nil}):                              "expired",
		issuer.Token(claims{"nbf": time.Now().Add(time.Hour).Unix()}): "not valid yet",
		issuer.Token(claims{"groups": []any{"family", claims{}}}):     "none of the groups",
		issuer.Token(claims{"groups": nil}):                           "none of the groups",
		issuertest.Start(t).Token(claims{"iss": issuer.URL}):          "not signed",
		"eyJhbGciOiJub25lIn0." + good[1] + ".":                        "not signed",
		"eyJhbGciOiJIUzI1NiJ9." + good[1] + "." + good[2]:             "not signed",
	} {
		user, err := verifier.Verify(t.Context(), token)
		got := user.Subject
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARememberedTokenStillExpires(t *testing.T) {
	t.Parallel()
	issuer, verifier := start(t)
	var token string
	testenv.Eventually(t, "a short token to pass", func() bool {
		token = issuer.Token(map[string]any{"exp": time.Now().Unix() + 2})
		_, err := verifier.Verify(t.Context(), token)
		return err == nil
	})
	testenv.Eventually(t, "it to expire", func() bool {
		_, err := verifier.Verify(t.Context(), token)
		return err != nil
	})
}

func TestRotationAndOutage(t *testing.T) {
	t.Parallel()
	issuer, verifier := start(t)
	verify := func(token string) error {
		_, err := verifier.Verify(t.Context(), token)
		return err
	}
	old := issuer.Token(nil)
	issuer.Down.Store(true)
	if err := verify(old); !errors.Is(err, ErrIssuerDown) {
		t.Fatalf("before the issuer has ever answered: %v", err)
	}
	issuer.Down.Store(false)
	if err := verify(old); err != nil {
		t.Fatal(err)
	}

	issuer.Down.Store(true)
	verifier.age()
	asked := issuer.Requests.Load()
	testenv.Eventually(t, "a refresh to fail", func() bool { return verify(old) == nil && issuer.Requests.Load() > asked })
	if err := verify(issuer.Token(map[string]any{"sub": "user-2"})); err != nil {
		t.Fatalf("a known key failed in an outage: %v", err)
	}

	issuer.Rotate()
	issuer.Down.Store(false)
	if err := verify(issuer.Token(nil)); err != nil {
		t.Fatalf("a new key failed: %v", err)
	}
	testenv.Eventually(t, "the withdrawn key to stop working", func() bool { return verify(old) != nil })
}

func BenchmarkVerify(b *testing.B) {
	issuer, verifier := start(b)
	token := issuer.Token(nil)
	for b.Loop() {
		if _, err := verifier.Verify(b.Context(), token); err != nil {
			b.Fatal(err)
		}
	}
}
