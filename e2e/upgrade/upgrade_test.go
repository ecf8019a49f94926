// Package upgrade_test opens the stores of earlier releases with today's hubd.
//
// Never record a released store in testdata again, nor change what is expected of it: it stands for the
// stores that users have. If a test here fails, mend hubd or add a migration. Each key file was made for its fixture alone.
package upgrade_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

// century keeps every deadline and retention limit out of the tests' way.
const century = "36500d"

var longText = strings.Repeat("línea ", 400) + "the end"

func hubConfig(up *harness.Upstream, exposeMore string) string {
	return fmt.Sprintf(`
name: fixture
approval: {hold: 50ms, expires: %[1]s}
retention: {reads: %[1]s}
admin: {listen: $listen(admin), operators: {oncall: {key_hash: $key(oncall), role: operator}}}
upstreams: {up: {url: %[2]q, max_result: 1KiB}}
routes:
  main:
    listen: $listen(main)
    clients: {agent: {key_hash: $key(agent)}}
    expose: {up: all, hub: [ask]%[3]s}
`, century, up.URL, exposeMore)
}

// relabel has a tool that was pinned as a write claim to be a read.
func relabel(up *harness.Upstream) {
	up.Add("slow", true, func(context.Context, string) string { return "" })
}

// open starts hubd on a copy of a release's store, and applies retention as a running hub soon would.
func open(t *testing.T, release string) *harness.Hub {
	t.Helper()
	up := harness.NewUpstream(t)
	relabel(up)
	h := harness.New(t, hubConfig(up, ""))
	for _, name := range []string{"hubd.db", "hubd.key"} {
		h.WriteFile("state/"+name, string(harness.Must(os.ReadFile(filepath.Join("testdata", release, name)))))
	}
	h.Start()
	harness.Must(h.Admin.Prune(t.Context()))
	testenv.Eventually(t, "the upstream's tools", func() bool { return h.Status().HeldTools > 0 })
	return h
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func each[T, U any](items []T, describe func(T) U) (described []U) {
	for _, item := range items {
		described = append(described, describe(item))
	}
	return described
}
