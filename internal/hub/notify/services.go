package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/config"
)

// service is how one kind of target is spoken to.
type service interface {
	name() string
	limits() limits
	send(ctx context.Context, token string, m *message) error
	probe(ctx context.Context, token string) error
}

// limits keep within what a service allows.
type limits struct {
	every time.Duration
	burst int
	// alone is how many waiting notices still get a message each; more become a digest.
	alone int
}

func newService(settings config.Notify) service {
	switch {
	case settings.Telegram != "":
		return telegram{chat: settings.Telegram, api: strings.TrimRight(cmp.Or(settings.APIURL, "https://api.telegram.org"), "/")}
	case settings.Ntfy != "":
		server := parseURL(settings.Ntfy)
		folder, topic := path.Split(strings.TrimRight(server.Path, "/"))
		server.Path = folder
		return ntfy{server: server, topic: topic}
	}
	return webhook{parseURL(settings.Webhook)}
}

func parseURL(text string) *url.URL {
	address, _ := url.Parse(text) // the config has checked it
	return cmp.Or(address, &url.URL{})
}

type webhook struct{ url *url.URL }

func (w webhook) name() string { return "webhook " + w.url.Host }

func (webhook) limits() limits { return limits{every: time.Second, burst: 30, alone: 20} }

func (w webhook) send(ctx context.Context, token string, m *message) error {
	return exchange(ctx, http.MethodPost, w.url.String(), token, m)
}

// probe asks for the server's root, since any request to the hook itself may start a workflow.
func (w webhook) probe(ctx context.Context, _ string) error {
	err := exchange(ctx, http.MethodHead, w.url.Scheme+"://"+w.url.Host+"/", "", nil)
	if answer, ok := errors.AsType[*refusal](err); ok && answer.status < http.StatusBadGateway {
		return nil
	}
	return err
}

type telegram struct{ chat, api string }

func (t telegram) name() string { return "telegram " + t.chat }

// limits are those of a group, which takes 20 messages a minute.
func (telegram) limits() limits { return limits{every: 3 * time.Second, burst: 1, alone: 3} }

// send sets no parse_mode, so the text stays plain.
func (t telegram) send(ctx context.Context, token string, m *message) error {
	return t.call(ctx, token, "sendMessage", map[string]any{
		"chat_id": t.chat, "text": m.Text, "link_preview_options": map[string]bool{"is_disabled": true},
	})
}

func (t telegram) probe(ctx context.Context, token string) error {
	return t.call(ctx, token, "getChat", map[string]any{"chat_id": t.chat})
}

func (t telegram) call(ctx context.Context, token, method string, params map[string]any) error {
	post := func() error {
		return exchange(ctx, http.MethodPost, t.api+"/bot"+url.PathEscape(token)+"/"+method, "", params)
	}
	err := post()
	answer, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	var reply struct {
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter int   `json:"retry_after"`
			NewChat    int64 `json:"migrate_to_chat_id"`
		} `json:"parameters"`
	}
	if json.Unmarshal([]byte(answer.words), &reply) != nil {
		return answer
	}
	if reply.Parameters.NewChat != 0 {
		// A group gets a new id when it becomes a supergroup.
		params["chat_id"] = fmt.Sprint(reply.Parameters.NewChat)
		return post()
	}
	answer.words, answer.retryAfter = reply.Description, max(answer.retryAfter, seconds(reply.Parameters.RetryAfter))
	// The bot has not been started or added yet, or is muted: its owner can mend that, and then wants what was missed.
	answer.ofRecipient = strings.Contains(strings.ToLower(reply.Description), "chat") || strings.Contains(reply.Description, "rights")
	return answer
}

type ntfy struct {
	server *url.URL
	topic  string
}

func (n ntfy) name() string { return "ntfy " + n.server.Host }

func (ntfy) limits() limits { return limits{every: 5 * time.Second, burst: 20, alone: 5} }

// send posts JSON to the server's root, which keeps all text out of headers.
func (n ntfy) send(ctx context.Context, token string, m *message) error {
	const usual, high = 3, 4
	priority := usual
	if m.Kind == kindWaiting || m.Kind == kindFailure {
		priority = high
	}
	title, body, _ := strings.Cut(m.Text, "\n")
	return exchange(ctx, http.MethodPost, n.server.String(), token, map[string]any{
		"topic": n.topic, "title": title, "message": body, "priority": priority, "tags": []string{m.Kind},
	})
}

func (n ntfy) probe(ctx context.Context, token string) error {
	page := "v1/health"
	if token != "" {
		page = "v1/account"
	}
	return exchange(ctx, http.MethodGet, n.server.JoinPath(page).String(), token, nil)
}
