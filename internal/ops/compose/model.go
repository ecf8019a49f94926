package compose

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/source"
)

var (
	unsetWarning = regexp.MustCompile(`The \\?"(\w+)\\?" variable is not set`)
	// A path that starts with ~ depends on HOME.
	reference = regexp.MustCompile(`\$\$|\$\{?([A-Za-z_]\w*)|"~/`)
)

// model is the project as compose reads it now.
type model struct {
	Services map[string]service `json:"services"`
	Volumes  map[string]struct {
		Name string `json:"name"`
	} `json:"volumes"`

	// rendered is all of it, with the values of its variables.
	rendered []byte
	template template
	// hashes, by service, are what compose would label new containers with.
	hashes map[string]string
}

type service struct {
	Image string `json:"image"`
	// Environment holds nil for a variable that is to come from the shell, and does not.
	Environment map[string]*string `json:"environment"`
	Profiles    []string           `json:"profiles"`
	Scale       *int               `json:"scale"`
	Deploy      struct {
		Replicas *int `json:"replicas"`
	} `json:"deploy"`
	DependsOn map[string]struct {
		Required *bool `json:"required"`
	} `json:"depends_on"`
	Ports []struct {
		HostIP    string `json:"host_ip"`
		Published string `json:"published"`
		Target    int    `json:"target"`
		Protocol  string `json:"protocol"`
	} `json:"ports"`
	Volumes     []mount  `json:"volumes"`
	Secrets     []mount  `json:"secrets"`
	Configs     []mount  `json:"configs"`
	VolumesFrom []string `json:"volumes_from"`
	PullPolicy  string   `json:"pull_policy"`
}

type mount struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// template is the project as it is written, before any variable is filled in.
type template struct {
	Services map[string]settings `json:"services"`
	Volumes  jsontext.Value      `json:"volumes"`
	Networks map[string]settings `json:"networks"`
	Secrets  map[string]settings `json:"secrets"`
	Configs  map[string]settings `json:"configs"`
}

type settings map[string]jsontext.Value

func load(ctx context.Context, compose program, p project) (*model, error) {
	rendered, warnings, err := compose.config(ctx, "--format=json")
	if err != nil {
		return nil, err
	}
	var unset []string
	for _, match := range unsetWarning.FindAllStringSubmatch(warnings, -1) {
		unset = append(unset, match[1])
	}
	if len(unset) > 0 {
		return nil, p.refuseLoss(unset, "would be blank")
	}
	written, _, err := compose.config(ctx, "--format=json", "--no-interpolate", "--no-path-resolution")
	if err != nil {
		return nil, err
	}
	hashes, _, err := compose.config(ctx, "--hash=*")
	if err != nil {
		return nil, err
	}
	m := &model{rendered: rendered, hashes: map[string]string{}}
	if json.Unmarshal(rendered, m) != nil || json.Unmarshal(written, &m.template) != nil {
		// The decoder's error may quote a value.
		return nil, source.Refuse("hubd does not understand what `compose config` prints for %s. A newer Compose may help.", p.name)
	}
	for line := range strings.Lines(string(hashes)) {
		name, hash, _ := strings.Cut(strings.TrimSpace(line), " ")
		m.hashes[name] = hash
	}
	return m, nil
}

func (p project) refuseLoss(names []string, consequence string) error {
	slices.Sort(names)
	return source.Refuse("Redeploying %s could lose what came from the shell that started it: %s %s. "+
		"A person must write the intended values in %s (NAME= for an empty one).",
		p.name, strings.Join(slices.Compact(names), ", "), consequence, strings.Join(p.variableFiles(), " or "))
}

// references returns the variables that a piece of the template uses.
func references(text []byte) (names []string) {
	for _, match := range reference.FindAllSubmatch(text, -1) {
		if len(match[1]) > 0 {
			names = append(names, string(match[1]))
		} else if match[0][0] == '"' {
			names = append(names, "HOME")
		}
	}
	return names
}

// variablesBehind returns the variables that give a container's variable its value.
// Inline is false for one that the service's `environment` does not mention.
func (s settings) variablesBehind(name string) (uses []string, inline bool) {
	var byName map[string]jsontext.Value
	if json.Unmarshal(s["environment"], &byName) == nil {
		value, found := byName[name]
		if value.Kind() == 'n' {
			return []string{name}, true
		}
		return references(value), found
	}
	var list []string
	_ = json.Unmarshal(s["environment"], &list) // it has one shape or the other
	for _, entry := range list {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return references([]byte(value)), true
		} else if entry == name {
			return []string{name}, true
		}
	}
	return nil, false
}

// envFiles returns a service's env_file paths.
func (s settings) envFiles() (paths []string) {
	var files []any
	_ = json.Unmarshal(s["env_file"], &files) // absent for most services
	for _, file := range files {
		if long, ok := file.(map[string]any); ok {
			file = long["path"]
		}
		paths = append(paths, fmt.Sprint(file))
	}
	return paths
}

// unescape undoes compose's doubling of each $ in what it prints.
func unescape(value string) string { return strings.ReplaceAll(value, "$$", "$") }
