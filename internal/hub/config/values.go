package config

import (
	"crypto/sha256"
	"slices"
	"time"

	"hubd/internal/hub/api"
)

// Size is a number of bytes, written as 4096, 128KiB or 8MiB.
type Size int64

// Rate allows Calls in each period. Zero Calls is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// KeyHashes are the SHA-256 hashes of the keys that one client or operator may use.
type KeyHashes [][sha256.Size]byte

// Expose picks a source's tools: `all`, `read`, or a list of names and globs.
type Expose struct {
	All   bool
	Read  bool
	Tools Globs
}

// Globs are names in which * stands for any run of characters and ? for one.
type Globs []string

// Match reports whether any of the globs matches all of name.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return api.Glob(pattern, name) })
}

// Value is a header's or variable's value: plain text, or {token_file: …} or {token_env: …} for a secret.
type Value struct {
	Token

	Text string
}

// Read returns the value as it is now.
func (v Value) Read() (string, error) {
	if v.IsSet() {
		return v.Token.Read()
	}
	return v.Text, nil
}
