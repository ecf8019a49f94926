package containers

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hubd/internal/hub/config"
	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

func TestSeveralHosts(t *testing.T) {
	t.Parallel()
	core, ai := testenv.Dockerd(t), testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Blocking, map[string]*testenv.Engine{"ai-vm": ai})
	start(t, core, "agent", "echo on core; "+idle, inStack("watch"), "--env=DB_HOST=somewhere-private")
	start(t, ai, "agent", "echo on ai; "+idle, inStack("watch"))
	start(t, ai, "ollama", idle, "--health-cmd=true", "--health-interval=100ms")
	finish(t, core, "backup", "exit 3")
	testenv.Eventually(t, "health", func() bool { return inspect(t, ai, "ollama", ".State.Health.Status") == "healthy" })
	both := hosts{"core": {Docker: core.Host}, "ai": fake.Host("ai-vm")}

	t.Run("lists", func(t *testing.T) {
		f := newFixture(t, both, config.Protected{Containers: config.Globs{"backup"}})
		f.read("containers_list", nil).rows().is(succeeded, "4 containers.", "ai ollama running healthy Up ", "core backup exited - Exited (3)",
			testenv.BusyboxImage+" watch\n", testenv.BusyboxImage+" - protected\n").lacks("somewhere-private")
		f.read("containers_list", args{"host": "ai"}).is(succeeded, "2 containers.").lacks("core")
		f.read("containers_list", args{"grep": "EXITED"}).is(succeeded, "1 container.", "backup")
		f.read("stacks_list", nil).rows().is(succeeded, "ai watch external 1/1 running agent", "core watch compose 1/1 running agent")
		f.read("stacks_list", args{"host": "nas"}).is(refused, `"nas"`, "ai, core")
	})

	t.Run("a name on two hosts needs host", func(t *testing.T) {
		f := newFixture(t, both, config.Protected{})
		f.read("container_logs", args{"name": "agent"}).is(refused, "agent on ai, agent on core", "`host`")
		f.write("container_restart", args{"name": "agent"}).is(refused, "agent on ai, agent on core")
		f.write("stack_redeploy", args{"name": "watch"}).is(refused, "watch on ai, watch on core")
		f.read("container_logs", args{"name": "agent", "host": "ai"}).is(succeeded, "Z on ai\n")

		was := inspect(t, core, "agent", ".State.StartedAt")
		f.write("container_restart", args{"name": "agent", "host": "ai"}).is(succeeded, "Restarted agent on ai.")
		if inspect(t, core, "agent", ".State.StartedAt") != was {
			t.Error("the other host's container was restarted")
		}
	})

	t.Run("a dead host never makes a name unique", func(t *testing.T) {
		f := newFixture(t, hosts{"core": both["core"], "ai": {Docker: "unix://" + filepath.Join(t.TempDir(), "gone")}}, config.Protected{})
		f.read("containers_list", nil).is(succeeded, "The host ai is unreachable", "backup")
		f.read("stacks_list", nil).is(succeeded, "The host ai is unreachable", "watch")
		f.read("containers_list", args{"host": "ai"}).is(unreached, "The host ai is unreachable")
		f.read("container_logs", args{"name": "agent"}).is(unreached, "agent on core", "`host`")
		f.write("container_restart", args{"name": "agent"}).is(unreached, "agent on core", "`host`")
		f.write("stack_redeploy", args{"name": "watch"}).is(unreached, "watch on core", "`host`")
		f.write("container_restart", args{"name": "ollama"}).is(unreached, "may be there")
		f.write("container_restart", args{"name": "agent", "host": "core"}).is(succeeded)
	})

	t.Run("an approved job needs only its own host", func(t *testing.T) {
		call, asked := newFixture(t, both, config.Protected{}).ask("container_restart", args{"name": "backup"})
		asked.is(succeeded)
		later := newFixture(t, hosts{"core": both["core"], "ai": {Docker: "unix://" + filepath.Join(t.TempDir(), "gone")}}, config.Protected{})
		if err := later.tools.Recheck(t.Context(), call); err != nil {
			t.Error(err)
		}
	})
}

func TestSilentHostIsGivenUpOn(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	f := newFixture(t, hosts{"nas": {Docker: "tcp://" + silent.Addr().String()}}, config.Protected{})
	f.hostTimeout = 50 * time.Millisecond
	f.read("containers_list", nil).is(unreached, "The host nas is unreachable (no answer in 50ms)")
}

func TestLabelsCannotForgeRows(t *testing.T) {
	t.Parallel()
	f, engine := onEngine(t, config.Protected{})
	start(t, engine, "odd", idle, inStack("x\nmain\tfake\trunning"))
	if text := f.read("containers_list", nil).is(succeeded, "x main fake running").text; strings.Count(text, "\n") != 3 {
		t.Errorf("want a summary, a heading and one row:\n%s", text)
	}
}

func TestLongTableIsCutAtARow(t *testing.T) {
	t.Parallel()
	var rows []string
	for i := range 5000 {
		rows = append(rows, fmt.Sprintf("main\tcontainer-%d\t", i))
	}
	table, shown := layOut("HOST\tNAME\t", rows)
	if len(table) > maxOutput || len(table) < maxOutput-100 || !strings.HasSuffix(table, fmt.Sprintf("container-%d\n", shown-1)) {
		t.Errorf("%d rows in %d bytes, ending %q", shown, len(table), table[len(table)-40:])
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	engine := testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Background, map[string]*testenv.Engine{"local": engine})
	for _, good := range []*config.Host{{Docker: engine.Host}, fake.Host("local"), fake.Host("1")} {
		if err := Probe(t.Context(), "main", good); err != nil {
			t.Error(err)
		}
	}
	wrongToken := fake.Host("local")
	wrongToken.Portainer.TokenFile = filepath.Join(t.TempDir(), "token")
	writeFile(t, wrongToken.Portainer.TokenFile, "eyJ.a.session")
	for want, bad := range map[string]*config.Host{
		"check ops.hosts.main.docker": {Docker: "unix://" + filepath.Join(t.TempDir(), "gone")},
		"[local (1)]":                 fake.Host("primary"),
		"must be an access token":     wrongToken,
	} {
		if err := Probe(t.Context(), "main", bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
