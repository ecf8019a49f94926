package testenv

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seed = sync.OnceFunc(func() {
	if chosen := flag.Lookup("rapid.seed").Value; chosen.String() == "0" {
		_ = chosen.Set("1") // a number
	}
})

// Property checks a property with a fixed seed, unless -rapid.seed gives another.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	seed()
	rapid.Check(t, property)
}
