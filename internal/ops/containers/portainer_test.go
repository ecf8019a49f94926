package containers

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"hubd/internal/hub/config"
	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

// onPortainer runs a test against each generation. The engine is the second environment, so that a guessed id is wrong.
func onPortainer(t *testing.T, test func(*testing.T, *fixture, *portainertest.Server, *testenv.Engine, portainertest.Generation)) {
	t.Helper()
	t.Parallel()
	for _, generation := range []portainertest.Generation{portainertest.Blocking, portainertest.Background} {
		t.Run(string(generation), func(t *testing.T) {
			t.Parallel()
			engine := testenv.Dockerd(t)
			fake := portainertest.Start(t, generation, map[string]*testenv.Engine{"another": nil, "vm": engine})
			test(t, newFixture(t, hosts{"ai": fake.Host("vm")}, config.Protected{Containers: config.Globs{"n8n"}}), fake, engine, generation)
		})
	}
}

const plainValue, secretValue = "value-of-a-plain-variable", "hunter2-hunter2"

func newStack() portainertest.Stack {
	return portainertest.Stack{
		Name: "app", Environment: "vm", Env: map[string]string{"PLAIN": plainValue, "DB_PASSWORD": secretValue, "EMPTY": ""},
		File: "services:\n" + service("web", image+`environment: {SEEN: "${PLAIN}/${DB_PASSWORD}"}`),
	}
}

func wantSettingsKept(t *testing.T, before, after portainertest.Stack) {
	t.Helper()
	if !maps.Equal(after.Env, before.Env) || after.Environment != before.Environment || after.Prune != before.Prune ||
		after.Reference != before.Reference || len(after.Branches) != len(before.Branches) || after.Status != portainertest.Active {
		t.Errorf("the stack was %+v\nand is %+v", before, after)
	}
}

func TestFileStackKeepsItsSettings(t *testing.T) {
	onPortainer(t, func(t *testing.T, f *fixture, fake *portainertest.Server, engine *testenv.Engine, generation portainertest.Generation) {
		f.read("stacks_list", nil).is(succeeded, "0 stacks.")
		stack := newStack()
		stack.Prune, stack.File = true, stack.File+service("flows", image+"container_name: n8n")
		fake.Create(t, stack)
		f.read("stacks_list", nil).rows().is(succeeded, "ai app portainer file 2/2 running app-web-1, n8n").lacks(plainValue, secretValue)

		call, asked := f.ask("stack_redeploy", args{"name": "app"})
		asked.is(succeeded, "Summary:redeploy app on ai", "app-web-1, n8n (protected)", "may recreate 1 protected container: n8n",
			"takes the whole stack down", "set to prune", "Lane:stack ai/app").lacks(plainValue, secretValue)
		f.run(t.Context(), call).is(succeeded, "n8n: running (not recreated)", "No container was recreated").lacks(plainValue, secretValue)

		pulled := f.write("stack_redeploy", args{"name": "app", "pull": true}).is(succeeded)
		if forced := strings.Contains(pulled.text, "new container"); forced != (generation == portainertest.Background) {
			t.Errorf("the report does not fit what this generation does: %s", pulled.text)
		}
		after := fake.Stack("app")
		if wantSettingsKept(t, stack, after); after.Deploys != 2 || after.Pulls != 1 || after.File != stack.File {
			t.Errorf("after a redeploy and a pull: %+v", after)
		}
		if seen := engine.Docker(t, "exec", "app-web-1", "sh", "-c", "echo $SEEN"); seen != plainValue+"/"+secretValue {
			t.Errorf("the container sees %q", seen)
		}
	})
}

func TestGitStackKeepsItsBranchAndLogin(t *testing.T) {
	onPortainer(t, func(t *testing.T, f *fixture, fake *portainertest.Server, engine *testenv.Engine, generation portainertest.Generation) {
		stack := newStack()
		stack.Reference, stack.Username, stack.Prune = "refs/heads/prod", "deploy", true
		stack.Branches = map[string]string{stack.Reference: stack.File, portainertest.DefaultBranch: "services:\n" + service("wrong", image)}
		fake.Create(t, stack)
		was := inspect(t, engine, "app-web-1", ".Id")

		call, asked := f.ask("stack_redeploy", args{"name": "app", "pull": true})
		asked.is(succeeded, "https://git.example.org/home.git at refs/heads/prod", "whatever the branch holds").lacks("urlPassword9")
		f.run(t.Context(), call).is(succeeded, "app-web-1: running (new container)").lacks("wrong")
		if wantSettingsKept(t, stack, fake.Stack("app")); fake.Stack("app").Pulls != 1 || inspect(t, engine, "app-web-1", ".Id") == was {
			t.Errorf("not pulled or not recreated: %+v", fake.Stack("app"))
		}

		if generation == portainertest.Background {
			fake.Edit("app", func(s *portainertest.Stack) { s.Workflow, s.Username = true, "" })
			f.write("stack_redeploy", args{"name": "app"}).is(succeeded, "new container")
			wantSettingsKept(t, stack, fake.Stack("app"))
		}
	})
}

