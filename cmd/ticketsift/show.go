package main

import (
	"errors"
	"fmt"
	"os"

	"ticketsift/internal/display"
	"ticketsift/store"
)

type showCmd struct {
	ID       string        `arg:"" help:"The ticket's id."`
	JSON     bool          `help:"Print JSON."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (c *showCmd) Run(a *app) error {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return err
	}
	entry, err := s.Entry(a.ctx, c.ID)
	if err != nil {
		return a.explainMissing(c.ID, err)
	}
	if c.JSON {
		return display.JSON(os.Stdout, entry)
	}
	display.Entry(os.Stdout, entry)
	return nil
}

func (a *app) explainMissing(id string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("profile %s has no ticket %q. Check the id and --profile", a.profile.Name, id)
	}
	return err
}
