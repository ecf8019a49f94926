package config

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"hubd/internal/hub/mask"
)

// IsSet reports whether a file or variable is named.
func (t Token) IsSet() bool { return t.TokenFile != "" || t.TokenEnv != "" }

// Read returns the secret as it is now, or "" when none is named.
func (t Token) Read() (string, error) {
	switch {
	case t.TokenFile != "":
		text, err := ReadText(t.TokenFile)
		if err != nil {
			return "", fmt.Errorf("read token_file: %w", err)
		}
		return cleanSecret(text, "token_file "+t.TokenFile, t.multiline)
	case t.TokenEnv != "":
		text, origin := os.Getenv(t.TokenEnv), "the variable "+t.TokenEnv+" (token_env)"
		if text == "" {
			return "", errors.New(origin + " is not set: set it in hubd's environment")
		}
		return cleanSecret(text, origin, t.multiline)
	}
	return "", nil
}

// ReadSecret reads a secret of one line, as from a token file. Errors call it by origin.
func ReadSecret(r io.Reader, origin string) (string, error) {
	text, err := readText(r, origin)
	if err != nil {
		return "", err
	}
	return cleanSecret(text, origin, false)
}

func cleanSecret(text, origin string, multiline bool) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New(origin + " is empty: put the secret in it")
	case multiline:
	case strings.ContainsAny(text, "\r\n"):
		return "", errors.New(origin + " has several lines: leave only the secret in it")
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }):
		return "", errors.New(origin + " holds an invisible character or is not UTF-8: save the secret again as plain text")
	}
	return text, nil
}

// Tokens returns every secret that the file names, once each. Private keys are not among them.
func (c *Config) Tokens() []Token { return slices.Clone(c.tokens) }

var (
	notSecret   = regexp.MustCompile(`(?i)^(|true|false|yes|no|on|off|none|[01]|[~.]?/.*)$`)
	credentials = regexp.MustCompile(`(?i)^(bearer|basic) \S{8,}$`)
)

// LooksSecret reports whether a header, variable or flag of this name and value holds a credential.
func LooksSecret(name, value string) bool {
	return namedSecret(name, value) || credentials.MatchString(value) || URLHoldsSecret(value) || mask.New().Text(value) != value
}

// namedSecret reads the name as an API's, since here even a bare "key" or "auth" is a credential.
func namedSecret(name, value string) bool {
	return mask.SecretName("api_"+name) && !notSecret.MatchString(value)
}

// URLHoldsSecret reports whether text is a URL with a password, or with a credential in its query.
func URLHoldsSecret(text string) bool {
	address, err := url.Parse(text)
	if err != nil || address.Scheme == "" {
		return false
	}
	for name, values := range address.Query() {
		if namedSecret(name, values[0]) {
			return true
		}
	}
	_, hasPassword := address.User.Password()
	return hasPassword
}
