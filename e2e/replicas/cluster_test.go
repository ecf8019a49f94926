// Package replicas_test runs several real hubd on one real PostgreSQL. HUBD_SOAK=1 makes the crash test long.
package replicas_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.WithPostgres(m)) }

type args = harness.Args

const (
	// shortLease is for tests that wait it out, and longLease for those that must not meet its end.
	shortLease = 5 * time.Second
	longLease  = 10 * time.Minute
)

// cluster is a database and an upstream, and makes replicas for them.
type cluster struct {
	*workload.Workload

	t                *testing.T
	postgres         *testenv.Postgres
	urlFile, keyFile string
	lease            time.Duration
	// config is without the store section.
	config string
}

func newCluster(t *testing.T, lease time.Duration) *cluster {
	return newClusterOn(t, testenv.SharedPostgres(t), lease)
}

func newClusterOn(t *testing.T, postgres *testenv.Postgres, lease time.Duration) *cluster {
	c := &cluster{Workload: workload.New(t), t: t, postgres: postgres, lease: lease}
	c.urlFile, c.keyFile = c.postgres.NewStore(t)
	c.config = workload.Config(c.Upstream)
	return c
}

func (c *cluster) configWith(urlFile, keyFile string) string {
	return c.config + fmt.Sprintf("\nstore: {url_file: %q, key_file: %q, lease: %v}\n", urlFile, keyFile, c.lease)
}

func (c *cluster) replica() *harness.Hub {
	return harness.Start(c.t, c.configWith(c.urlFile, c.keyFile))
}

func (c *cluster) three() (first, second, third *harness.Hub) {
	return c.replica(), c.replica(), c.replica()
}

// linked starts a replica that reaches the database through a link of its own.
func (c *cluster) linked() (*harness.Hub, *link) {
	l := newLink(c.t, c.url())
	return harness.Start(c.t, c.configWith(l.urlFile, c.keyFile)), l
}

func (c *cluster) url() string {
	return strings.TrimSpace(string(harness.Must(os.ReadFile(c.urlFile))))
}

// sql runs a statement, and scans its row if there is anything to scan into.
func (c *cluster) sql(statement string, into ...any) {
	c.t.Helper()
	conn := harness.Must(pgx.Connect(c.t.Context(), c.url()))
	defer conn.Close(context.Background())
	if len(into) == 0 {
		harness.Must(conn.Exec(c.t.Context(), statement))
	} else if err := conn.QueryRow(c.t.Context(), statement).Scan(into...); err != nil {
		c.t.Fatal(err)
	}
}

// runOn starts a slow write on that very replica, which a trusted one does. It returns the job, and the call's end.
func (c *cluster) runOn(h *harness.Hub, name string) (id string, result func() harness.Result) {
	c.t.Helper()
	// A replica that has yet to renew its lease would queue the write for any of them.
	testenv.Eventually(c.t, "the replica to run writes itself", func() bool {
		mark := h.Status().Journal.Head
		probe := h.Connect("main", workload.Trusted).Try(c.t.Context(), "up_act", args{"id": rand.Text()})
		return probe.Err == nil && !probe.IsError && h.EventAfter(mark, "type:job tool:up_act").Outcome == string(api.Running)
	})
	var owner string
	name = fmt.Sprintf(`{"n":%q}`, name)
	agent, done, before := h.Connect("main", workload.Trusted), make(chan harness.Result, 1), len(c.Writes())
	go func() { done <- agent.Try(c.t.Context(), "up_slow", json.RawMessage(name)) }()
	workload.AwaitWrites(c.t, c.Upstream, before+1)
	c.sql("SELECT id, owner FROM jobs WHERE state = 'running' ORDER BY seq DESC", &id, &owner)
	if !strings.HasPrefix(owner, lockText(h)) {
		c.t.Fatalf("the write %s runs on another replica", name)
	}
	return id, func() harness.Result { return <-done }
}

// leaseEnd is when a replica's lease runs out, in Unix milliseconds.
func (c *cluster) leaseEnd(h *harness.Hub) (until int64) {
	c.sql("SELECT until FROM leases WHERE name LIKE 'replica/"+lockText(h)+"%'", &until)
	return until
}

// lockText is the start of a replica's name.
func lockText(h *harness.Hub) string {
	return string(harness.Must(os.ReadFile(filepath.Join(h.Dir, "state", "hubd.lock"))))
}
