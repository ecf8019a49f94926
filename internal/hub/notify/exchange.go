package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
)

// refusal is an answer other than success.
type refusal struct {
	status     int
	words      string
	retryAfter time.Duration
	// ofRecipient is set where a service calls it a bad request that it cannot reach the recipient.
	ofRecipient bool
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("it answered %d %s", r.status, http.StatusText(r.status))
	switch {
	case r.status == http.StatusUnauthorized || r.status == http.StatusForbidden:
		text += " (check the token)"
	case r.status == http.StatusNotFound:
		text += " (check the address; an n8n workflow must be active, and take POST)"
	case r.status < http.StatusBadRequest:
		text += " (redirects are not followed: give the final address)"
	}
	return strings.TrimSuffix(text+": "+r.words, ": ")
}

// malformed reports whether the fault lies in the message, so that waiting will not help.
func (r *refusal) malformed() bool {
	return r.status == http.StatusBadRequest && !r.ofRecipient || r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusUnprocessableEntity
}

// exchange makes one request, with body as JSON unless it is nil. No error holds the URL, which may hold a token.
func exchange(ctx context.Context, method, address, bearer string, body any) error {
	const maxAnswer = 16 << 10
	request, err := newRequest(ctx, method, address, bearer, body)
	if err != nil {
		return withoutURL(err)
	}
	// A redirect would turn the POST into a GET, and lose the message.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	words, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status says enough
	return &refusal{status: response.StatusCode, words: string(words), retryAfter: retryAfter(response.Header.Get("Retry-After"))}
}

func newRequest(ctx context.Context, method, address, bearer string, body any) (*http.Request, error) {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.MarshalWrite(&encoded, body, api.JSON); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address, &encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "hubd")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	return request, nil
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return seconds(int(time.Until(at).Seconds()) + 1)
	}
	count, _ := strconv.Atoi(header) // none, if it is no number either
	return seconds(count)
}

// seconds bounds a pause that a service asks for, so that one odd answer cannot silence it for good.
func seconds(count int) time.Duration {
	const hour = 3600
	return time.Duration(min(max(count, 0), hour)) * time.Second
}
