package config

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const namePattern = `^[A-Za-z0-9_-]{1,64}$`

var (
	nameSyntax     = regexp.MustCompile(namePattern)
	toolSyntax     = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	variableSyntax = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	headerSyntax   = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	hostSyntax     = regexp.MustCompile(`^[a-z0-9_.-]+$`)
	interpolation  = regexp.MustCompile(`\$\{[A-Za-z_]|^\$[A-Z_]+(/|$)`)
)

func (l *loader) name(at keyPath, name string) {
	if !nameSyntax.MatchString(name) {
		l.fail(at, "a name takes up to 64 letters, digits, _ and -")
	}
}

func (l *loader) require(at keyPath, value, what string) {
	if strings.TrimSpace(value) == "" {
		l.fail(at, "is missing: give %s", what)
	}
}

func (l *loader) exactlyOne(at keyPath, keys ...string) {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !l.given(at.to(key)) })
	if len(given) != 1 {
		l.fail(at, "needs exactly one of %s", strings.Join(keys, ", "))
	}
}

// onlyWith refuses keys that would be ignored, since the key they go with is absent.
func (l *loader) onlyWith(at keyPath, absent string, keys ...string) {
	for _, key := range keys {
		if l.given(at.to(key)) {
			l.fail(at.to(key), "applies only with %s: remove it", absent)
		}
	}
}

// period defaults a duration for which 0s would be ambiguous.
func (l *loader) period(at keyPath, period *time.Duration, fallback time.Duration) {
	if *period != 0 {
		return
	}
	if l.given(at) {
		l.fail(at, "must be longer than 0s: remove the key for its default")
	}
	*period = fallback
}

// literal refuses text that was written for a shell to expand.
func (l *loader) literal(at keyPath, text string) bool {
	if interpolation.MatchString(text) {
		l.fail(at, "variables are not expanded here: write the value out, or name a secret with token_env")
		return false
	}
	return true
}

// path makes a path absolute. An empty one stays empty.
func (l *loader) path(at keyPath, path *string) {
	if *path == "" || !l.literal(at, *path) {
		return
	}
	if *path = l.expandHome(at, *path); !filepath.IsAbs(*path) {
		*path = filepath.Join(filepath.Dir(l.Path), *path)
	}
	*path = filepath.Clean(*path)
}

func (l *loader) expandHome(at keyPath, path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		l.fail(at, "cannot expand ~, since %v: write the whole path", err)
	}
	return home + path[1:]
}

func (l *loader) secretFile(at keyPath, path *string) {
	l.path(at, path)
	l.remember(Token{TokenFile: *path})
}

func (l *loader) token(at keyPath, token *Token) {
	l.path(at.to("token_file"), &token.TokenFile)
	switch fileAt, envAt := at.to("token_file"), at.to("token_env"); {
	case l.given(fileAt) && l.given(envAt):
		l.fail(envAt, "give token_file or token_env, not both")
	case l.given(fileAt):
		l.require(fileAt, token.TokenFile, "the file that holds the secret")
	case l.given(envAt) && !variableSyntax.MatchString(token.TokenEnv):
		l.fail(envAt, "expected the name of a variable, such as GRAFANA_TOKEN, without $ and not its value")
	}
	l.remember(*token)
}

func (l *loader) remember(token Token) {
	if token.IsSet() && !slices.Contains(l.tokens, token) {
		l.tokens = append(l.tokens, token)
	}
}

// url checks an optional http(s) URL. It never repeats the text, which may hold a secret.
func (l *loader) url(at keyPath, text string) {
	if text == "" || !l.literal(at, text) {
		return
	}
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		l.fail(at, "expected a URL that starts with http:// or https://")
	case address.User != nil || URLHoldsSecret(text):
		l.fail(at, "the URL holds a credential, and this file takes none: use token_file, or a header with {token_file: FILE}")
	}
}

func (l *loader) headerName(at keyPath, name string) {
	if !headerSyntax.MatchString(name) {
		l.fail(at, "is not a valid header name")
	}
}

func (l *loader) headers(at keyPath, headers map[string]Value) {
	seen := map[string]bool{}
	for _, name := range sortedKeys(headers) {
		l.headerName(at.to(name), name)
		if seen[strings.ToLower(name)] {
			l.fail(at.to(name), "is given twice, in different case: keep one")
		}
		seen[strings.ToLower(name)] = true
		if strings.ContainsAny(headers[name].Text, "\r\n") {
			l.fail(at.to(name), "a header's value must be one line")
		}
		headers[name] = l.value(at.to(name), headers[name])
	}
}

func (l *loader) value(at keyPath, value Value) Value {
	l.token(at, &value.Token)
	if l.literal(at, value.Text) && LooksSecret(at.last(), value.Text) {
		l.fail(at, "looks like a secret, and this file takes none: write {token_file: FILE} or {token_env: VARIABLE}")
	}
	return value
}

// hosts checks Host names and puts them in lower case.
func (l *loader) hosts(at keyPath, hosts []string) {
	for i, host := range hosts {
		if hosts[i] = strings.ToLower(host); !hostSyntax.MatchString(hosts[i]) {
			l.fail(at.to(strconv.Itoa(i)), "expected a host's name such as hub.example.org, with no scheme, port or wildcard")
		}
	}
}
