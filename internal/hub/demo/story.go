package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"hubd/internal/hub/setup/scaffold"
)

var cacheSetting = regexp.MustCompile(`CACHE_GB=\d+`)

// teller prints the story, and does nothing more after its first error.
type teller struct {
	*demo

	err error
}

// tell plays the operator, with the subcommands that a script would use.
func (d *demo) tell(ctx context.Context, r requests) error {
	t := &teller{demo: d}
	t.chapter("There is no terminal for the console, so the demo decides with hubtui's subcommands.")
	t.run(ctx, "status")
	t.run(ctx, "pending")

	t.chapter("The agent %s wants to apply its plan. This is what would run.", nightShift)
	t.run(ctx, "show", r.apply.job.ID)
	t.chapter("Nothing has changed yet.")
	before := t.showCache()
	t.run(ctx, "approve", r.apply.job.ID, "--digest", r.apply.job.Digest)
	t.hear(ctx, r.apply)
	t.chapter("The servers' files afterwards:")
	if after := t.showCache(); t.err == nil && after == before {
		return errors.New("the apply changed no file")
	}

	t.chapter("A rejection's reason goes back to the agent, and so does the answer to a question.")
	t.run(ctx, "reject", r.restart.job.ID, "--reason", "a model is still loading")
	t.hear(ctx, r.restart)
	t.run(ctx, "answer", r.question.job.ID, "--digest", r.question.job.Digest, "later")
	t.hear(ctx, r.question)

	t.chapter("All of it is on record.")
	t.run(ctx, "log")
	return t.err
}

func (t *teller) chapter(format string, args ...any) {
	if t.err == nil {
		t.say("\n# "+format, args...)
	}
}

func (t *teller) run(ctx context.Context, args ...string) {
	if t.err != nil {
		return
	}
	line := "hubtui"
	for _, arg := range args {
		line += " " + scaffold.Shell(arg)
	}
	t.say("\n$ %s", line)
	if err := t.command(ctx, args...).Run(); err != nil {
		t.err = fmt.Errorf("%s: %w", line, err)
	}
}

func (t *teller) hear(ctx context.Context, r request) {
	if t.err != nil {
		return
	}
	select {
	case <-ctx.Done():
		t.err = ctx.Err()
	case told := <-r.told:
		t.chapter("The agent %s is told:", r.job.Client)
		t.say("  %s", strings.ReplaceAll(strings.TrimSpace(told.text), "\n", "\n  "))
	}
}

// showCache prints, and returns, the setting as it is on disk.
func (t *teller) showCache() (lines string) {
	for _, host := range []string{"media-1", "media-2"} {
		if t.err == nil {
			var settings []byte
			settings, t.err = os.ReadFile(t.path("servers", host, "jellyfin.env"))
			lines += fmt.Sprintf("  servers/%s/jellyfin.env has %s\n", host, cacheSetting.Find(settings))
		}
	}
	fmt.Fprint(t.Stdout, lines)
	return lines
}
