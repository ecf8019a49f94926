package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"hubd/internal/hub/api"
	"hubd/internal/hub/rawjson"
	"hubd/internal/hub/results"
)

const (
	schemaVersion = 1
	// maxText leaves room for the signature within 4,096 bytes, which is what ntfy and Telegram take.
	maxText = 3400
	maxLine = 300
	// maxArguments is how much of a request's arguments a webhook gets.
	maxArguments = 2 << 10
)

// message is the body of a webhook; the other services take its Text.
type message struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Hub     string `json:"hub"`
	// Kind is the most urgent one in a digest.
	Kind   string         `json:"kind"`
	Text   string         `json:"text"`
	Count  int            `json:"count"`
	Counts map[string]int `json:"counts"`
	Events []*api.Event   `json:"events"`
	Head   string         `json:"head"`
}

func testMessage() *message {
	return &message{
		ID: "test-" + strconv.FormatInt(time.Now().UnixMilli(), 10), Kind: "test",
		Text: "This is a test\nNotifications from this hub arrive here.",
	}
}

func compose(p parcel, now time.Time) *message {
	m := &message{ID: strconv.FormatInt(p.through, 10), Count: p.total(), Counts: map[string]int{}}
	current := p.withoutSettled()
	for _, kind := range kinds {
		if p.counts[kind] > 0 {
			m.Counts[kind] = p.counts[kind]
		}
		if current.counts[kind] > 0 {
			m.Kind = cmp.Or(m.Kind, kind)
		}
	}
	for _, n := range p.notices {
		m.Events = append(m.Events, n.event)
	}
	if len(m.Events) > 0 {
		m.ID = strconv.FormatInt(m.Events[0].Seq, 10)
	}
	if m.Count > 1 {
		m.ID += "+" + strconv.Itoa(m.Count-1)
	}
	if current.total() == 1 && len(current.notices) == 1 {
		m.Text = strings.Join(current.notices[0].lines(now), "\n")
	} else {
		m.Text = digest(current, now)
	}
	return m
}

// sign adds who sends the message, and the chain's head.
func (m *message) sign(hub, head string) {
	const maxName = 64
	m.Version, m.Hub, m.Head = schemaVersion, hub, head
	m.Text = "[" + line(hub, maxName) + "] " + m.Text
	if head != "" {
		m.Text += "\nJournal head: " + head
	}
}

// digest shows requests that still wait in full, and one line for each of the rest, as far as there is room.
func digest(p parcel, now time.Time) string {
	const maxEntries = 12
	var counts []string
	for _, kind := range kinds {
		if count := p.counts[kind]; count > 1 && kind != kindWaiting {
			counts = append(counts, fmt.Sprintf("%d %ss", count, kind))
		} else if count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, kind))
		}
	}
	notices, left := slices.Clone(p.notices), p.total()
	slices.SortStableFunc(notices, func(a, b notice) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })

	text := strings.Join(counts, ", ")
	for _, n := range notices[:min(len(notices), maxEntries)] {
		lines := n.lines(now)
		if n.kind != kindWaiting {
			lines = lines[:1]
		}
		entry := "\n- " + strings.Join(lines, "\n  ")
		if len(text)+len(entry) > maxText {
			break
		}
		text, left = text+entry, left-1
	}
	if left > 0 {
		text += fmt.Sprintf("\n… and %d more: see hubtui", left)
	}
	return text
}

// brief copies what a notification needs of an event, which bounds its size.
func brief(event *api.Event) *api.Event {
	short := *event
	short.Spans, short.Detail, short.Result = nil, "", results.Start(event.Result, maxArguments)
	if len(event.Arguments) > maxArguments {
		short.Arguments, short.ArgumentsCut = rawjson.Quote(results.Start(argumentsText(event), maxArguments)), true
	}
	return &short
}

func argumentsText(event *api.Event) string {
	if text, ok := rawjson.String(event.Arguments); ok {
		return text
	}
	return string(event.Arguments)
}

// line makes foreign text one short line, so that it can neither pass for the hub's next line nor reorder its own.
func line(text string, limit int) string {
	start := results.Start(text, limit)
	cut := len(start) < len(text)
	start = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) && !unicode.IsSpace(r) {
			return '?'
		}
		return r
	}, start)
	start = strings.Join(strings.Fields(start), " ")
	if cut || len(start) > limit {
		return results.Start(start, limit) + "…"
	}
	return start
}
