package callback

import (
	"bufio"
	"cmp"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"hubd/internal/hub/api"
)

// maxLine is far above what the plugin writes for a few files at its own size limit.
const maxLine = 64 << 20

type line struct {
	Event

	Start bool    `json:"start"`
	Item  *Result `json:"item"`
	Error string  `json:"error"`
	Stats *struct {
		Hosts []api.Recap `json:"hosts"`
	} `json:"stats"`
}

type loop struct{ task, host string }

type reader struct {
	summary Summary
	tasks   map[string]*Task
	items   map[loop][]*Result
	handle  func(Event)
}

// Read hands each event to handle, a result with its task and its loop's items.
// It reads the stream to its end whatever is in it, so that Ansible is never blocked.
func Read(stream io.Reader, handle func(Event)) Summary {
	r := reader{tasks: map[string]*Task{}, items: map[loop][]*Result{}, handle: handle}
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		r.summary.Err = cmp.Or(r.summary.Err, r.read(lines.Bytes()))
	}
	if err := lines.Err(); err != nil {
		r.summary.Err = cmp.Or(r.summary.Err, fmt.Errorf("read an event: %w", err))
		_, _ = io.Copy(io.Discard, stream) // The first error is the one to report.
	}
	return r.summary
}

func (r *reader) read(data []byte) error {
	var l line
	if json.Unmarshal(data, &l) != nil {
		// The decoder's own error could quote part of a secret.
		return fmt.Errorf("an event of %d bytes is malformed", len(data))
	}
	switch {
	case l.Error != "":
		return fmt.Errorf("the callback plugin failed in %s", l.Error)
	case l.Start:
		r.summary.Started = true
	case l.Stats != nil:
		r.summary.Finished, r.summary.Recap = true, l.Stats.Hosts
	case l.Play != nil:
		r.handle(Event{Play: l.Play})
	case l.Task != nil:
		r.tasks[l.Task.ID] = l.Task
		r.handle(Event{Task: l.Task})
	case l.Begun != nil && r.tasks[l.Begun.TaskID] != nil:
		l.Begun.Task = r.tasks[l.Begun.TaskID]
		r.handle(Event{Begun: l.Begun})
	case l.Item != nil:
		key := loop{l.Item.TaskID, l.Item.Host}
		r.items[key] = append(r.items[key], l.Item)
	case l.Result != nil:
		return r.finish(l.Result)
	}
	return nil
}

func (r *reader) finish(result *Result) error {
	key := loop{result.TaskID, result.Host}
	result.Task, result.Items = r.tasks[result.TaskID], r.items[key]
	delete(r.items, key)
	if result.Task == nil {
		return fmt.Errorf("a result for %s belongs to no task", result.Host)
	}
	r.handle(Event{Result: result})
	return nil
}
