package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"ticketsift/internal/display"
	"ticketsift/llm"
	"ticketsift/worker"
)

type reconcileCmd struct {
	Fix           bool          `help:"Rewrite missing rows, send missing events and, if a provider is set, extract missing tickets."`
	Wait          time.Duration `default:"1m" help:"How long running workers get to finish what is in the stream now."`
	ForgetExpired bool          `help:"Stop reporting the messages that have expired unprocessed so far."`
	engineFlags
}

func (c *reconcileCmd) Run(a *app) error {
	s, b, err := a.openServers(&c.serverFlags)
	if err != nil {
		return err
	}
	opt := worker.ReconcileOptions{Fix: c.Fix, Wait: c.Wait, ForgetExpired: c.ForgetExpired}
	report, err := b.Reconcile(a.ctx, s, opt)
	if err != nil {
		return err
	}
	if c.Fix && report.Missing.Count > 0 && c.Model.configured() {
		cfg, err := a.openEngineParts(&c.engineFlags, func(cfg *llm.Config) { cfg.Background = true })
		if err != nil {
			return err
		}
		if err := a.replay(cfg, fmt.Sprint("fix-", time.Now().Unix()), worker.Selection{Missing: true}); err != nil {
			return err
		}
		mended := report.Mended
		if report, err = b.Reconcile(a.ctx, s, opt); err != nil {
			return err
		}
		report.Mended += mended
	}
	display.Report(os.Stdout, report)
	if !report.Clean() {
		return errors.New("the stream, the rows and the review events disagree")
	}
	return nil
}
