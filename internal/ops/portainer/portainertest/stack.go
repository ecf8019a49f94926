package portainertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A stack's Status.
const (
	Active    = 1
	Stopped   = 2
	Deploying = 3
	Failed    = 4
)

// DefaultBranch is where a git stack lands when an older Portainer is not told its reference.
const DefaultBranch = "refs/heads/main"

// Stack is what the fake stores of one.
type Stack struct {
	Name, Environment string
	File              string
	Env               map[string]string
	Prune             bool
	// Branches, for a stack from git, gives each reference's file. Username makes the repository private.
	Branches            map[string]string
	Reference, Username string
	// Workflow hides the git settings behind a workflow's id.
	Workflow bool

	Status int
	// Deploys counts the calls that started one, and Pulls those that asked for new images.
	// The fake pulls nothing, as the engines of tests reach no registry.
	Deploys, Pulls int

	message string
}

// Create stores a stack and brings it up.
func (s *Server) Create(tb testing.TB, stack Stack) {
	tb.Helper()
	stack.File, stack.Status = cmp.Or(stack.Branches[stack.Reference], stack.File), Active
	if err := s.run(stack, "up", "--detach"); err != nil {
		tb.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stacks = append(s.stacks, &stack)
}

// Edit changes what is stored of the first stack of that name, and deploys nothing.
func (s *Server) Edit(name string, edit func(*Stack)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.stacks[slices.IndexFunc(s.stacks, func(stack *Stack) bool { return stack.Name == name })])
}

// Stack returns what is stored of it.
func (s *Server) Stack(name string) (stored Stack) {
	s.Edit(name, func(stack *Stack) { stored = *stack })
	return stored
}

type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s *Server) wire(stack *Stack) map[string]any {
	var env []pair
	for _, name := range slices.Sorted(maps.Keys(stack.Env)) {
		env = append(env, pair{name, stack.Env[name]})
	}
	wire := map[string]any{
		"Id": slices.Index(s.stacks, stack) + 1, "Name": stack.Name, "Type": 2, "Status": stack.Status, "Env": env,
		"EndpointId": slices.Index(s.environments, stack.Environment) + 1, "Option": nil, "GitConfig": nil,
	}
	if stack.Prune {
		wire["Option"] = map[string]bool{"Prune": true}
	}
	if stack.message != "" {
		wire["DeploymentStatus"] = []map[string]any{{"Status": Deploying}, {"Status": Failed, "Message": stack.message}}
	}
	if stack.Workflow {
		wire["WorkflowID"] = 7
	} else if stack.Branches != nil {
		git := map[string]any{
			"URL": "https://deploy:urlPassword9@git.example.org/home.git", "ReferenceName": stack.Reference,
			"ConfigFilePath": "compose.yaml", "ConfigHash": "4be1c07d2f", "Authentication": nil,
		}
		if stack.Username != "" {
			git["Authentication"] = map[string]string{"Username": stack.Username, "Password": ""}
		}
		wire["GitConfig"] = git
	}
	return wire
}

type update struct {
	StackFileContent, RepositoryReferenceName, RepositoryUsername string
	Env                                                           []pair
	Prune                                                         *bool
	PullImage, RepullImageAndRedeploy, RepositoryAuthentication   bool
}

// accept checks what both updates have in common, and moves the stack to the environment that is named.
func (s *Server) accept(w http.ResponseWriter, r *http.Request, stack *Stack, unplaced int) (u update, ok bool) {
	environment := s.environment(r.URL.Query().Get("endpointId"))
	switch {
	case json.NewDecoder(r.Body).Decode(&u) != nil:
		fail(w, http.StatusBadRequest, "Invalid request payload")
	case environment == "":
		fail(w, unplaced, "Unable to find the environment associated to the stack")
	case stack.Status == Deploying:
		fail(w, http.StatusConflict, "Stack deployment is already in progress")
	default:
		stack.Environment = environment
		u.PullImage = u.PullImage || s.generation == Background && u.RepullImageAndRedeploy
		return u, true
	}
	return u, false
}

func (u update) env() map[string]string {
	env := map[string]string{}
	for _, p := range u.Env {
		env[p.Name] = p.Value
	}
	return env
}

func (s *Server) serveFileUpdate(w http.ResponseWriter, r *http.Request, stack *Stack) {
	u, ok := s.accept(w, r, stack, http.StatusBadRequest)
	if !ok {
		return
	}
	if u.StackFileContent == "" {
		fail(w, http.StatusBadRequest, "Invalid stack file content")
		return
	}
	stack.File, stack.Env, stack.Branches, stack.Workflow = u.StackFileContent, u.env(), nil, false
	if s.generation == Background {
		stack.Prune = u.Prune != nil && *u.Prune
	}
	s.deploy(w, stack, u.PullImage, s.generation == Background && u.PullImage)
}

func (s *Server) serveGitUpdate(w http.ResponseWriter, r *http.Request, stack *Stack) {
	u, ok := s.accept(w, r, stack, http.StatusNotFound)
	switch {
	case !ok:
		return
	case stack.Branches == nil:
		fail(w, http.StatusBadRequest, "Stack is not created from git")
		return
	case stack.Username != "" && (!u.RepositoryAuthentication || u.RepositoryUsername != stack.Username):
		fail(w, http.StatusInternalServerError, "Unable to clone git repository directory: authentication failed")
		return
	case s.generation == Blocking:
		stack.Env, stack.Reference = u.env(), cmp.Or(u.RepositoryReferenceName, DefaultBranch)
	default:
		stack.Reference = cmp.Or(u.RepositoryReferenceName, stack.Reference)
		if u.Env != nil {
			stack.Env = u.env()
		}
		if u.Prune != nil {
			stack.Prune = *u.Prune
		}
	}
	stack.File = stack.Branches[stack.Reference]
	s.deploy(w, stack, u.PullImage, true)
}

func (s *Server) deploy(w http.ResponseWriter, stack *Stack, pull, force bool) {
	stack.Deploys++
	if pull {
		stack.Pulls++
	}
	up := []string{"up", "--detach"}
	if force {
		up = append(up, "--force-recreate")
	}
	if s.generation == Background {
		s.startDeploy(stack, up)
	} else if err := s.run(*stack, up...); err != nil {
		s.takeDown(*stack)
		fail(w, http.StatusInternalServerError, "failed to deploy a stack: "+err.Error())
		return
	} else {
		stack.Status = Active
	}
	reply(w, s.wire(stack))
}

func (s *Server) startDeploy(stack *Stack, up []string) {
	was := *stack
	stack.Status, stack.message = Deploying, ""
	if stack.Prune {
		up = append(up, "--remove-orphans")
	}
	s.deploying.Go(func() {
		if was.Status == Failed {
			s.takeDown(was)
		}
		err := s.run(was, up...)
		s.mu.Lock()
		defer s.mu.Unlock()
		if stack.Status = Active; err != nil {
			stack.Status, stack.message = Failed, err.Error()
		}
	})
}

// takeDown goes by the project's name alone, since its file may be what is broken.
func (s *Server) takeDown(stack Stack) {
	stack.File = ""
	_ = s.run(stack, "down")
}

func (s *Server) run(stack Stack, args ...string) error {
	options := []string{"--project-name", stack.Name}
	if stack.File != "" {
		options = append(options, "--file", "-")
	}
	cmd := exec.Command(s.compose, append(options, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Env = s.dir, strings.NewReader(stack.File), s.engines[stack.Environment].Env()
	for name, value := range stack.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return errors.New(string(output))
	}
	return nil
}
