package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"ticketsift/internal/display"
	"ticketsift/internal/ticket"
	"ticketsift/store"
)

type reviewCmd struct {
	List    reviewListCmd    `cmd:"" help:"List the tickets that wait for a person, oldest first."`
	Resolve reviewResolveCmd `cmd:"" help:"Accept, correct, retry or dismiss a ticket."`
	Export  reviewExportCmd  `cmd:"" help:"Write accepted and corrected tickets as a labelled file for eval."`
}

type reviewListCmd struct {
	Code     []ticket.Code `placeholder:"CODE" help:"Only tickets with one of these codes."`
	Field    []string      `sep:"none" placeholder:"NAME=VALUE" help:"Only tickets with this value. May be repeated."`
	Search   string        `placeholder:"WORDS" help:"Only tickets that hold all of these words."`
	Since    moment        `placeholder:"AGE|DATE" help:"Only tickets stored since then."`
	Until    moment        `placeholder:"AGE|DATE" help:"Only tickets stored before then."`
	Limit    uint          `default:"50" help:"How many to list, or 0 for all."`
	JSON     bool          `help:"Print JSON Lines."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (c *reviewListCmd) Run(a *app) error {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return err
	}
	filter := store.Filter{Codes: c.Code, Fields: c.Field, Search: c.Search, Since: c.Since.at, Until: c.Until.at}
	return display.Queue(a.ctx, os.Stdout, os.Stderr, s, filter, int(c.Limit), c.JSON)
}

type reviewResolveCmd struct {
	ID       string       `arg:"" help:"The ticket's id."`
	Action   store.Action `arg:"" enum:"accept,correct,retry,dismiss" help:"One of ${enum}."`
	Revision int          `required:"" placeholder:"N" help:"The revision that you saw, as review list and show print it."`
	Set      []string     `sep:"none" placeholder:"NAME=VALUE" help:"A value to correct: text, null, or a list or an object as JSON. May be repeated."`
	Note     string       `placeholder:"TEXT" help:"Why."`
	By       string       `placeholder:"NAME" help:"Who decides. Default: your user name."`
	serverFlags
}

func (c *reviewResolveCmd) decision() (d store.Decision, err error) {
	d = store.Decision{TicketID: c.ID, Revision: c.Revision, Action: c.Action, Note: c.Note, By: c.By}
	if me, err := user.Current(); err == nil {
		d.By = cmp.Or(d.By, me.Username)
	}
	if d.By == "" {
		return d, errors.New("say who decides, with --by")
	} else if (c.Action == store.Correct) != (len(c.Set) > 0) {
		return d, errors.New("correct needs --set NAME=VALUE, and no other action takes it")
	} else if len(c.Set) == 0 {
		return d, nil
	}
	values := map[string]any{}
	for _, pair := range c.Set {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return d, fmt.Errorf("--set %q is not NAME=VALUE", pair)
		}
		if values[name] = value; json.Valid([]byte(value)) && strings.ContainsAny(value[:1], "[{n") {
			values[name] = json.RawMessage(value)
		}
	}
	d.Data, err = json.Marshal(values)
	return d, err
}

func (c *reviewResolveCmd) Run(a *app) error {
	d, err := c.decision()
	if err != nil {
		return err
	}
	s, err := a.openStore(&c.Database, (*store.Store).Check)
	if err != nil {
		return err
	}
	if err := s.Decide(a.ctx, d); errors.Is(err, store.ErrStale) {
		return fmt.Errorf("%w. Look again with `ticketsift show`", err)
	} else if err != nil {
		return a.explainMissing(c.ID, err)
	}
	fmt.Printf("Recorded: %s %q, by %s.\n", d.Action, d.TicketID, display.Text(d.By))
	broker, err := a.openBroker(&c.Broker)
	if err == nil {
		err = broker.Relay(a.ctx, s)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "A running worker or server will announce it, since this command could not:", err)
	}
	return nil
}

type reviewExportCmd struct {
	File      string        `arg:"" default:"-" help:"A .jsonl or .csv file. Default: standard output."`
	Format    string        `enum:",jsonl,csv" default:"" placeholder:"FORMAT" help:"jsonl or csv, whatever the file's name."`
	Since     moment        `placeholder:"AGE|DATE" help:"Only tickets decided since then."`
	Corrected bool          `help:"Only tickets whose values a person changed."`
	Database  databaseFlags `embed:"" group:"Database"`
}

func (c *reviewExportCmd) Run(a *app) error {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return err
	}
	out, err := display.NewLabels(c.File, os.Stdout, c.Format, a.profile)
	if err != nil {
		return err
	}
	if err := errors.Join(s.Labels(a.ctx, c.Since.at, c.Corrected, out.Add), out.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Exported %d labelled tickets.\n", out.Count)
	return nil
}
