package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"hubd/internal/hub/api"
)

// settle fills in defaults, makes paths absolute, and checks what spans several keys.
func (l *loader) settle() {
	if l.Name == "" {
		host, _ := os.Hostname()
		l.Name = cmp.Or(host, "hubd")
	}
	l.StateDir = cmp.Or(l.StateDir, "state")
	l.path(keyPath{"state_dir"}, &l.StateDir)
	l.settleWaits()
	l.settleStore(keyPath{"store"})
	l.settleAdmin(keyPath{"admin"})
	for _, name := range sortedKeys(l.Upstreams) {
		l.settleUpstream(keyPath{"upstreams", name}, l.Upstreams[name])
	}
	l.settleOps(keyPath{"ops"})
	for _, name := range sortedKeys(l.Routes) {
		l.settleRoute(keyPath{"routes", name}, l.Routes[name])
	}
	l.settleListeners()
	l.checkKeys()
	for i, rule := range l.Rules {
		at := keyPath{"rules", strconv.Itoa(i)}
		l.require(at.to("when"), rule.When, `a condition such as 'client == "agents"'`)
		l.require(at.to("then"), rule.Then, "allow, ask or deny")
	}
	l.url(keyPath{"tracing", "endpoint"}, l.Tracing.Endpoint)
	l.headers(keyPath{"tracing", "headers"}, l.Tracing.Headers)
	for i := range l.Notify {
		l.settleNotify(keyPath{"notify", strconv.Itoa(i)}, &l.Notify[i])
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (l *loader) settleWaits() {
	if !l.given(keyPath{"approval", "hold"}) {
		l.Approval.Hold = 45 * time.Second
	}
	l.period(keyPath{"shutdown_grace"}, &l.ShutdownGrace, 8*time.Second)
	l.period(keyPath{"approval", "expires"}, &l.Approval.Expires, 30*time.Minute)
	l.Approval.MaxPending = cmp.Or(l.Approval.MaxPending, 20)
	l.period(keyPath{"retention", "reads"}, &l.Retention.Reads, 30*24*time.Hour)
	l.period(keyPath{"retention", "actions"}, &l.Retention.Actions, 0)
	l.Retention.ReadsSize = cmp.Or(l.Retention.ReadsSize, 1<<30)
}

func (l *loader) settleStore(at keyPath) {
	store := l.Store
	if store == nil {
		return
	}
	l.require(at.to("url_file"), store.URLFile, "a file that holds the PostgreSQL URL")
	l.require(at.to("key_file"), store.KeyFile, "a file of 32 random bytes that all replicas share")
	l.secretFile(at.to("url_file"), &store.URLFile)
	l.path(at.to("key_file"), &store.KeyFile)
	if l.period(at.to("lease"), &store.Lease, 15*time.Second); store.Lease < 2*time.Second {
		l.fail(at.to("lease"), "must be at least 2s")
	}
}

func (l *loader) settleAdmin(at keyPath) {
	admin := &l.Admin
	l.path(at.to("socket"), &admin.Socket)
	admin.Socket = cmp.Or(admin.Socket, filepath.Join(l.StateDir, "hubd.sock"))
	if admin.Group != "" && strings.HasPrefix(admin.Socket, l.StateDir+"/") {
		l.fail(at.to("group"), "its members cannot reach a socket in state_dir, which is private: set admin.socket to a path outside it, as %s", api.DefaultSocket)
	}
	l.hosts(at.to("hosts"), admin.Hosts)
	if admin.Listen != "" && len(admin.Operators) == 0 {
		l.fail(at.to("listen"), "needs an operator: add `operators: {NAME: {key_hash: …}}`, with a key from `hubd key`")
	}
	for _, name := range sortedKeys(admin.Operators) {
		at, operator := at.to("operators", name), admin.Operators[name]
		l.name(at, name)
		operator.Role = cmp.Or(operator.Role, "operator")
	}
}

func (l *loader) settleNotify(at keyPath, target *Notify) {
	l.exactlyOne(at, "webhook", "telegram", "ntfy")
	for key, value := range map[string]string{"webhook": target.Webhook, "telegram": target.Telegram, "ntfy": target.Ntfy} {
		if l.given(at.to(key)) {
			l.require(at.to(key), value, "where notifications go")
		}
	}
	l.token(at, &target.Token)
	l.url(at.to("webhook"), target.Webhook)
	l.url(at.to("ntfy"), target.Ntfy)
	l.url(at.to("api_url"), target.APIURL)
	if target.Telegram == "" {
		l.onlyWith(at, "telegram", "api_url")
	} else if !target.IsSet() {
		l.fail(at, "telegram needs the bot's token: add token_file or token_env")
	}
	if target.On == nil {
		target.On = []string{"waiting", "action", "refusal", "failure"}
	} else if len(target.On) == 0 {
		l.fail(at.to("on"), "is empty, so nothing would be sent: name some events, or remove the key for all")
	}
}
