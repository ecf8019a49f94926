// Package oidc checks an issuer's signed access tokens, as an OAuth resource server does.
//
// The issuer is first contacted when it is needed. Its keys are fetched again when a token
// names a new one, and every five minutes of use, so that a withdrawn key stops working.
// While the issuer is down, the keys that are known go on working.
package oidc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"hubd/internal/hub/config"
)

const (
	keysLast     = 5 * time.Minute
	fetchTimeout = 10 * time.Second
	// Forged tokens cannot make the hub ask the issuer more often than this, after a burst.
	fetchEvery    = time.Second
	fetchBurst    = 5
	maxRemembered = 4096
)

var (
	// ErrIssuerDown means that nothing is known about the token.
	ErrIssuerDown = errors.New("the hub cannot get the issuer's keys; its log says why")
	// ErrExpired means that the token was the issuer's, and its holder should renew it.
	ErrExpired = errors.New("it has expired")
	// ErrNotMember means that the token is valid, and its user is not admitted.
	ErrNotMember = errors.New("its `groups` claim names none of the groups that this route admits")
)

// User is who a token speaks for, and until when.
type User struct {
	Subject string
	Expires time.Time
}

// Verifier is safe for concurrent use.
type Verifier struct {
	cfg     *config.OIDC
	log     *slog.Logger
	fetches *rate.Limiter
	flight  singleflight.Group
	known   atomic.Pointer[keyring]
}

// keyring is the issuer as it was at one time, with the tokens that have passed since.
type keyring struct {
	fetched time.Time
	scopes  []string
	tokens  *oidc.IDTokenVerifier

	mu     sync.RWMutex
	passed map[[sha256.Size]byte]User
}

// New returns a verifier without contacting the issuer.
func New(cfg *config.OIDC, log *slog.Logger) *Verifier {
	return &Verifier{cfg: cfg, log: log, fetches: rate.NewLimiter(rate.Every(fetchEvery), fetchBurst)}
}

// Probe fetches the issuer's metadata and keys once.
func Probe(cfg *config.OIDC) error {
	_, err := New(cfg, slog.New(slog.DiscardHandler)).discover()
	return err
}

// Verify checks a token's signature, issuer, audience, time and groups. With ErrNotMember, the user is known.
func (v *Verifier) Verify(ctx context.Context, raw string) (User, error) {
	ring, err := v.keyring(ctx)
	if err != nil {
		return User{}, err
	}
	digest := sha256.Sum256([]byte(raw))
	ring.mu.RLock()
	user := ring.passed[digest]
	ring.mu.RUnlock()
	if time.Now().Before(user.Expires) {
		return user, nil
	}
	if user, err = v.check(ctx, ring, raw); err != nil {
		return user, err
	}
	ring.mu.Lock()
	defer ring.mu.Unlock()
	if len(ring.passed) >= maxRemembered {
		clear(ring.passed)
	}
	ring.passed[digest] = user
	return user, nil
}

func (v *Verifier) check(ctx context.Context, ring *keyring, raw string) (User, error) {
	token, err := ring.tokens.Verify(ctx, raw)
	if err != nil {
		return User{}, explain(err, v.cfg)
	}
	var claims struct {
		ClientID string `json:"client_id"`
		Groups   any    `json:"groups"`
	}
	if err := token.Claims(&claims); err != nil {
		return User{}, errors.New("its claims cannot be read")
	}
	user := User{Subject: token.Subject, Expires: token.Expiry}
	if user.Subject == "" && claims.ClientID != "" {
		user.Subject = "client:" + claims.ClientID
	}
	if user.Subject == "" {
		return User{}, errors.New("it names no subject")
	}
	groups, isList := claims.Groups.([]any)
	if !isList {
		groups = []any{claims.Groups}
	}
	if len(v.cfg.Groups) > 0 && !slices.ContainsFunc(v.cfg.Groups, func(group string) bool { return slices.Contains(groups, any(group)) }) {
		return user, ErrNotMember
	}
	return user, nil
}

