package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"hubd/internal/hub/api"
	"hubd/internal/tui/report"
	"hubd/internal/tui/text"
)

func (a *app) status() *cobra.Command {
	return a.command("status", "Show the hub's health: journal, freezes, rules, outputs, upstreams and clients.",
		"hubtui status\nhubtui status --json | jq '.upstreams[] | select(.up | not)'",
		func(ctx context.Context, _ []string) error {
			status, err := a.hub.Status(ctx)
			if err != nil {
				return err
			}
			return a.emit(status, report.Status(status))
		})
}

func (a *app) clients() *cobra.Command {
	return a.command("clients", "List the clients with their traffic, and flag those that loop, are blocked or over budget.",
		"hubtui clients",
		func(ctx context.Context, _ []string) error {
			status, err := a.hub.Status(ctx)
			if err != nil {
				return err
			}
			return emitAll(a, status.Clients, report.Clients(status), "No clients. Add one to a route in the hub's config.")
		})
}

func (a *app) tools() *cobra.Command {
	return a.command("tools CLIENT", `List the tools that a client gets, as read or write.
CLIENT is a name, or ROUTE/NAME where two routes share it.`, "hubtui tools autonomous/agents",
		func(ctx context.Context, args []string) error {
			tools, err := a.hub.Tools(ctx, args[0])
			if err != nil {
				return err
			}
			return emitAll(a, tools, report.Tools(tools), "It gets no tools. See its route's `expose`, and `hubtui status` for upstreams that are down.")
		})
}

func (a *app) explain() *cobra.Command {
	return a.command("explain CLIENT TOOL [ARGS]", `Say why a call would pass, wait or be refused.
ARGS is a JSON object. Nothing is called.`,
		`hubtui explain agents ops_container_restart '{"name":"jellyfin"}'`,
		func(ctx context.Context, args []string) error {
			question := api.Question{Client: args[0], Tool: args[1]}
			if len(args) > 2 {
				if question.Arguments = jsontext.Value(args[2]); !question.Arguments.IsValid(api.JSON) || question.Arguments.Kind() != '{' {
					return errors.New(`ARGS is not a JSON object: write it in single quotes, as in '{"name":"jellyfin"}'`)
				}
			}
			explanation, err := a.hub.Explain(ctx, question)
			if err != nil {
				return err
			}
			return a.emit(explanation, report.Explanation(explanation))
		})
}

func (a *app) freeze() *cobra.Command {
	return a.freezer("freeze [CLIENT]", `Stop all writes, or block every call of one client.
It lasts until "unfreeze", through restarts too. Jobs that already run go on.`,
		"hubtui freeze --reason \"restoring a backup\"\nhubtui freeze agents", (*api.Client).Freeze)
}

func (a *app) unfreeze() *cobra.Command {
	return a.freezer("unfreeze [CLIENT]", "Allow writes again, or unblock one client.",
		"hubtui unfreeze\nhubtui unfreeze agents", (*api.Client).Unfreeze)
}

func (a *app) freezer(use, help, example string, change func(*api.Client, context.Context, api.Freeze) ([]api.Freeze, error)) *cobra.Command {
	var freeze api.Freeze
	command := a.command(use, help, example, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			if freeze.Client = args[0]; freeze.Client == "" {
				return errors.New("CLIENT is empty: name one, or leave it out to mean all writes")
			}
		}
		inForce, err := change(a.hub, ctx, freeze)
		if err != nil {
			return err
		}
		var doc text.Doc
		for _, freeze := range inForce {
			doc.Add(text.Plain.Of(report.Freeze(freeze)))
		}
		return emitAll(a, inForce, doc, "Nothing is frozen.")
	})
	command.Flags().StringVar(&freeze.Reason, "reason", "", "why, in `words` that go on record")
	return command
}

func (a *app) pins() *cobra.Command {
	return a.command("pins", "Show the changed tool definitions that wait for an operator, with their diffs.", "hubtui pins",
		func(ctx context.Context, _ []string) error {
			pins, err := a.hub.Pins(ctx)
			if err != nil {
				return err
			}
			layout, err := a.layout(ctx)
			if err != nil {
				return err
			}
			var doc text.Doc
			for i := range pins {
				doc.Gap()
				doc = append(doc, report.Pin(&pins[i], layout)...)
			}
			return emitAll(a, pins, doc, "No tool definition is held.")
		})
}

func (a *app) accept() *cobra.Command {
	var pin api.Pin
	command := a.command("accept UPSTREAM TOOL", `Accept a tool's changed definition.
The digest, which "pins" prints, names the definition that you reviewed.`,
		"hubtui accept grafana update_dashboard --digest DIGEST",
		func(ctx context.Context, args []string) error {
			if pin.Upstream, pin.Tool = args[0], args[1]; pin.Digest == "" {
				return errors.New("--digest is needed, so that what you reviewed is what is accepted: `hubtui pins` prints it")
			}
			held, err := a.hub.Accept(ctx, pin)
			if err != nil {
				return err
			}
			return a.emit(pin, say("Accepted %s %s; %s still held.", pin.Upstream, pin.Tool, report.Count(len(held), "definition")))
		})
	command.Flags().StringVar(&pin.Digest, "digest", "", "the definition's `digest`")
	return command
}

func (a *app) mask() *cobra.Command {
	const limit = 4 << 20
	return a.command("mask", `Copy standard input to standard output through the hub's masker.
It takes up to 4 MiB of UTF-8. Control characters are escaped only on a terminal.`,
		"docker logs jellyfin 2>&1 | hubtui mask",
		func(ctx context.Context, _ []string) error {
			input, err := io.ReadAll(io.LimitReader(a.Stdin, limit+1))
			switch {
			case err != nil:
				return fmt.Errorf("read standard input: %w", err)
			case len(input) > limit:
				return errors.New("the input is longer than 4 MiB: mask it in parts")
			case !utf8.Valid(input):
				return errors.New("the input is not UTF-8: convert it first, for example with iconv")
			}
			masked, err := a.hub.Mask(ctx, string(input))
			if err != nil {
				return err
			}
			if a.json || isTerminal(a.Stdout) {
				return a.emit(api.Text{Text: masked}, text.Paragraphs(text.Plain, masked))
			}
			_, err = a.out.WriteString(masked)
			return err
		})
}

func (a *app) notifyTest() *cobra.Command {
	return a.command("notify-test", "Send a test message to each notification target, and fail if one does not take it.", "hubtui notify-test",
		func(ctx context.Context, _ []string) error {
			outputs, err := a.hub.TestNotifications(ctx)
			if err != nil {
				return err
			}
			layout, err := a.layout(ctx)
			err = cmp.Or(err, emitAll(a, outputs, report.Outputs(outputs, layout.Now), "No targets. Add them under `notify` in the hub's config."))
			if i := slices.IndexFunc(outputs, func(o api.OutputStatus) bool { return o.LastError != "" }); err == nil && i >= 0 {
				err = fmt.Errorf("%s did not take the message: %s", outputs[i].Name, outputs[i].LastError)
			}
			return err
		})
}
