package main

import (
	"fmt"

	"ticketsift/store"
)

type migrateCmd struct {
	Database databaseFlags `embed:"" group:"Database"`
}

func (c *migrateCmd) Run(a *app) error {
	if _, err := a.openStore(&c.Database, (*store.Store).Migrate); err != nil {
		return err
	}
	fmt.Printf("The database is ready for profile %s, with table %s.\n", a.profile.Name, a.profile.Table)
	return nil
}
