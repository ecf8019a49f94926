package source

import (
	"crypto/rand"
	"strings"
)

// NewID returns an id such as "p-7k2m4qaxfd": short enough to type, with 50 random bits.
// Every use of an id is also checked against its owner.
func NewID(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:10]) }
