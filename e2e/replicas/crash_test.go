package replicas_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

// startNginx runs the manual's own config, with loopback addresses in place of its names.
func startNginx(t *testing.T, replicas []*harness.Hub) (main, admin string) {
	_, rest, _ := strings.Cut(string(harness.Must(os.ReadFile("../../docs/replicas.md"))), "```nginx\n")
	config, _, _ := strings.Cut(rest, "```")
	main, admin = harness.FreeAddress(), harness.FreeAddress()
	names := []string{"proxy.example:4200", main, "proxy.example:4300", admin}
	for i, h := range replicas {
		names = append(names, fmt.Sprintf("hub%d.example:4200", i+1), h.Address("main"), fmt.Sprintf("hub%d.example:4300", i+1), h.Address("admin"))
	}
	if config = strings.NewReplacer(names...).Replace(config); config == "" || strings.Contains(config, "example") {
		t.Fatalf("the manual's config is not what this test knows:\n%s", config)
	}
	dir := t.TempDir()
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%s_temp_path %s;\n", kind, dir)
	}
	config = fmt.Sprintf("daemon off; master_process off; pid %s/pid; events {}\nhttp { access_log off;\n%s}", dir, config)
	nginx := exec.Command(testenv.Program(t, "nginx"), "-c", filepath.Join(dir, "nginx.conf"), "-e", "stderr")
	var log harness.Buffer
	nginx.Stderr = &log
	if err := errors.Join(os.WriteFile(nginx.Args[2], []byte(config), 0o600), nginx.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = nginx.Process.Signal(syscall.SIGTERM)
		if _ = nginx.Wait(); t.Failed() {
			t.Logf("nginx's log:\n%s", log.From(max(0, log.Len()-2000)))
		}
	})
	testenv.Eventually(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", admin)
		return err == nil && conn.Close() == nil
	})
	return main, admin
}

func TestCrashesBehindNginx(t *testing.T) {
	c, random := newClusterOn(t, testenv.StartPostgres(t), shortLease), workload.Random(t)
	replicas := []*harness.Hub{c.replica(), c.replica(), c.replica()}
	main, admin := startNginx(t, replicas)
	c.Start(random, main, admin)
	pause := func() { time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond)))) }
	for round := range workload.Scale(12, 200) {
		c.Progress()
		pause()
		order := random.Perm(len(replicas))
		victims, database := order[:1], false
		switch round % 6 {
		case 1:
			victims = order[:2]
		case 3:
			victims, database = nil, true
		case 5:
			victims, database = order[:1+random.IntN(3)], true
		}
		for _, i := range victims {
			replicas[i].Kill()
		}
		if database {
			c.postgres.Kill()
			pause()
			c.postgres.Start(t)
		} else if round%12 == 2 {
			// This one stays dead until the others have taken its jobs.
			survivor, killed := replicas[order[1]], time.Now()
			c.Progress()
			testenv.Eventually(t, "the dead replica's jobs to end", func() bool {
				return !slices.ContainsFunc(survivor.Jobs(api.Running), func(job api.Job) bool { return job.Started.Before(killed) })
			})
		}
		for _, i := range victims {
			replicas[i].Start()
		}
	}
	c.Progress()
	for _, h := range replicas {
		workload.AwaitReady(t, h, true)
	}
	if totals := c.Check(replicas[0]); totals.Retries == 0 || totals.Ends[api.Interrupted]+totals.Joins == 0 || totals.Ends[api.Rejected] == 0 || totals.Reads == 0 {
		t.Error("the crashes hit too little to show anything")
	}
}
