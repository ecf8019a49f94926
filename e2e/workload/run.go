// Package workload keeps agents, operators and a console busy on a hub while a test breaks it,
// and then compares what they saw with what the upstream got and what the journal holds.
package workload

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Scale returns long under HUBD_SOAK=1, and short otherwise.
func Scale[T any](short, long T) T {
	if os.Getenv("HUBD_SOAK") == "1" {
		return long
	}
	return short
}

// Random returns the test's source of choices. HUBD_SEED picks it; by default it is fixed, and new for each long run.
func Random(tb testing.TB) *rand.Rand {
	tb.Helper()
	seed, err := strconv.ParseUint(os.Getenv("HUBD_SEED"), 10, 64)
	if err != nil {
		seed = Scale(1, rand.Uint64())
	}
	tb.Logf("HUBD_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}
