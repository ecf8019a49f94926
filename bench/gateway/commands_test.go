package gateway_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hubd/e2e/harness"
	"hubd/internal/testenv"
)

// BenchmarkCommands times whole commands, process start included, on a store of a usual size and of ten times that.
func BenchmarkCommands(b *testing.B) {
	s := settings{upstream: upstreamAt(startRole(b, "http", modern))}
	for _, events := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			h := harness.New(b, s.config())
			h.Fill(events)
			h.Start()
			b.Run("start", func(b *testing.B) {
				atMost(b, untilLogged(h, "ready", h.Stop, h.Start), "ready-ms", 200)
			})
			for _, line := range []string{
				"hubtui status", "hubtui pending", "hubtui jobs", "hubtui clients", "hubtui tools c0", "hubtui explain c0 write {}", "hubtui log",
				"hubtui log client:rare", "hubtui log tool:tool7", "hubtui log since:1h", "hubtui log outcome:error", "hubtui log needle",
				"hubtui log --after 0", "hubtui log --after 0 --json", "hubd check", "hubd doctor", "hubd verify", "hubd backup copy.db",
			} {
				words := strings.Fields(line)
				command := map[string]func(...string) *exec.Cmd{"hubd": h.Hubd, "hubtui": h.Hubtui}[words[0]]
				b.Run(line, func(b *testing.B) {
					for b.Loop() {
						timeCommand(b, command(words[1:]...))
						_ = os.Remove(filepath.Join(h.Dir, "copy.db"))
					}
				})
			}
			b.Run("reload", func(b *testing.B) {
				b.ReportMetric(untilLogged(h, "reloaded", func() {}, func() { h.Signal(syscall.SIGHUP) }), "ms")
				b.ReportMetric(0, "ns/op")
			})
			h.Stop()
			once(b, "hubd move", func(b *testing.B) *exec.Cmd {
				h.WriteConfig(s.config() + harness.StoreSection(testenv.StartPostgres(b).NewStore(b)))
				return h.Hubd("move")
			})
			once(b, "hubtui prune", func(*testing.B) *exec.Cmd {
				h.WriteConfig(s.config() + "retention: {reads: 1h}")
				h.Start()
				return h.Hubtui("prune")
			})
		})
	}
}

// untilLogged is the median of five times from act to a line in the hub's log, in milliseconds.
func untilLogged(h *harness.Hub, message string, prepare, act func()) float64 {
	var times []time.Duration
	for range 5 {
		prepare()
		offset, start := len(h.Log()), time.Now()
		act()
		times = append(times, h.LoggedAt(offset, message).Sub(start))
	}
	return milliseconds(percentile(times, 50))
}

func timeCommand(b *testing.B, cmd *exec.Cmd) {
	var problems strings.Builder
	cmd.Stderr = &problems
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	// The system's own count of a child's peak includes its parent's, so the child is watched instead.
	ended, peak := make(chan error), 0.0
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			if now, err := harness.Megabytes(cmd.Process.Pid, "VmHWM"); err == nil {
				peak = max(peak, now)
			}
		case err := <-ended:
			if err != nil {
				b.Fatal(err, problems.String())
			}
			if peak > 0 {
				b.ReportMetric(peak, "peak-MB")
			}
			return
		}
	}
}

// once times a command that cannot be repeated.
func once(b *testing.B, name string, prepare func(*testing.B) *exec.Cmd) {
	var took time.Duration
	b.Run(name, func(b *testing.B) {
		if took == 0 {
			cmd, start := prepare(b), time.Now()
			timeCommand(b, cmd)
			took = time.Since(start)
		}
		b.ReportMetric(float64(took), "ns/op")
	})
}
