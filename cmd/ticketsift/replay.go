package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"ticketsift/internal/display"
	"ticketsift/internal/ticket"
	"ticketsift/llm"
	"ticketsift/store"
	"ticketsift/worker"
)

type replayCmd struct {
	Since   moment          `placeholder:"TIME" help:"Only messages stored since then: an age such as 36h or 7d, a date or an RFC 3339 time."`
	Until   moment          `placeholder:"TIME" help:"Only messages stored before then."`
	From    uint64          `placeholder:"SEQUENCE" help:"The first stream sequence."`
	To      uint64          `placeholder:"SEQUENCE" help:"The last stream sequence."`
	Status  []ticket.Status `enum:"ok,needs_review,failed" placeholder:"STATUS" help:"Only tickets that now have one of these: ${enum}."`
	Code    []ticket.Code   `placeholder:"CODE" help:"Only tickets that now have one of these codes."`
	Ticket  []string        `placeholder:"ID" sep:"none" help:"Only this ticket. May be repeated."`
	Force   bool            `help:"Call the model anew even where nothing has changed."`
	DryRun  bool            `xor:"preview" help:"Count the tickets, calls and tokens, and do nothing."`
	Compare bool            `xor:"preview" help:"Run a sample, write nothing, and show which fields would change."`
	Sample  int             `default:"50" help:"How many tickets --compare runs."`
	Flex    bool            `env:"TICKETSIFT_FLEX" help:"Use the provider's half-price flex tier, with a 15 minute time-out."`
	Name    string          `name:"run" placeholder:"NAME" help:"Processes that name the same run share it, and an interrupted one resumes. Default: made from the flags."`
	engineFlags
}

var runName = regexp.MustCompile(`^[\w-]{0,64}$`)

func (c *replayCmd) Validate() error {
	for _, code := range c.Code {
		if !slices.Contains(ticket.Codes, code) {
			return fmt.Errorf("--code: there is no code %q. Use one of %v", code, ticket.Codes)
		}
	}
	switch {
	case !runName.MatchString(c.Name):
		return errors.New("--run takes up to 64 letters, digits, - and _")
	case c.Sample < 1:
		return errors.New("--sample must be at least 1")
	case c.To > 0 && c.From > c.To, !c.Until.at.IsZero() && c.Since.at.After(c.Until.at):
		return errors.New("the range ends before it starts")
	}
	return nil
}

func (c *replayCmd) Run(a *app) error {
	sel := worker.Selection{
		Since: c.Since.at, Until: c.Until.at, From: c.From, To: c.To,
		Statuses: c.Status, Codes: c.Code, IDs: c.Ticket, Force: c.Force,
	}
	if c.DryRun || c.Compare {
		return c.preview(a, sel)
	}
	cfg, err := a.openEngineParts(&c.engineFlags, func(cfg *llm.Config) {
		cfg.Patience, cfg.Background, cfg.Flex = llm.Forever, true, c.Flex
	})
	if err != nil {
		return err
	}
	flags := fmt.Sprintf("%q %q %d %d %q %q %q %t %d", c.Since.text, c.Until.text, c.From, c.To, c.Status, c.Code, c.Ticket, c.Force, a.profile.Version)
	hash := ticket.HashOf(flags, fmt.Sprint(cfg.Extractor.AskHash(), a.profile.JudgeHash))
	return a.replay(cfg, cmp.Or(c.Name, fmt.Sprintf("%x", hash[:5])), sel)
}

func (a *app) replay(cfg worker.Config, run string, sel worker.Selection) error {
	engine := worker.New(cfg)
	bar := display.NewProgress(os.Stderr, "replay "+run)
	err := engine.Replay(a.ctx, run, sel, bar.Update)
	bar.Close()
	display.Counts(os.Stdout, engine.Counts())
	return err
}

func (c *replayCmd) preview(a *app, sel worker.Selection) (err error) {
	var v worker.Previewer
	if v.Extractor, err = a.openExtractor(&c.Model, func(cfg *llm.Config) { cfg.Background, cfg.Flex = true, c.Flex }); err != nil {
		return err
	}
	if v.Store, err = a.openStore(&c.Database, (*store.Store).CheckLedger); err != nil {
		return err
	}
	if v.Broker, err = a.openBroker(&c.Broker); err != nil {
		return err
	}
	if c.Compare {
		changes, err := v.Compare(a.ctx, sel, c.Sample)
		if err == nil {
			display.Changes(os.Stdout, changes)
		}
		return err
	}
	estimate, err := v.Estimate(a.ctx, sel)
	if err == nil {
		display.Estimate(os.Stdout, estimate)
	}
	return err
}
