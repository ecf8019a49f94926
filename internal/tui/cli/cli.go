// Package cli is hubtui's command line: the subcommands that print, and the flags that start the console.
// All that it prints is escaped, errors included.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"golang.org/x/term"

	"hubd/internal/hub/api"
	"hubd/internal/tui/text"
	"hubd/internal/tui/userfile"
)

// Process is what the program gets from the system.
type Process struct {
	Version        string
	Args           []string
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs one command and returns its exit code.
func Run(ctx context.Context, process Process) int {
	a := &app{Process: process, out: bufio.NewWriter(process.Stdout)}
	root := a.root()
	root.SetArgs(process.Args)
	root.SetOut(process.Stdout)
	root.SetErr(process.Stderr)
	err := root.ExecuteContext(ctx)
	if a.hub != nil {
		a.hub.Close()
	}
	// A reader that has had enough, such as head, is no failure.
	if flushed := a.out.Flush(); !errors.Is(flushed, syscall.EPIPE) && cmp.Or(err, flushed) != nil {
		a.note("%v", cmp.Or(err, flushed))
		return 1
	}
	return 0
}

type app struct {
	Process

	address, keyFile, caFile string
	json                     bool
	hub                      *api.Client
	out                      *bufio.Writer
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "hubtui",
		Short: "Watch a hub, and decide what its agents may do",
		Long: `Without a subcommand, hubtui opens the console. Press ? there for the keys.

It finds the hub by --hub or HUB_URL, and else at ` + api.DefaultSocket + `:

  unix:///path/hubd.sock                 a local socket
  ssh://user@host[:port][/socket/path]   through your own ssh and its config
  http(s)://host:port                    with an operator key in HUB_KEY or --key-file`,
		Example:       "  hubtui\n  hubtui --hub ssh://me@homeserver\n  hubtui pending --json",
		Version:       a.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.DisableAutoGenTag = true
	flags := root.PersistentFlags()
	flags.StringVar(&a.address, "hub", "", "the hub's `URL` (default $HUB_URL, else the local socket)")
	flags.StringVar(&a.keyFile, "key-file", "", "the `file` that holds your operator key, for http(s) (default: the key in $HUB_KEY)")
	flags.StringVar(&a.caFile, "ca-file", "", "a PEM `file` of the authorities to trust, for https (default $HUB_CA_FILE, else the system's)")
	a.addConsole(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Requests:", []*cobra.Command{a.pending(), a.jobs(), a.show(), a.approve(), a.reject(), a.answer(), a.cancel()}},
		{"Plans:", []*cobra.Command{a.plans(), a.check(), a.apply(), a.discard(), a.replan()}},
		{"Journal:", []*cobra.Command{a.log(), a.tail(), a.trace(), a.result(), a.verify(), a.prune()}},
		{"Hub:", []*cobra.Command{
			a.status(), a.clients(), a.tools(), a.explain(), a.freeze(), a.unfreeze(), a.pins(), a.accept(), a.mask(), a.notifyTest(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "man DIR", Short: "Write the manual pages into a folder", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "hubtui " + a.Version}, args[0])
		},
	})
	return root
}

// command makes a subcommand that talks to the hub. The first line of help is its summary, and
// the words of use after its name say how many arguments it takes: NEEDED, [OPTIONAL] and [ANY...].
func (a *app) command(use, help, example string, run func(ctx context.Context, args []string) error) *cobra.Command {
	summary, _, _ := strings.Cut(help, "\n")
	command := &cobra.Command{
		Use: use, Short: strings.TrimSuffix(summary, "."), Long: help, Example: "  " + strings.ReplaceAll(example, "\n", "\n  "),
		ValidArgsFunction: a.complete(use),
		Args: func(_ *cobra.Command, args []string) error {
			words := strings.Count(use, " ")
			if len(args) < words-strings.Count(use, "[") || len(args) > words && !strings.Contains(use, "...") {
				first, _, _ := strings.Cut(example, "\n")
				return fmt.Errorf("use `hubtui %s`, as in: %s", use, first)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.attach(cmd.Context()); err != nil {
				return err
			}
			return run(cmd.Context(), args)
		},
	}
	command.Flags().BoolVar(&a.json, "json", false, "write one JSON object a line")
	return command
}

// attach makes the client, and lets ssh prompt before anything is printed or drawn.
func (a *app) attach(ctx context.Context) error {
	if err := a.newClient(); err != nil {
		return err
	}
	return a.hub.Connect(ctx)
}

func (a *app) newClient() (err error) {
	key := strings.TrimSpace(a.Getenv("HUB_KEY"))
	if a.keyFile != "" {
		content, err := userfile.Read(a.keyFile)
		if err != nil {
			return fmt.Errorf("read --key-file: %w", err)
		}
		if key = strings.TrimSpace(content); key == "" {
			return fmt.Errorf("%s is empty: put the operator key from `hubd key` in it", a.keyFile)
		}
	}
	a.address = cmp.Or(a.address, a.Getenv("HUB_URL"), "unix://"+api.DefaultSocket)
	opts := api.Options{Key: key, CAFile: cmp.Or(a.caFile, a.Getenv("HUB_CA_FILE"))}
	if isTerminal(a.Stderr) {
		opts.Terminal = a.Stderr
	}
	a.hub, err = api.NewClient(a.address, opts)
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// width is that of the terminal, or 0 when the output goes elsewhere.
func (a *app) width() int {
	if file, ok := a.Stdout.(*os.File); ok {
		width, _, _ := term.GetSize(int(file.Fd()))
		return width
	}
	return 0
}

// print writes a document. Errors show when the output is flushed.
func (a *app) print(doc text.Doc) { _, _ = a.out.WriteString(doc.Print(a.width())) }

func (a *app) printJSON(object any) error {
	encoded, err := json.Marshal(object, api.JSON)
	if err == nil {
		_, err = a.out.WriteString(text.EscapeJSON(string(encoded)) + "\n")
	}
	return err
}

// emit writes one object, or the document that describes it.
func (a *app) emit(object any, doc text.Doc) error {
	if a.json {
		return a.printJSON(object)
	}
	a.print(doc)
	return nil
}

// emitAll writes each object, or the document that lists them, or none when there are none.
func emitAll[T any](a *app, objects []T, doc text.Doc, none string) error {
	switch {
	case a.json:
		for i := range objects {
			if err := a.printJSON(&objects[i]); err != nil {
				return err
			}
		}
	case len(objects) == 0:
		a.print(say("%s", none))
	default:
		a.print(doc)
	}
	return nil
}

func say(format string, args ...any) text.Doc {
	return text.Doc{{Text: text.Plain.Off(format, args...)}}
}

// note writes to standard error. Further lines are indented, so that they cannot pass for output.
func (a *app) note(format string, args ...any) {
	_ = a.out.Flush()
	message := text.Paragraphs(text.Plain, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n\t", "\n  ")).Print(0)
	fmt.Fprintln(a.Stderr, "hubtui:", strings.ReplaceAll(strings.TrimSpace(message), "\n", "\n  "))
}

func notFound(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status == 404
}
