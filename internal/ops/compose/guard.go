package compose

import (
	"maps"
	"slices"
	"strings"

	"hubd/internal/ops/docker"
)

// guard refuses a redeploy that could lose a value from the shell that started the project.
type guard struct {
	project
	*model

	// written are the variables that the project's files set.
	written map[string]string
}

// fromShell returns those of the variables that no file sets.
func (g guard) fromShell(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := g.written[name]
		return found || name == "COMPOSE_PROJECT_NAME"
	})
}

// checkShared covers networks, secrets and configs, of which containers keep too little to compare.
func (g guard) checkShared() error {
	var uses []string
	for _, section := range []map[string]settings{g.template.Networks, g.template.Secrets, g.template.Configs} {
		for _, item := range section {
			for setting, value := range item {
				if uses = append(uses, references(value)...); setting == "environment" {
					uses = append(uses, strings.Trim(string(value), `"`))
				}
			}
		}
	}
	if lost := g.fromShell(uses); len(lost) > 0 {
		return g.refuseLoss(lost, "may have shaped a network, secret or config")
	}
	return nil
}

// check lets a change pass if it is written out in a file, or if its variables all are and
// a file was edited since the container was made. Otherwise a shell had a say in the old value.
func (g guard) check(c docker.Details, changes []change) error {
	written := g.template.Services[c.Service]
	edited := g.editedSince(c.Created, written.envFiles())
	for _, change := range changes {
		lost := g.fromShell(change.uses)
		if !edited {
			if lost = change.uses; change.opaque != "" {
				lost = []string{change.opaque}
			}
		}
		if len(lost) > 0 {
			return g.refuseLoss(lost, "would change "+change.what+" of "+c.Name)
		}
	}
	if g.unchanged(c.Container) {
		return nil
	}
	for _, setting := range slices.Sorted(maps.Keys(written)) {
		if lost := g.fromShell(references(written[setting])); len(lost) > 0 && !compared(setting) {
			return g.refuseLoss(lost, "may have set `"+setting+"` of "+c.Name)
		}
	}
	return nil
}
