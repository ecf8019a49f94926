package containers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
	"hubd/internal/ops/docker"
)

const maxCell = 200

type listArgs struct {
	Host string `json:"host,omitempty" jsonschema:"Only this host. Default: all hosts."`
	Grep string `json:"grep,omitempty" jsonschema:"Only rows that match this regular expression, in any case."`
}

func (c *Containers) containersTool() source.Tool {
	return source.NewTool(source.Spec[listArgs]{
		Name: "containers_list",
		Description: "List containers, stopped ones too, with host, state, health, image and stack. Those marked protected cannot be restarted. " +
			"A host that does not answer is named beside the others' rows. At most 40 kB: narrow with `host` or `grep`. " + c.hostList(),
		Run: func(ctx context.Context, _ *source.Call, args listArgs) (rawjson.Object, error) {
			return c.list(ctx, args, listing{noun: "container", heading: "HOST\tNAME\tSTATE\tHEALTH\tSTATUS\tIMAGE\tSTACK\t", all: c.allContainers, cells: containerCells})
		},
	})
}

func (c *Containers) stacksTool() source.Tool {
	return source.NewTool(source.Spec[listArgs]{
		Name: "stacks_list",
		Description: "List stacks (Portainer stacks and Compose projects) with host, kind, state and containers. Those marked protected, and those " +
			"of kind external, cannot be redeployed. Their files and variables are never shown. A host that does not answer is named beside " +
			"the others' rows. At most 40 kB: narrow with `host` or `grep`. " + c.hostList(),
		Run: func(ctx context.Context, _ *source.Call, args listArgs) (rawjson.Object, error) {
			return c.list(ctx, args, listing{noun: "stack", heading: "HOST\tNAME\tKIND\tSTATE\tCONTAINERS\t", stacks: true, all: c.allStacks, cells: stackCells})
		},
	})
}

func containerCells(c candidate) []string {
	return []string{c.container.State, c.container.Health, c.container.Status, c.container.Image, c.container.Stack}
}

func stackCells(s candidate) []string {
	running := those(s.members, func(c docker.Container) bool { return c.State == "running" })
	state := fmt.Sprintf("%d/%d running", len(running), len(s.members))
	if s.stack != nil && s.stack.State() != "" {
		state = s.stack.State() + ", " + state
	}
	return []string{s.kind(), state, strings.Join(names(s.members), ", ")}
}

func (c candidate) kind() string {
	switch {
	case c.environment == nil:
		return "compose"
	case c.stack == nil:
		return "external"
	case c.stack.FromGit():
		return "portainer git"
	}
	return "portainer file"
}

func names(containers []docker.Container) (all []string) {
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return all
}

// listing is one kind of table. Its cells are those between the name and the mark of protection.
type listing struct {
	noun, heading string
	stacks        bool
	all           func(survey) []candidate
	cells         func(candidate) []string
}

func (c *Containers) list(ctx context.Context, args listArgs, l listing) (rawjson.Object, error) {
	grep, err := newFilter(args.Grep)
	if err != nil {
		return nil, err
	}
	s, err := c.survey(ctx, args.Host, l.stacks)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if len(s.views) == 0 {
		return nil, unavailable(sentences(s.dead...))
	}
	var rows []string
	for _, item := range l.all(s) {
		row := c.row(item, l.cells(item))
		if _, found := grep.find(row); found {
			rows = append(rows, row)
		}
	}
	table, shown := layOut(l.heading, rows)
	summary := count(len(rows), l.noun) + "."
	if shown < len(rows) {
		summary = fmt.Sprintf("The first %d of %s; the rest were left out to stay within 40 kB. Narrow with `host` or `grep`.", shown, count(len(rows), l.noun))
	}
	return source.TextResult(sentences(sentences(s.dead...), summary, grep.note, table)), nil
}

func (c *Containers) row(item candidate, cells []string) string {
	var row strings.Builder
	for _, cell := range append([]string{item.host, item.name}, cells...) {
		// A label can hold anything, such as a line that looks like another row.
		cell = strings.Join(strings.Fields(c.Masker.Text(cell)), " ")
		row.WriteString(cmp.Or(shorten(cell, maxCell), "-") + "\t")
	}
	if item.protected != "" {
		row.WriteString("protected")
	}
	return row.String()
}

// layOut aligns as many rows as fit.
func layOut(heading string, rows []string) (table string, shown int) {
	if len(rows) == 0 {
		return "", 0
	}
	var aligned, fitting strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, heading+"\n"+strings.Join(rows, "\n"))
	_ = w.Flush()
	shown = -1 // the heading is no row
	for line := range strings.Lines(aligned.String()) {
		line = strings.TrimRight(line, " \n")
		if fitting.Len()+len(line) >= maxOutput {
			break
		}
		fitting.WriteString(line + "\n")
		shown++
	}
	return fitting.String(), shown
}
