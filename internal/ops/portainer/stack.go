package portainer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"hubd/internal/ops/docker"
)

// A stack's Status. Only Portainers that deploy in the background have the last two.
const (
	statusActive    = 1
	statusStopped   = 2
	statusDeploying = 3
	statusFailed    = 4
)

const typeKubernetes = 3

// Stack holds its variables in clear: never pass one on.
type Stack struct {
	ID         int        `json:"Id"`
	Name       string     `json:"Name"`
	Type       int        `json:"Type"`
	EndpointID int        `json:"EndpointId"`
	Status     int        `json:"Status"`
	Env        []variable `json:"Env"`
	Option     struct {
		Prune bool `json:"Prune"`
	} `json:"Option"`
	GitConfig        *gitConfig `json:"GitConfig"`
	WorkflowID       int        `json:"WorkflowID"`
	DeploymentStatus []struct {
		Message string `json:"Message"`
	} `json:"DeploymentStatus"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type gitConfig struct {
	URL            string `json:"URL"`
	ReferenceName  string `json:"ReferenceName"`
	ConfigFilePath string `json:"ConfigFilePath"`
	ConfigHash     string `json:"ConfigHash"`
	Authentication *struct {
		Username          string `json:"Username"`
		AuthorizationType int    `json:"AuthorizationType"`
		GitCredentialID   int    `json:"GitCredentialID"`
	} `json:"Authentication"`
}

// FromGit reports whether the stack's file comes from a repository.
func (s *Stack) FromGit() bool { return s.GitConfig != nil || s.WorkflowID != 0 }

// State is Portainer's own word on the stack, or empty for one that is simply deployed.
func (s *Stack) State() string {
	return map[int]string{statusStopped: "stopped", statusDeploying: "deploying", statusFailed: "failed"}[s.Status]
}

// Variables returns the stack's variables.
func (s *Stack) Variables() []docker.Variable {
	all := make([]docker.Variable, len(s.Env))
	for i, v := range s.Env {
		all[i] = docker.Variable(v)
	}
	return all
}

func (s *Stack) path() string { return "stacks/" + strconv.Itoa(s.ID) }

// Stacks lists the environment's Compose and Swarm stacks.
func (e *Environment) Stacks(ctx context.Context) ([]*Stack, error) {
	// Portainer's own filter by environment leaves out Swarm stacks.
	var all []*Stack
	if err := e.client.do(ctx, http.MethodGet, "stacks", nil, nil, &all); err != nil {
		return nil, fmt.Errorf("list stacks: %w", err)
	}
	return slices.DeleteFunc(all, func(s *Stack) bool { return s == nil || s.EndpointID != e.ID || s.Type == typeKubernetes }), nil
}

func (c *Client) reread(ctx context.Context, stack *Stack) (*Stack, error) {
	var now Stack
	if err := c.do(ctx, http.MethodGet, stack.path(), nil, nil, &now); err != nil {
		return nil, fmt.Errorf("read the stack %s: %w", stack.Name, err)
	}
	return &now, nil
}
