package ansible

import (
	"regexp"
	"strings"

	"hubd/internal/hub/source"
)

const (
	maxLimit  = 2000
	limitHelp = `Name hosts or groups of the inventory, separated by commas, as in "web,db-1". ` +
		`A name may hold * or ?, and a later one may start with ! (except) or & (and). For all hosts, leave limit out.`
)

// pattern admits no "@file", "~regexp", range or option.
var pattern = regexp.MustCompile(`^[!&]?[\pL\pN_*?][\pL\pN_*?.-]*$`)

// parseLimit returns a limit as Ansible is given it. Ansible would take an empty
// one, or one that only excludes, for all hosts.
func parseLimit(limit string) (string, error) {
	if len(limit) > maxLimit {
		return "", source.Refuse("The limit is longer than %d bytes. %s", maxLimit, limitHelp)
	}
	terms := strings.Split(strings.ReplaceAll(limit, ":", ","), ",")
	for i, term := range terms {
		terms[i] = strings.Trim(term, " ")
		if !pattern.MatchString(terms[i]) {
			return "", source.Refuse("In the limit, %q is not a host, a group or a plain pattern. %s", terms[i], limitHelp)
		}
	}
	if strings.ContainsAny(terms[0][:1], "!&") {
		return "", source.Refuse("The limit must start with the hosts to run on. %s", limitHelp)
	}
	return strings.Join(terms, ","), nil
}
