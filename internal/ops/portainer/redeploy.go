package portainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

// deployTimeout outlasts the 15 minutes after which Portainer itself gives up.
const deployTimeout = 17 * time.Minute

var urlCredentials = regexp.MustCompile(`//[^/]*@`)

// update is the body of both calls. Portainer resets each setting that is left out.
type update struct {
	Env   []variable `json:"Env"`
	Prune bool       `json:"Prune"`
	// Older versions know only the first of these, and newer ones deprecate it.
	PullImage              bool `json:"PullImage"`
	RepullImageAndRedeploy bool `json:"RepullImageAndRedeploy"`

	StackFileContent string `json:"StackFileContent,omitzero"`

	RepositoryReferenceName string `json:"RepositoryReferenceName,omitzero"`
	// With these and no password, Portainer uses the one that it has stored.
	RepositoryAuthentication    bool   `json:"RepositoryAuthentication,omitzero"`
	RepositoryUsername          string `json:"RepositoryUsername,omitzero"`
	RepositoryAuthorizationType int    `json:"RepositoryAuthorizationType,omitzero"`
	RepositoryGitCredentialID   int    `json:"RepositoryGitCredentialID,omitzero"`
}

// Prepare reads a listed stack afresh and returns the redeploy that keeps all its settings.
func (e *Environment) Prepare(ctx context.Context, listed *Stack, pull bool) (*docker.Redeploy, error) {
	stack, err := e.client.reread(ctx, listed)
	switch {
	case err != nil:
		return nil, err
	case stack.Status == statusStopped:
		return nil, source.Refuse("The stack %s was stopped in Portainer, and a redeploy would start it. A person must start it there.", stack.Name)
	case stack.Status == statusDeploying:
		return nil, errors.New("a deploy of the stack " + stack.Name + " is under way in Portainer; try again when it has ended")
	}
	body := &update{Env: stack.Env, Prune: stack.Option.Prune, PullImage: pull, RepullImageAndRedeploy: pull}
	redeploy := &docker.Redeploy{
		Variables: stack.Variables(),
		OnFailure: "If the deploy fails, Portainer takes the whole stack down (newer versions do so at the next redeploy)",
		Run: func(ctx context.Context, progress func(string)) error {
			return e.client.deploy(ctx, stack, body, progress)
		},
	}
	if stack.FromGit() {
		prepareGit(stack.GitConfig, body, redeploy)
	} else if err := e.client.prepareFile(ctx, stack, body, redeploy); err != nil {
		return nil, err
	}
	redeploy.Facts = append(redeploy.Facts, api.Fact{Label: "variables", Value: strconv.Itoa(len(stack.Env)) + ", all kept"})
	if body.Prune {
		redeploy.Warnings = append(redeploy.Warnings, "The stack is set to prune: containers of services that are not in its file are removed.")
	}
	if stack.Status == statusFailed {
		redeploy.Warnings = append(redeploy.Warnings, "Its last deploy failed, so Portainer takes the whole stack down before this one.")
	}
	redeploy.Definition, err = json.Marshal([]any{stack.ID, stack.EndpointID, stack.Status, stack.GitConfig, stack.WorkflowID, body})
	return redeploy, err
}

func prepareGit(git *gitConfig, body *update, redeploy *docker.Redeploy) {
	origin := "git, by a Portainer workflow"
	if git != nil {
		body.RepositoryReferenceName = git.ReferenceName
		if auth := git.Authentication; auth != nil {
			body.RepositoryAuthentication, body.RepositoryUsername = true, auth.Username
			body.RepositoryAuthorizationType, body.RepositoryGitCredentialID = auth.AuthorizationType, auth.GitCredentialID
		}
		origin = fmt.Sprintf("%s in %s at %s, now on commit %.7s", git.ConfigFilePath,
			urlCredentials.ReplaceAllString(git.URL, "//"), cmp.Or(git.ReferenceName, "its default branch"), git.ConfigHash)
	}
	redeploy.Facts = []api.Fact{{Label: "from", Value: origin}}
	redeploy.Warnings = []string{"Portainer deploys whatever the branch holds at that moment; hubd cannot show newer commits."}
}

func (c *Client) prepareFile(ctx context.Context, stack *Stack, body *update, redeploy *docker.Redeploy) error {
	var file struct {
		Content string `json:"StackFileContent"`
	}
	if err := c.do(ctx, http.MethodGet, stack.path()+"/file", nil, nil, &file); err != nil {
		return fmt.Errorf("read the file of the stack %s: %w", stack.Name, err)
	}
	if strings.TrimSpace(file.Content) == "" {
		return source.Refuse("Portainer has no file for the stack %s. A person must repair the stack there.", stack.Name)
	}
	body.StackFileContent = file.Content
	redeploy.OnlyChanged = !body.PullImage && stack.Status != statusFailed
	redeploy.Facts = []api.Fact{{Label: "from", Value: "the file stored in Portainer, unchanged"}}
	return nil
}

// deploy never repeats its call: Portainer goes on with a deploy whose caller has gone.
func (c *Client) deploy(ctx context.Context, stack *Stack, body *update, progress func(string)) error {
	ctx, cancel := context.WithTimeout(ctx, deployTimeout)
	defer cancel()
	path := stack.path()
	if stack.FromGit() { // the other call would detach it from its repository
		path += "/git/redeploy"
	}
	// Any other environment's id would move the stack there.
	query := url.Values{"endpointId": {strconv.Itoa(stack.EndpointID)}}
	progress("Asking Portainer to deploy " + stack.Name)
	var reply Stack
	if err := docker.Send(ctx, func(ctx context.Context) (int, error) {
		err := c.do(ctx, http.MethodPut, path, query, body, &reply)
		return statusOf(err), err
	}); err != nil {
		return err
	}
	if reply.Status == statusDeploying {
		progress("Portainer is deploying in the background")
	}
	return c.await(ctx, stack, &reply)
}

// await follows a deploy to its end, through errors: the stack may hold the proxy in front of Portainer.
func (c *Client) await(ctx context.Context, stack, now *Stack) error {
	for pause := 50 * time.Millisecond; now.Status == statusDeploying; pause = min(2*pause, 2*time.Second) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped waiting while Portainer was still deploying: %w", context.Cause(ctx))
		case <-time.After(pause):
		}
		if fresh, err := c.reread(ctx, stack); err == nil {
			now = fresh
		} else if statusOf(err) == http.StatusNotFound {
			return &docker.Failure{Reason: "the stack was deleted during the deploy"}
		}
	}
	switch now.Status {
	case statusActive:
		return nil
	case statusStopped:
		return &docker.Failure{Reason: "Portainer reports the stack as stopped"}
	case statusFailed:
		reason := "Portainer gave no reason"
		for _, step := range now.DeploymentStatus {
			reason = cmp.Or(step.Message, reason)
		}
		return &docker.Failure{Reason: reason}
	}
	return fmt.Errorf("the deploy ended with the status %d, which hubd does not know", now.Status)
}
