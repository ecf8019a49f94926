package containers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/testenv"
)

// project is a Compose project that a person has started from their own shell.
type project struct {
	*fixture

	engine    *testenv.Engine
	name, dir string
}

func (p project) path(name string) string { return filepath.Join(p.dir, name) }

func (p project) compose(shell []string, words ...string) {
	p.t.Helper()
	cmd := exec.Command("docker-compose", append([]string{"--project-name", p.name}, words...)...)
	cmd.Dir, cmd.Env = p.dir, append(p.engine.Env(), shell...)
	testenv.Output(p.t, cmd)
}

func (p project) up(services string, shell ...string) {
	p.t.Helper()
	writeFile(p.t, p.path("compose.yaml"), "services:\n"+services)
	p.compose(shell, "up", "--detach")
}

func (p project) ids() string {
	return p.engine.Docker(p.t, "ps", "--quiet", "--filter=label=com.docker.compose.project="+p.name)
}

func (p project) redeploy() reply { return p.write("stack_redeploy", args{"name": p.name}) }

// refuses wants a refusal with these parts that leaves the containers running.
func (p project) refuses(parts ...string) reply {
	p.t.Helper()
	was := p.ids()
	r := p.redeploy().is(refused, parts...)
	if p.ids() != was {
		p.t.Error("the containers have changed")
	}
	return r
}

func (p project) wantVariable(name, want string) {
	p.t.Helper()
	if got := p.engine.Docker(p.t, "exec", p.name+"-web-1", "sh", "-c", "echo $"+name); got != want {
		p.t.Errorf("%s is %q, want %q", name, got, want)
	}
}

func TestCompose(t *testing.T) {
	bin := t.TempDir()
	if err := os.Symlink(testenv.Tool(t, "conda/bin/docker-compose"), filepath.Join(bin, "docker-compose")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("OF_HUBD", "must-not-reach-compose")
	for name, test := range map[string]func(*testing.T, project){
		"recreates":   composeRecreates,
		"edited":      composeAppliesEdits,
		"losses":      composeNamesWhatAnEditTakesAway,
		"options":     composeKeepsItsCommandLine,
		"shell":       composeRefusesToLoseShellValues,
		"files":       composeRefusesBadFiles,
		"failures":    composeFailures,
		"interrupted": composeInterrupted,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, engine := onEngine(t, config.Protected{Containers: config.Globs{"n8n"}})
			test(t, project{fixture: f, engine: engine, name: "app", dir: filepath.Join(t.TempDir(), "my stacks")})
		})
	}
}

func composeRecreates(t *testing.T, p project) {
	writeFile(t, p.path(".env"), "\uFEFF# settings\r\nexport DB_PASSWORD='"+secretValue+"$x'\r\n")
	p.up(service("web", image+`environment: {A: "${DB_PASSWORD}", B: "${OF_HUBD:-default}", C: null}, volumes: ["./data:/data", "store:/store", /scratch]`) +
		strings.Replace(service("flows", image+`container_name: n8n, environment: ["A=${DB_PASSWORD}", "TZ=${TZ:-UTC}"]`), "none", "service:web", 1) +
		"volumes: {store: {}}\n")
	p.engine.Docker(t, "exec", "app-web-1", "sh", "-c", "echo kept >/scratch/note")
	was := p.ids()

	call, asked := p.ask("stack_redeploy", args{"name": "app"})
	asked.is(succeeded, "app-web-1, n8n (protected)", "This recreates 1 protected container: n8n.", "stays partly down", p.path("compose.yaml")).
		lacks(secretValue, "will change")
	if p.ids() != was {
		t.Fatal("asking changed the containers")
	}
	p.run(t.Context(), call).is(succeeded, "Redeployed app on main.", "app-web-1: running (new container)", "n8n: running (new container)")
	p.wantVariable("A", secretValue+"$x")
	p.wantVariable("B", "default")
	if note := p.engine.Docker(t, "exec", "app-web-1", "cat", "/scratch/note"); note != "kept" {
		t.Errorf("the anonymous volume holds %q", note)
	}
	if printed := strings.Join(p.job.printed, "\n"); !strings.Contains(printed, "Container n8n Recreated") {
		t.Errorf("the live output is: %s", printed)
	}
	p.redeploy().is(succeeded) // the labels that hubd's own run leaves are as good as the first
}