func TestFailedDeploySaysWhatIsLeft(t *testing.T) {
	onPortainer(t, func(t *testing.T, f *fixture, fake *portainertest.Server, _ *testenv.Engine, generation portainertest.Generation) {
		stack := newStack()
		fake.Create(t, stack)
		fake.Edit("app", func(s *portainertest.Stack) { s.File = "services:\n" + service("web", image+`ports: ["${PLAIN}:80"]`) })

		r := f.write("stack_redeploy", args{"name": "app"}).is(failed, "The redeploy of app on ai failed", "[masked:PLAIN]").lacks(plainValue)
		if generation == portainertest.Blocking {
			r.is(failed, "It has no containers now.")
		} else {
			r.is(failed, "app-web-1: running (not recreated)")
			f.read("stacks_list", nil).is(succeeded, "failed, 1/1 running")
			f.preview("stack_redeploy", args{"name": "app"}).is(succeeded, "takes the whole stack down before this one")
		}
		fake.Edit("app", func(s *portainertest.Stack) { s.File = stack.File })
		f.write("stack_redeploy", args{"name": "app"}).is(succeeded, "app-web-1: running (new container)")
	})
}

func TestStacksThatAreNotRedeployed(t *testing.T) {
	onPortainer(t, func(t *testing.T, f *fixture, fake *portainertest.Server, engine *testenv.Engine, _ portainertest.Generation) {
		fake.Create(t, newStack())
		for name, change := range map[string]func(){
			"variable":  func() { fake.Edit("app", func(s *portainertest.Stack) { s.Env = map[string]string{"PLAIN": "new"} }) },
			"file":      func() { fake.Edit("app", func(s *portainertest.Stack) { s.File += service("more", image) }) },
			"container": func() { start(t, engine, "n8n", idle, inStack("app")) },
		} {
			t.Log("a changed", name)
			call, _ := f.ask("stack_redeploy", args{"name": "app"})
			change()
			f.run(t.Context(), call).is(refused, "has changed")
		}

		fake.Edit("app", func(s *portainertest.Stack) { s.Status = portainertest.Stopped })
		f.write("stack_redeploy", args{"name": "app"}).is(refused, "would start it")
		fake.Edit("app", func(s *portainertest.Stack) { s.Status = portainertest.Deploying })
		f.write("stack_redeploy", args{"name": "app"}).is(unreached, "under way")
		fake.Edit("app", func(s *portainertest.Stack) { s.Status, s.Environment = portainertest.Active, "another" })
		f.write("stack_redeploy", args{"name": "app"}).is(refused, "outside Portainer")
		if deploys := fake.Stack("app").Deploys; deploys != 0 {
			t.Errorf("%d deploys", deploys)
		}
	})
}

func TestDeployIsNeverSentTwice(t *testing.T) {
	onPortainer(t, func(t *testing.T, f *fixture, fake *portainertest.Server, _ *testenv.Engine, generation portainertest.Generation) {
		fake.Create(t, newStack())
		for i, status := range []int{http.StatusGatewayTimeout, 0} {
			fake.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodPut {
					next.ServeHTTP(w, r)
					return
				}
				if next.ServeHTTP(httptest.NewRecorder(), r); status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(status)
			})
			f.write("stack_redeploy", args{"name": "app"}).is(unknown, "may still be going on", "app-web-1: running")
			testenv.Eventually(t, "the deploy", func() bool { return fake.Stack("app").Status == portainertest.Active })
			if deploys := fake.Stack("app").Deploys; deploys != i+1 {
				t.Errorf("%d deploys after %d calls", deploys, i+1)
			}
		}

		// Someone else's deploy starts between the last look and the call.
		fake.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPut {
				fake.Edit("app", func(s *portainertest.Stack) { s.Status = portainertest.Deploying })
			}
			next.ServeHTTP(w, r)
		})
		if generation == portainertest.Background {
			f.write("stack_redeploy", args{"name": "app"}).is(refused, "Nothing was done", "409")
		}
	})
}

func TestBackgroundDeployIsFollowedThroughAnOutage(t *testing.T) {
	t.Parallel()
	fake := portainertest.Start(t, portainertest.Background, map[string]*testenv.Engine{"vm": testenv.Dockerd(t)})
	fake.Create(t, newStack())
	var outage atomic.Int32
	fake.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			outage.Store(3)
		} else if outage.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		next.ServeHTTP(w, r)
	})
	f := newFixture(t, hosts{"ai": fake.Host("vm")}, config.Protected{})
	f.write("stack_redeploy", args{"name": "app", "pull": true}).is(succeeded, "app-web-1: running (new container)")
}

func TestLogsMaskTheStacksSecretsAndTheToken(t *testing.T) {
	t.Parallel()
	engine := testenv.Dockerd(t)
	fake := portainertest.Start(t, portainertest.Blocking, map[string]*testenv.Engine{"vm": engine})
	fake.Create(t, newStack())
	finish(t, engine, "job", "echo used "+secretValue+" and "+portainertest.Token, inStack("app"))
	f := newFixture(t, hosts{"ai": fake.Host("vm")}, config.Protected{})
	f.read("container_logs", args{"name": "job"}).is(succeeded, "used [masked:DB_PASSWORD] and [masked").lacks(portainertest.Token[4:])
}
