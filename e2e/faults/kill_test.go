// Package faults_test breaks the real hubd and what is around it. HUBD_SOAK=1 makes the tests long.
package faults_test

import (
	"os"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/e2e/workload"
	"hubd/internal/hub/api"
	"hubd/internal/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.WithPostgres(m)) }

type args = harness.Args

// onEachStore gives a test the config's store section.
func onEachStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgresql", func(t *testing.T) { test(t, harness.StoreSection(testenv.SharedPostgres(t).NewStore(t))) })
}

func TestKillsLoseNothingAndRepeatNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		load, random := workload.New(t), workload.Random(t)
		h := harness.Start(t, workload.Config(load.Upstream)+store)
		load.Start(random, h.Address("main"), h.Address("admin"))
		for kill := range workload.Scale(20, 200) {
			// Three kills of four hit a hub in full flow; the fourth hits one that is still recovering.
			longest := 20 * time.Millisecond
			if kill%4 != 3 {
				load.Progress()
				longest *= 10
			}
			time.Sleep(time.Duration(random.Int64N(int64(longest))))
			h.Kill()
			h.Start()
		}
		totals := load.Check(h)
		if totals.Ends[api.Interrupted] == 0 || totals.Ends[api.Rejected] == 0 || totals.Joins == 0 || totals.Reads == 0 {
			t.Error("the kills hit too little to show anything")
		}
	})
}

func TestOrderlyRestartsInterruptNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		load, random := workload.New(t), workload.Random(t)
		h := harness.Start(t, workload.Config(load.Upstream)+"shutdown_grace: 1m\n"+store)
		load.Start(random, h.Address("main"), h.Address("admin"))
		for range workload.Scale(4, 40) {
			load.Progress()
			time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
			h.Stop()
			if code := h.Wait(); code != 0 {
				t.Fatalf("hubd exited with %d", code)
			}
			h.Start()
		}
		if ends := load.Check(h).Ends; ends[api.Interrupted]+ends[api.Failed] > 0 {
			t.Error("jobs were cut short")
		}
	})
}
