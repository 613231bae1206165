package main

import "fmt"

type eraseCmd struct {
	ID string `arg:"" help:"The ticket's id."`
	serverFlags
}

func (c *eraseCmd) Run(a *app) error {
	s, b, err := a.openServers(&c.serverFlags)
	if err != nil {
		return err
	}
	messages, err := b.Erase(a.ctx, s, c.ID)
	if err != nil {
		return a.explainMissing(c.ID, err)
	}
	fmt.Printf("Erased %q from the database, and %d of its messages from the streams. Only its id is kept, to bar it from coming back.\n", c.ID, messages)
	return nil
}