func composeAppliesEdits(t *testing.T, p project) {
	web := service("web", image+`env_file: web.env, environment: {A: "${A}", B: "${B:-default}"}`)
	writeFile(t, p.path(".env"), "A=old-value\n")
	writeFile(t, p.path("web.env"), "C=old-value\nD=dropped\n")
	p.up(web + service("gone", image))
	call, _ := p.ask("stack_redeploy", args{"name": "app"})

	edit(t, p.path(".env"), "A=new-value\n")
	p.run(t.Context(), call).is(refused, "has changed")
	edit(t, p.path("web.env"), "C=new-value\n")
	edit(t, p.path("compose.yaml"), "services:\n"+web+service("fresh", image))
	p.preview("stack_redeploy", args{"name": "app"}).
		is(succeeded, "will change: the variable A, the variable C, the variable D.", "fresh has no container", "leaves alone Value:app-gone-1").lacks("-value")
	p.redeploy().is(succeeded, "app-fresh-1: running (new container)", "app-gone-1: running (not recreated)")
	p.wantVariable("A$C", "new-valuenew-value")
}

func composeNamesWhatAnEditTakesAway(t *testing.T, p project) {
	const shared = "volumes: {store: {}}\nsecrets: {key: {file: key}}\nconfigs: {conf: {file: key}}\n"
	const kept = image + "secrets: [key], configs: [conf], tmpfs: /run/app, "
	writeFile(t, p.path("key"), "")
	p.up(service("web", kept+`volumes: ["store:/store", "./data:/data/", /scratch], ports: ["8080:80"]`) +
		service("dns", image+`ports: ["5353:53/udp", "127.0.0.1:8000-8001:80-81", "90"]`) + shared)
	edit(t, p.path("compose.yaml"), "services:\n"+service("web", kept+`volumes: ["./data:/data/", /scratch], ports: ["8080:81"], pull_policy: always`)+
		service("dns", image+`ports: ["5353:53/udp", "127.0.0.1:8000-8001:80-81", "90"], init: false`)+shared)
	p.preview("stack_redeploy", args{"name": "app"}).is(succeeded, "These will change: the published ports, the mount at /store (it is removed).",
		"web has pull_policy: always", "app-dns-1 may not match its files; its image, variables, ports and mounts do")
}

func composeKeepsItsCommandLine(t *testing.T, p project) {
	writeFile(t, p.path("base.yaml"), "services:\n"+service("web", image)+service("debug", image+"profiles: [debug]")+service("unused", image+"profiles: [other]"))
	writeFile(t, p.path("prod.yaml"), `services: {web: {environment: {MODE: "${MODE}"}}}`)
	writeFile(t, p.path("prod.env"), "MODE=production\n")
	p.compose(nil, "-f", "base.yaml", "-f", "prod.yaml", "--env-file", "prod.env", "--profile", "debug", "up", "--detach", "--scale", "web=2")
	p.compose(nil, "-f", "base.yaml", "run", "--detach", "--name", "one-off", "web")

	p.redeploy().is(succeeded, "app-debug-1: running (new container)", "app-web-2: running (new container)").lacks("unused", "one-off")
	p.wantVariable("MODE", "production")
}

func composeRefusesToLoseShellValues(t *testing.T, p project) {
	p.engine.Docker(t, "tag", testenv.BusyboxImage, "hubd-test/busybox:"+plainValue)
	for name, test := range map[string]struct{ settings, shared, dotEnv, want string }{
		"unset":        {settings: image + `environment: {A: "${V}"}`, want: "V would be blank"},
		"required":     {settings: image + `environment: {A: "${V:?set it}"}`, want: "required variable V"},
		"default":      {settings: image + `environment: ["A=${V:-other}"]`, want: "V would change the variable A of"},
		"pass-through": {settings: image + `environment: [V]`, want: "V would change the variable V of"},
		"overridden":   {settings: image + `environment: {A: "${V}"}`, dotEnv: "V=other", want: "V would change the variable A of"},
		"env-file":     {settings: image + `env_file: .env`, dotEnv: "A=${V:-other}", want: "A would change the variable A of"},
		"tag":          {settings: `image: "hubd-test/busybox:${V:-latest}"`, want: "V would change the image"},
		"port":         {settings: image + `ports: ["${PORT:-80}:80"]`, want: "PORT would change the published ports"},
		"inner-port":   {settings: image + `ports: ["81:${PORT:-80}"]`, want: "PORT would change the published ports"},
		"folder":       {settings: image + `volumes: ["./${V:-data}:/data"]`, want: "V would change what is mounted at /data"},
		"home":         {settings: image + `volumes: ["~/data:/data"]`, want: "HOME would change what is mounted at /data"},
		"volume":       {settings: image + `volumes: ["data:/data"]`, shared: `volumes: {data: {name: "${V:-empty}"}}`, want: "V would change what is mounted"},
		"other":        {settings: image + `hostname: "${V:-web}"`, want: "V may have set `hostname`"},
		"secret":       {settings: image + `secrets: [s]`, shared: `secrets: {s: {environment: V}}`, want: "V may have shaped a network, secret or config"},
	} {
		t.Log(name)
		p.name, p.dir = name, t.TempDir()
		writeFile(t, p.path(".env"), test.dotEnv)
		p.up(service("web", test.settings)+test.shared, "V="+plainValue, "PORT=8080")
		if r := p.refuses(test.want); name != "tag" {
			r.lacks(plainValue)
		}
		if name == "default" { // the refusal's advice works
			edit(t, p.path(".env"), "V="+plainValue)
			p.redeploy().is(succeeded)
			p.wantVariable("A", plainValue)
		}
	}
}

