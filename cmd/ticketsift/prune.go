package main

import (
	"fmt"

	"ticketsift/store"
)

type pruneCmd struct {
	Before   moment        `required:"" placeholder:"TIME" help:"Prune tickets that last changed before this: an age such as 90d, a date or an RFC 3339 time. Open reviews are kept."`
	Database databaseFlags `embed:"" group:"Database"`
}

func (c *pruneCmd) Run(a *app) error {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return err
	}
	n, err := s.Prune(a.ctx, c.Before.at)
	fmt.Printf("Removed the text and trace of %d tickets. Their results stay, and so do their messages in the stream.\n", n)
	return err
}
