// Command hubtui is the console of a hub, and the same decisions as subcommands for scripts.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"hubd/internal/tui/cli"
)

// version is set by the linker.
var version = "dev"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends a command that is blocked on its input or output.
	context.AfterFunc(ctx, stop)
	// A closed pipe becomes an error, so that ssh is ended on that way out too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(cli.Run(ctx, cli.Process{
		Version: version, Args: os.Args[1:], Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}
