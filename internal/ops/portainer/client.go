// Package portainer reaches the engines and stacks of a Portainer server.
//
// Portainer's stack objects hold their variables in clear, and its update calls erase
// whatever they are not sent. So a redeploy reads the stack first and echoes all of it.
package portainer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/config"
	"hubd/internal/ops/docker"
)

const (
	maxReply    = 32 << 20
	idleTimeout = 30 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	base        *url.URL
	environment string
	transport   *http.Transport
	http        *http.Client
}

// New makes no request. The token is read for each one, so that it can be rotated, and is given to learn.
func New(settings *config.Portainer, learn func(token string)) (*Client, error) {
	base, err := url.Parse(settings.URL)
	if err != nil {
		return nil, err
	}
	base = &url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimSuffix(path.Join("/", base.Path), "/api") + "/"}
	tlsConfig, err := config.ClientTLS(settings.CAFile)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: tlsConfig, IdleConnTimeout: idleTimeout}
	return &Client{base: base, environment: settings.Environment, transport: transport, http: &http.Client{
		Transport: &keyedTransport{next: transport, token: settings.Token, learn: learn},
		// A redirect would carry the key to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type keyedTransport struct {
	next  http.RoundTripper
	token config.Token
	learn func(string)
}

func (t *keyedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := t.token.Read()
	if err != nil {
		return nil, err
	}
	t.learn(token)
	r = r.Clone(r.Context())
	r.Header.Set("X-API-Key", token)
	return t.next.RoundTrip(r)
}

// statusError is an answer other than success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("Portainer answered %d %s %s", e.status, http.StatusText(e.status), e.message))
	switch {
	case e.status == http.StatusUnauthorized:
		return text + "; the token must be an access token (ptr_…), made under My account"
	case e.status < http.StatusBadRequest:
		return text + "; hubd follows no redirect, so set url to Portainer's own address"
	}
	return text
}

func statusOf(err error) int {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.status
	}
	return 0
}

func (c *Client) do(ctx context.Context, method, route string, query url.Values, body, reply any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	address := c.base.JoinPath("api", route)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()
	return decode(response, reply)
}

func explain(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; url must name a host that is in Portainer's certificate, and ca_file that certificate or its authority", err)
	}
	return err
}

func decode(response *http.Response, reply any) error {
	body := io.LimitReader(response.Body, maxReply)
	switch {
	case response.StatusCode == http.StatusNoContent:
		return nil
	case response.StatusCode >= http.StatusMultipleChoices:
		var problem struct {
			Message string `json:"message"`
			Details string `json:"details"`
		}
		failure := &statusError{status: response.StatusCode}
		if json.UnmarshalRead(body, &problem, jsontext.AllowInvalidUTF8(true)) == nil {
			failure.message = "(" + strings.Join(slices.Compact([]string{problem.Message, problem.Details}), ": ") + ")"
		}
		return failure
	}
	err := json.UnmarshalRead(body, reply)
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	if _, misshapen := errors.AsType[*json.SemanticError](err); malformed || misshapen {
		// The decoder's error may quote the reply, and so a variable's value.
		return fmt.Errorf("the answer to %s is not Portainer's JSON; check url", response.Request.URL.Path)
	}
	return err
}

// Environment is one Docker host of a Portainer.
type Environment struct {
	ID   int    `json:"Id"`
	Name string `json:"Name"`

	client *Client
}

// Environment finds the configured environment, by its name or its number.
func (c *Client) Environment(ctx context.Context) (*Environment, error) {
	var all []Environment
	if err := c.do(ctx, http.MethodGet, "endpoints", url.Values{"excludeSnapshots": {"true"}}, nil, &all); err != nil {
		return nil, fmt.Errorf("list Portainer's environments: %w", err)
	}
	var found []*Environment
	var known []string
	for _, e := range all {
		e.client = c
		known = append(known, fmt.Sprintf("%s (%d)", e.Name, e.ID))
		if e.Name == c.environment || strconv.Itoa(e.ID) == c.environment {
			found = append(found, &e)
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	return nil, fmt.Errorf("environment %q must name exactly one of those that the token can see in Portainer: [%s]", c.environment, strings.Join(known, ", "))
}

// Address says which environment of which server this is.
func (e *Environment) Address() *url.URL {
	return e.client.base.JoinPath("api", "endpoints", strconv.Itoa(e.ID), "docker")
}

// Engine connects through Portainer's proxy.
func (e *Environment) Engine(ctx context.Context) (*docker.Engine, error) {
	engine, err := docker.ConnectThrough(ctx, e.Address(), e.client.http)
	if err != nil {
		return nil, fmt.Errorf("reach the environment %s through Portainer: %w", e.Name, err)
	}
	return engine, nil
}
