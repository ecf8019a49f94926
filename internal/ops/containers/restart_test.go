package containers

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

func TestRestartReportsTheStateAfterwards(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{Containers: config.Globs{"tunnel"}})
	id := start(t, engine, "ollama", idle, inStack("llm"), "--health-cmd=true", "--health-interval=300ms")
	engine.Docker(t, "run", "--detach", "--name=tunnel", "--network=container:ollama", testenv.BusyboxImage, "sleep", "1000")
	was := inspect(t, engine, "ollama", ".State.StartedAt")

	call, asked := f.ask("container_restart", args{"name": "ollama", "reason": "it hangs"})
	asked.is(succeeded, "Summary:restart ollama on main", id, testenv.BusyboxImage, "llm", "lose it until they are restarted too: tunnel (protected).")
	if inspect(t, engine, "ollama", ".State.StartedAt") != was {
		t.Fatal("asking restarted it")
	}
	f.run(t.Context(), call).is(succeeded, "Restarted ollama on main.\nollama: running, healthy")
	if inspect(t, engine, "ollama", ".State.StartedAt") == was {
		t.Error("it was not restarted")
	}
}

func TestRestartThatDoesNotHelp(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	start(t, engine, "sick", idle, "--health-cmd=false", "--health-interval=100ms", "--health-retries=1")
	f.write("container_restart", args{"name": "sick"}).is(failed, "not well", "sick: running, unhealthy")

	finish(t, engine, "crashing", "exit 7")
	f.watch = 3 * time.Second
	f.preview("container_restart", args{"name": "crashing"}).is(succeeded, "crashing is stopped, and will be started")
	f.write("container_restart", args{"name": "crashing"}).is(failed, "crashing: exited, exit code 7")

	mounted := filepath.Join(t.TempDir(), "conf")
	writeFile(t, mounted, "")
	start(t, engine, "unstartable", idle, "--mount=type=bind,target=/conf,source="+mounted)
	if err := os.Remove(mounted); err != nil {
		t.Fatal(err)
	}
	f.write("container_restart", args{"name": "unstartable"}).is(failed, "The restart of unstartable on main failed", "unstartable: exited")
}

func TestRestartActsOnlyOnTheContainerThatWasShown(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	start(t, engine, "web", idle)
	call, _ := f.ask("container_restart", args{"name": "web"})
	engine.Docker(t, "rm", "--force", "web")
	start(t, engine, "web", idle)
	was := inspect(t, engine, "web", ".State.StartedAt")

	f.run(t.Context(), call).is(refused, "has changed")
	f.replyOf(f.tools.Call(t.Context(), call)).is(refused, "has changed") // as if it was replaced after the recheck
	if inspect(t, engine, "web", ".State.StartedAt") != was {
		t.Error("the new container was restarted")
	}
}

func TestRestartWaitsForTheContainersOwnStopTimeout(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	start(t, engine, "db", `trap 'sleep 1; echo flushed; exit' TERM; echo ready; while sleep 0.1; do :; done`, "--stop-signal=TERM", "--stop-timeout=-1")
	testenv.Eventually(t, "the trap", func() bool { return engine.Docker(t, "logs", "db") != "" })
	f.write("container_restart", args{"name": "db"}).is(succeeded)
	f.read("container_logs", args{"name": "db"}).is(succeeded, "flushed")
}

func TestRestartTellsNothingDoneFromUnknown(t *testing.T) {
	t.Parallel()
	engine := testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Blocking, map[string]*testenv.Engine{"local": engine})
	f := newFixture(t, hosts{"main": fake.Host("local")}, config.Protected{})
	start(t, engine, "web", idle)
	for name, test := range map[string]struct {
		answer func(http.ResponseWriter)
		want   string
	}{
		"forbidden":       {func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }, refused},
		"gateway timeout": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) }, unknown},
		"broken line":     {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, unknown},
	} {
		var sent atomic.Int32
		fake.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "/restart") {
				next.ServeHTTP(w, r)
				return
			}
			if sent.Add(1); test.want == unknown {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			test.answer(w)
		})
		r := f.write("container_restart", args{"name": "web"}).is(test.want)
		if sent.Load() != 1 || test.want == unknown && !strings.Contains(r.text, "web: running") {
			t.Errorf("%s: sent %d times: %s", name, sent.Load(), r.text)
		}
	}
}
