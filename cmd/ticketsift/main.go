// Command ticketsift turns support tickets into checked, typed Postgres rows.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"go.uber.org/zap/zapcore"

	"ticketsift/internal/headroom"
	"ticketsift/internal/telemetry"
)

// version is set by the linker.
var version = "dev"

const description = `ticketsift turns support tickets into checked, typed Postgres rows.

New here? "ticketsift dev" starts everything on this machine and runs sample tickets through a real model.

Each setting is a flag and an environment variable, and a .env file in the current folder is read.`

type cli struct {
	ProfileName string           `name:"profile" env:"TICKETSIFT_PROFILE" default:"ecommerce" placeholder:"NAME|FILE" help:"What to extract: ecommerce, saas or a YAML file. Default: ${default}."`
	LogLevel    zapcore.Level    `env:"TICKETSIFT_LOG_LEVEL" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. Default: ${default}."`
	Version     kong.VersionFlag `help:"Print the version."`

	Dev     devCmd     `cmd:"" group:"Try it" help:"Run everything on this machine, with sample tickets."`
	Extract extractCmd `cmd:"" group:"Try it" help:"Extract one ticket to standard output, with no queue or database."`
	Submit  submitCmd  `cmd:"" group:"Try it" help:"Publish the tickets in a file."`
	Profile profileCmd `cmd:"" group:"Try it" help:"Write and check a profile of your own."`
	Eval    evalCmd    `cmd:"" group:"Try it" help:"Measure accuracy on labelled tickets, and find thresholds."`

	Worker  workerCmd  `cmd:"" group:"Run it" help:"Take tickets from the stream, extract, store and announce."`
	Serve   serveCmd   `cmd:"" group:"Run it" help:"Serve POST /classify, the review API and the review desk."`
	Migrate migrateCmd `cmd:"" group:"Run it" help:"Prepare the database."`

	Status    statusCmd    `cmd:"" group:"Look after it" help:"Print the backlog and the quality figures."`
	Review    reviewCmd    `cmd:"" group:"Look after it" help:"List, resolve and export the tickets that wait for a person."`
	Show      showCmd      `cmd:"" group:"Look after it" help:"Print one ticket's whole trace."`
	Replay    replayCmd    `cmd:"" group:"Look after it" help:"Reprocess tickets from the stream, then exit."`
	Reconcile reconcileCmd `cmd:"" group:"Look after it" help:"Check that the stream, the rows and the review events agree."`
	Erase     eraseCmd     `cmd:"" group:"Look after it" help:"Remove a ticket's personal data for good."`
	Prune     pruneCmd     `cmd:"" group:"Look after it" help:"Remove old text and traces, and keep the results."`
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "ticketsift:", err)
		if errors.As(err, new(*kong.ParseError)) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):], "--help")
	}
	if err := loadEnvironment(args); err != nil {
		return err
	}
	var c cli
	parser := kong.Must(&c, kong.Name("ticketsift"), kong.Description(description), kong.Vars{"version": "ticketsift " + version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, FlagsLast: true}))
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	if os.Getenv("GOGC") == "" {
		headroom.Keep()
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{ctx: ctx, log: telemetry.NewLogger(os.Stderr, c.LogLevel), profileName: c.ProfileName}
	defer a.close()
	return command.Run(a)
}