// explain gives one of a few fixed texts: the library's own quote the token, which anyone can write.
func explain(err error, cfg *config.OIDC) error {
	switch text := err.Error(); {
	case errors.As(err, new(*oidc.TokenExpiredError)):
		return ErrExpired
	case strings.HasPrefix(text, "oidc: expected audience"):
		return fmt.Errorf("its audience is not %s", cfg.Resource)
	case strings.HasPrefix(text, "oidc: id token issued by a different provider"):
		return fmt.Errorf("its issuer is not %s", cfg.Issuer)
	case strings.HasPrefix(text, "oidc: failed to unmarshal claims"):
		return errors.New("its claims cannot be read")
	case strings.HasPrefix(text, "oidc: current time"):
		return errors.New("it is not valid yet")
	}
	return errors.New("it is not signed with one of the issuer's keys")
}

// Scopes are those that a client should ask for, as far as the issuer offers them.
func (v *Verifier) Scopes(ctx context.Context) []string {
	wanted := []string{oidc.ScopeOpenID}
	if len(v.cfg.Groups) == 0 {
		return wanted
	}
	if ring, err := v.keyring(ctx); err != nil || slices.Contains(ring.scopes, "groups") {
		wanted = append(wanted, "groups")
	}
	return wanted
}

// keyring waits for the issuer only until it has answered once.
func (v *Verifier) keyring(ctx context.Context) (*keyring, error) {
	ring := v.known.Load()
	if ring != nil && time.Since(ring.fetched) < keysLast {
		return ring, nil
	}
	if ring != nil {
		if v.fetches.Tokens() >= fetchBurst {
			v.flight.DoChan("", v.refresh)
		}
		return ring, nil
	}
	select {
	case <-v.flight.DoChan("", v.refresh):
	case <-ctx.Done():
	}
	if ring = v.known.Load(); ring == nil {
		return nil, ErrIssuerDown
	}
	return ring, nil
}

func (v *Verifier) refresh() (any, error) {
	ring, err := v.discover()
	if err != nil {
		v.log.Warn("cannot get the OIDC issuer's keys", "issuer", v.cfg.Issuer, "error", err)
		return nil, err
	}
	v.known.Store(ring)
	return nil, nil
}

func (v *Verifier) discover() (*keyring, error) {
	trust, err := config.ClientTLS(v.cfg.CAFile)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true}
	ctx := oidc.ClientContext(context.Background(), &http.Client{Timeout: fetchTimeout, Transport: paced{transport, v.fetches}})
	provider, err := oidc.NewProvider(ctx, v.cfg.Issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Keys   string   `json:"jwks_uri"`
		Scopes []string `json:"scopes_supported"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	keys, err := fetchKeys(ctx, metadata.Keys)
	if err != nil {
		return nil, err
	}
	// Access tokens need not be signed as the issuer's ID tokens are.
	algorithms := []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}
	return &keyring{
		fetched: time.Now(), scopes: metadata.Scopes, passed: map[[sha256.Size]byte]User{},
		tokens: oidc.NewVerifier(v.cfg.Issuer, keys, &oidc.Config{ClientID: v.cfg.Resource, SupportedSigningAlgs: algorithms}),
	}, nil
}

// fetchKeys makes the lazy key set load now, by showing it a token with no known key.
// Only a failure to fetch wraps another error.
func fetchKeys(ctx context.Context, address string) (oidc.KeySet, error) {
	const unsignedToken = "eyJhbGciOiJSUzI1NiJ9.e30.AA"
	keys := oidc.NewRemoteKeySet(ctx, address)
	if _, err := keys.VerifySignature(ctx, unsignedToken); errors.Unwrap(err) != nil {
		return nil, err
	}
	return keys, nil
}

type paced struct {
	next    http.RoundTripper
	limiter *rate.Limiter
}

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.limiter.Wait(r.Context()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}
