package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hubd/internal/tui/console"
	"hubd/internal/tui/keys"
	"hubd/themes"
)

// addConsole makes the root command open the console.
func (a *app) addConsole(root *cobra.Command) {
	var opts console.Options
	var theme, keyFile string
	flags := root.Flags()
	flags.StringVar(&theme, "theme", "", "a theme `file`, or one of "+strings.Join(themes.Names(), ", ")+" (default $HUBTUI_THEME, else ~/.config/hubtui/theme.yaml)")
	flags.StringVar(&keyFile, "keymap", "", "a `file` that rebinds keys (default ~/.config/hubtui/keys.yaml)")
	flags.BoolVar(&opts.Mouse, "mouse", false, "select and scroll with the mouse; it can never decide")
	flags.BoolVar(&opts.Bell, "bell", true, "ring the terminal's bell when a request arrives")
	flags.BoolVar(&opts.ReadOnly, "read-only", false, "watch without being able to decide")
	_ = root.RegisterFlagCompletionFunc("theme", cobra.FixedCompletions(themes.Names(), cobra.ShellCompDirectiveDefault)) // the flag exists
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := a.loadLook(&opts, theme, keyFile); err != nil {
			return err
		}
		if !isTerminal(a.Stdin) || a.width() == 0 {
			return errors.New("the console needs a terminal with a size: use `ssh -t` or `docker exec -it`, or a subcommand such as `hubtui pending`")
		}
		if err := a.attach(cmd.Context()); err != nil {
			return err
		}
		return a.runConsole(cmd.Context(), opts)
	}
}

func (a *app) loadLook(opts *console.Options, theme, keyFile string) (err error) {
	opts.Styles, err = themes.Load(cmp.Or(theme, a.Getenv("HUBTUI_THEME"), a.configFile("theme.yaml"), themes.Default))
	if opts.NoColor = a.Getenv("NO_COLOR") != ""; opts.NoColor && err == nil {
		opts.Styles, err = themes.Load(themes.Default)
	}
	if opts.Keys, keyFile = keys.Defaults(), cmp.Or(keyFile, a.configFile("keys.yaml")); keyFile != "" && err == nil {
		opts.Keys, err = keys.Load(keyFile)
	}
	return err
}

func (a *app) runConsole(ctx context.Context, opts console.Options) error {
	// An interrupt now belongs to Bubble Tea, or to a pager.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGHUP, syscall.SIGTERM)
	defer stop()
	opts.Hub, opts.Compress, opts.Input, opts.Output = a.hub, a.compress(), a.Stdin, a.Stdout
	opts.Pager = cmp.Or(a.Getenv("PAGER"), "less")

	// Without this file the summary of what happened covers the last day, so its errors are not the user's problem.
	name := sha256.Sum256([]byte(a.address))
	seenFile := filepath.Join(a.folder("XDG_STATE_HOME", ".local/state"), fmt.Sprintf("seen-%x", name[:8]))
	if content, err := os.ReadFile(seenFile); err == nil {
		opts.LastSeen, _ = time.Parse(time.RFC3339Nano, string(content))
	}
	lastSeen, err := console.Run(ctx, opts)
	if !lastSeen.IsZero() && filepath.IsAbs(seenFile) && os.MkdirAll(filepath.Dir(seenFile), 0o700) == nil {
		_ = os.WriteFile(seenFile, []byte(lastSeen.Format(time.RFC3339Nano)), 0o600)
	}
	return err
}

func (a *app) folder(variable, inHome string) string {
	return filepath.Join(cmp.Or(a.Getenv(variable), filepath.Join(a.Getenv("HOME"), inHome)), "hubtui")
}

// configFile returns the path of one of the user's files, or "" if there is none.
func (a *app) configFile(name string) string {
	path := filepath.Join(a.folder("XDG_CONFIG_HOME", ".config"), name)
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}
