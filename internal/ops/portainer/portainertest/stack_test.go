package portainertest_test

import (
	"net/http"
	"strings"
	"testing"

	"hubd/internal/ops/portainer/portainertest"
	"hubd/internal/testenv"
)

// The tests of the client prove something only while the fake punishes a careless one.
func TestCarelessCallsLoseWhatPortainerLoses(t *testing.T) {
	const file = `{"services": {"web": {"image": "` + testenv.BusyboxImage + `", "network_mode": "none", "command": ["true"]}}}`
	for generation, keepsOnGitCall := range map[portainertest.Generation]bool{portainertest.Blocking: false, portainertest.Background: true} {
		t.Run(string(generation), func(t *testing.T) {
			t.Parallel()
			fake := portainertest.Start(t, generation, map[string]*testenv.Engine{"local": testenv.Dockerd(t)})
			fake.Create(t, portainertest.Stack{
				Name: "app", Environment: "local", Env: map[string]string{"A": "1"}, Reference: "refs/heads/prod",
				Branches: map[string]string{"refs/heads/prod": file, portainertest.DefaultBranch: file},
			})
			put := func(path, body string) portainertest.Stack {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, fake.URL+path+"?endpointId=1", strings.NewReader(body))
				request.Header.Set("X-API-Key", portainertest.Token)
				response, err := http.DefaultClient.Do(request)
				if err != nil || response.StatusCode != http.StatusOK {
					t.Fatal(response, err)
				}
				_ = response.Body.Close()
				testenv.Eventually(t, "the deploy", func() bool { return fake.Stack("app").Status == portainertest.Active })
				return fake.Stack("app")
			}

			after := put("/api/stacks/1/git/redeploy", `{"RepullImageAndRedeploy": true}`)
			for what, kept := range map[string]bool{"variables": len(after.Env) == 1, "branch": after.Reference == "refs/heads/prod", "pull": after.Pulls == 1} {
				if kept != keepsOnGitCall {
					t.Errorf("git call: %s kept = %t", what, kept)
				}
			}
			after = put("/api/stacks/1", `{"StackFileContent": "`+strings.ReplaceAll(file, `"`, `\"`)+`"}`)
			if len(after.Env) != 0 || after.Branches != nil {
				t.Errorf("a bare file call left %+v", after)
			}
		})
	}
}
