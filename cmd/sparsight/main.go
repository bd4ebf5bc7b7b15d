// Sparsight names faces and objects from a few example images each, even when
// much of the query is covered. Run `sparsight demo` to see it work.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/cli"
	"github.com/sparsight/sparsight/internal/gcpacing"
)

func main() {
	gcpacing.Start()
	// A closed pipe becomes an error from Write, so the gallery is still closed.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	os.Exit(cli.Run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}
