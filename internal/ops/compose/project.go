package compose

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

const labelPrefix = "com.docker.compose."

var assignment = regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?)(?:[ \t]+#.*|\s*)$)`)

// project is how compose was first started, as its containers' labels tell.
type project struct {
	name, dir       string
	files, envFiles []string
}

func locate(containers []docker.Container) (project, error) {
	p := fromLabels(containers[0])
	for _, c := range containers[1:] {
		if other := fromLabels(c); !slices.Equal(other.options(), p.options()) {
			return p, source.Refuse("The containers of %s were started from different files: %s from %s, %s from %s. "+
				"A person must run `docker compose up -d --force-recreate` once, with all the files that it needs.",
				p.name, containers[0].Name, strings.Join(p.inputs(), ", "), c.Name, strings.Join(other.inputs(), ", "))
		}
	}
	if !filepath.IsAbs(p.dir) || len(p.files) == 0 {
		return p, source.Refuse("The containers of %s do not say which Compose files they came from, so it cannot be redeployed from here.", p.name)
	}
	for _, path := range append(p.inputs(), p.dir) {
		if _, err := os.Stat(path); err != nil {
			return p, source.Refuse("hubd cannot see a file that %s was started from (%v). A person must put or mount it at that same path where hubd runs.", p.name, err)
		}
	}
	return p, nil
}

func fromLabels(c docker.Container) project {
	p := project{name: c.Stack, dir: c.Labels[labelPrefix+"project.working_dir"]}
	paths := func(label string) (all []string) {
		for path := range strings.FieldsFuncSeq(c.Labels[labelPrefix+label], func(r rune) bool { return r == ',' }) {
			all = append(all, p.resolve(path))
		}
		return all
	}
	p.files, p.envFiles = paths("project.config_files"), paths("project.environment_file")
	return p
}

func (p project) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

func (p project) inputs() []string { return slices.Concat(p.files, p.envFiles) }

// options joins each value to its flag, so that no label can become an option.
func (p project) options() []string {
	options := []string{"--ansi=never", "--project-name=" + p.name, "--project-directory=" + p.dir}
	for _, file := range p.files {
		options = append(options, "--file="+file)
	}
	for _, file := range p.envFiles {
		options = append(options, "--env-file="+file)
	}
	return options
}

// variableFiles are where compose takes ${VARIABLES} from.
func (p project) variableFiles() []string {
	if len(p.envFiles) > 0 {
		return p.envFiles
	}
	return []string{p.resolve(".env")}
}

// variables returns what those files set. It serves to know names and to mask values;
// compose reads the files itself, and reports those that it cannot.
func (p project) variables() (all []docker.Variable) {
	for _, path := range p.variableFiles() {
		text, _ := os.ReadFile(path)
		all = append(all, parseVariables(string(text))...)
	}
	return all
}

func parseVariables(text string) (all []docker.Variable) {
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		all = append(all, docker.Variable{Name: match[1], Value: match[2] + match[3] + match[4]})
	}
	return all
}

// editedSince reports whether any of the project's files, or of the others, has changed since then.
func (p project) editedSince(then time.Time, others []string) bool {
	return slices.ContainsFunc(slices.Concat(p.files, p.variableFiles(), others), func(path string) bool {
		info, err := os.Stat(p.resolve(path))
		return err == nil && info.ModTime().After(then)
	})
}
