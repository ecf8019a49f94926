package config

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
)

const (
	keyPrefix  = "hub_"
	hashPrefix = "sha256:"
)

// NewKey returns a fresh bearer key, and its hash as key_hash takes it.
func NewKey() (key, hash string) {
	var random [32]byte
	_, _ = rand.Read(random[:]) // It never fails.
	key = keyPrefix + base64.RawURLEncoding.EncodeToString(random[:])
	return key, HashKey(key)
}

// HashKey returns a key's hash as key_hash takes it.
func HashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hashPrefix + hex.EncodeToString(sum[:])
}

// ParseKeyHash reads a key_hash. Its errors never repeat the text, which may be a key.
func ParseKeyHash(text string) (hash [sha256.Size]byte, err error) {
	digits, labelled := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), hashPrefix)
	raw, err := hex.DecodeString(digits)
	switch {
	case err == nil && len(raw) == sha256.Size:
		if hash = [sha256.Size]byte(raw); hash == sha256.Sum256(nil) || hash == sha256.Sum256([]byte("\n")) {
			return hash, errors.New("this is the hash of an empty key: make a key and its hash with `hubd key`")
		}
		return hash, nil
	case labelled || text == "":
		return hash, errors.New("expected sha256: and 64 hex digits: `hubd key` makes a key and its hash")
	}
	return hash, errors.New("this looks like a key, and the file takes only its hash: `hubd key --stdin` prints it")
}
