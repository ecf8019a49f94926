package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubd/internal/hub/protocol"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/source"
)

const (
	maxPages    = 1000
	maxEntries  = 10_000
	maxWarnings = 50
	// otherListsLast is how long prompts, resources and templates are not asked for again, unless they are said to have changed.
	otherListsLast = 2 * time.Minute
)

// toolMarks holds, by a tool's name, the arguments that a modern server wants in headers too.
type toolMarks map[string]protocol.Marks

// list is one of the four lists of a catalogue.
type list struct {
	method, capability, field string
	// key is the member that identifies an entry.
	key, noun string
	into      *[]rawjson.Object
}

// fetched is a list as the server last gave it.
type fetched struct {
	entries []jsontext.Value
	// err is set if it has no such list.
	err error
	at  time.Time
}

// read fetches the whole catalogue. Tools are asked for even when the server declares
// none, so that each read also shows whether the session is alive.
func (s *session) read(ctx context.Context) (*state, error) {
	catalog := &source.Catalog{
		Up: true, Transport: s.transport, Protocol: s.revision,
		Instructions: s.instructions, Completions: s.capabilities.Get("completions") != nil,
	}
	next := &state{catalog: catalog, session: s, marks: toolMarks{}}
	for _, l := range []list{
		{protocol.ListTools, "tools", "tools", "name", "tool", &catalog.Tools},
		{protocol.ListPrompts, "prompts", "prompts", "name", "prompt", &catalog.Prompts},
		{protocol.ListResources, "resources", "resources", "uri", "resource", &catalog.Resources},
		{protocol.ListTemplates, "resources", "resourceTemplates", "uriTemplate", "resource template", &catalog.Templates},
	} {
		declared, tools := s.capabilities.Get(l.capability) != nil, l.method == protocol.ListTools
		if !declared && !tools {
			continue
		}
		entries, err := s.entries(ctx, l)
		switch {
		case err == nil:
			next.admit(l, entries)
		case noSuchMethod(err) || !declared && isAnswer(err):
		case tools || errors.Is(err, source.ErrUnavailable) && !maybeLostSession(err):
			return nil, err
		default:
			next.warn("the %ss are left out: %v", l.noun, err)
		}
	}
	return next, nil
}

func (s *session) entries(ctx context.Context, l list) ([]jsontext.Value, error) {
	if last := s.lists[l.method]; l.method != protocol.ListTools && time.Since(last.at) < otherListsLast {
		return last.entries, last.err
	}
	entries, err := s.pages(ctx, l)
	if err == nil || noSuchMethod(err) {
		s.lists[l.method] = fetched{entries, err, time.Now()}
	}
	return entries, err
}

func (s *session) pages(ctx context.Context, l list) ([]jsontext.Value, error) {
	var entries []jsontext.Value
	var params rawjson.Object
	cursors, size := map[string]bool{}, 0
	for {
		page, err := s.ask(ctx, askTimeout, l.method, params)
		if err != nil {
			return nil, err
		}
		more, err := rawjson.Elements(page.Get(l.field))
		if err != nil && page.Get(l.field).Kind() != 'n' {
			return nil, fmt.Errorf("%s: the result has no array %q", l.method, l.field)
		}
		entries, size = append(entries, more...), size+page.Size()
		switch cursor := page.Text("nextCursor"); {
		case len(entries) > maxEntries || len(cursors) >= maxPages || size > s.upstream.limit:
			return nil, fmt.Errorf("%s: the list passed the limit of %d entries, %d pages or %d MiB", l.method, maxEntries, maxPages, s.upstream.limit>>20)
		case cursor == "" || cursors[cursor]:
			return entries, nil
		default:
			cursors[cursor] = true
			params = rawjson.Object{{Name: "cursor", Value: page.Get("nextCursor")}}
		}
	}
}

// admit keeps the sound entries, sorted, so that a server's own shuffling is no change.
func (s *state) admit(l list, entries []jsontext.Value) {
	seen := map[string]bool{}
	for i, entry := range entries {
		definition, _ := rawjson.Parse(entry)
		name := definition.Text(l.key)
		definition, err := soundDefinition(l.noun, definition)
		if err == nil && l.method == protocol.ListTools && s.session.modern() && !seen[name] {
			s.marks[name], err = protocol.FindMarks(definition)
		}
		switch {
		case name == "":
			s.warn("%s number %d is left out: it has no %s", l.noun, i+1, l.key)
		case seen[name]:
			s.warn("the %s %.80q is listed twice; the first is used", l.noun, name)
		case err != nil:
			s.warn("the %s %.80q is left out: %v", l.noun, name, err)
		default:
			seen[name] = true
			*l.into = append(*l.into, definition)
		}
	}
	slices.SortFunc(*l.into, func(a, b rawjson.Object) int { return strings.Compare(a.Text(l.key), b.Text(l.key)) })
}

func (s *state) warn(format string, args ...any) {
	switch c := s.catalog; {
	case len(c.Warnings) < maxWarnings:
		c.Warnings = append(c.Warnings, s.session.upstream.opts.Masker.Text(fmt.Sprintf(format, args...)))
	case len(c.Warnings) == maxWarnings:
		c.Warnings = append(c.Warnings, "more is left out than is listed here")
	}
}
