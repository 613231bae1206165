package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"ticketsift/internal/display"
	"ticketsift/internal/ticket"
	"ticketsift/llm"
)

const maxStdinTicket = 8 << 20

type extractCmd struct {
	Text    string     `arg:"" help:"The ticket's text, or - for standard input."`
	Message bool       `help:"Read TEXT as a whole JSON message, through the profile's input mapping."`
	Trace   bool       `help:"Print each attempt too, on standard error."`
	Model   modelFlags `embed:"" group:"Model"`
}

func (c *extractCmd) Run(a *app) error {
	x, err := a.openExtractor(&c.Model, func(*llm.Config) {})
	if err != nil {
		return err
	}
	if c.Text == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, maxStdinTicket+1))
		if err != nil {
			return err
		} else if len(text) > maxStdinTicket {
			return fmt.Errorf("the ticket is over %d MiB. For a file of many tickets, use `ticketsift submit`", maxStdinTicket>>20)
		}
		c.Text = string(text)
	}
	t := ticket.Ticket{ID: "-", Text: strings.ToValidUTF8(strings.ReplaceAll(c.Text, "\x00", ""), "\ufffd")}
	if c.Message {
		t = a.profile.Decode([]byte(c.Text))
	}
	t.PublishedAt = time.Now()
	outcome, err := x.Extract(a.ctx, &t)
	if err != nil {
		return err
	}
	if c.Trace {
		display.Attempts(os.Stderr, outcome.Attempts)
	}
	if err := display.Outcome(os.Stdout, &outcome); err != nil {
		return err
	}
	if outcome.Status() == ticket.Failed {
		return fmt.Errorf("no values were extracted: %s", display.Findings(outcome.Errors))
	}
	return nil
}
