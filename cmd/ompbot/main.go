// Command ompbot runs coding agents from Slack, Discord or a local web chat.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"ompbot/adapters/config"
)

// release is set by make and by the Dockerfile.
var release string

var version = cmp.Or(release, stamped(), "dev")

// stamped is the tag or commit that the go command noted, if it could tell.
func stamped() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return ""
}

type commands struct {
	Serve    serveCommand    `cmd:"" help:"Run the bot. With no config file: the web chat, on the current directory."`
	Doctor   doctorCommand   `cmd:"" help:"Check the config, the tokens and the machine, and name the fix for each failure."`
	Ctl      ctlCommand      `cmd:"" help:"Run any chat command against the running bot, as the operator."`
	Runner   runnerCommand   `cmd:"" help:"Host workers for a bot on another machine."`
	Manifest manifestCommand `cmd:"" help:"Print what a platform needs to set the bot up."`
	Version  versionCommand  `cmd:"" help:"Print the version."`
}

// exitError is a failure that has already been reported, with the status to exit with.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	cli := kong.Parse(&commands{}, kong.Name("ompbot"), kong.Description("Runs coding agents from chat."),
		kong.UsageOnError(), kong.Exit(func(status int) { os.Exit(min(status, 2)) }), kong.BindTo(ctx, (*context.Context)(nil)))
	err := cli.Run()
	if status, reported := errors.AsType[exitError](err); reported {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// configFlag is shared by the commands that read the config.
type configFlag struct {
	Config string `help:"The config file." placeholder:"FILE" env:"OMPBOT_CONFIG"`
}

func (f configFlag) load() (config.Config, error) {
	if f.Config != "" {
		return config.Load(f.Config, os.LookupEnv)
	}
	cwd, err := os.Getwd()
	return config.Default(cwd, os.LookupEnv), err
}

type versionCommand struct{}

func (versionCommand) Run() error {
	fmt.Println("ompbot", version)
	return nil
}