func composeRefusesBadFiles(t *testing.T, p project) {
	writeFile(t, p.path("web.env"), "")
	p.up(service("web", image+"env_file: web.env") + service("db", image))

	edit(t, p.path("web.env"), `PHRASE="`+secretValue+"\n")
	p.refuses("web.env: line 2 is malformed").lacks(secretValue)
	if err := os.Remove(p.path("web.env")); err != nil {
		t.Fatal(err)
	}
	p.refuses("web.env")

	writeFile(t, p.path("web.env"), "")
	writeFile(t, p.path("extra.yaml"), "services: {db: {hostname: other}}")
	p.compose(nil, "-f", "compose.yaml", "-f", "extra.yaml", "up", "--detach", "db")
	p.refuses("different files", "extra.yaml")

	p.compose(nil, "stop", "db")
	p.preview("stack_redeploy", args{"name": "app"}).is(succeeded, "app-db-1 is stopped, and will be started")
	if err := os.Remove(p.path("compose.yaml")); err != nil {
		t.Fatal(err)
	}
	p.refuses(p.path("compose.yaml"), "mount it at that same path")
	p.engine.Docker(t, "stop", "app-web-1")
	p.refuses("is stopped, and a redeploy would start it")

	p.name = "unlabelled"
	start(t, p.engine, "by-hand", idle, inStack(p.name))
	p.refuses("do not say which Compose files")
}

func composeFailures(t *testing.T, p project) {
	// The engine's own loopback has no registry.
	p.engine.Docker(t, "tag", testenv.BusyboxImage, "127.0.0.1:1/busybox")
	p.up(service("web", `image: "127.0.0.1:1/busybox"`))
	p.write("stack_redeploy", args{"name": "app", "pull": true}).is(failed, "compose pull failed", "app-web-1: running (not recreated)")

	edit(t, p.path(".env"), "PART=app-web\nWHO="+plainValue)
	edit(t, p.path("compose.yaml"), "services:\n"+service("web", image+`user: "${WHO}"`))
	p.redeploy().is(failed, "compose up failed", "Container app-web-1 Starting", "[masked:WHO]", "app-web-1: created (new container)").lacks(plainValue)
	if printed := strings.Join(p.job.printed, "\n"); strings.Contains(printed, plainValue) {
		t.Errorf("the live output is: %s", printed)
	}
}

func composeInterrupted(t *testing.T, p project) {
	p.up(service("db", image))
	edit(t, p.path("compose.yaml"), "services:\n"+service("db", image+`healthcheck: {test: ["CMD", "true"], interval: 1h}`)+
		service("web", image+"depends_on: {db: {condition: service_healthy}}"))
	call, _ := p.ask("stack_redeploy", args{"name": "app"})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan reply)
	go func() { ended <- p.run(ctx, call) }()
	testenv.Eventually(t, "compose to wait for db", func() bool { return p.engine.Docker(t, "ps", "--quiet", "--filter=health=starting") != "" })
	cancel()
	(<-ended).is(unknown, "compose up was cut short")
}

func TestComposeProgramIsMissing(t *testing.T) {
	f, engine := onEngine(t, config.Protected{})
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "compose.yaml"), "")
	start(t, engine, "web", idle, inStack("app"),
		"--label=com.docker.compose.project.working_dir="+dir, "--label=com.docker.compose.project.config_files=compose.yaml")
	t.Setenv("PATH", dir)
	f.preview("stack_redeploy", args{"name": "app"}).is(refused, "needs Docker Compose 2 or later")
}
