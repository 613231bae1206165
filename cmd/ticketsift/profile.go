package main

import (
	"cmp"
	"fmt"
	"os"

	"ticketsift/internal/display"
	"ticketsift/internal/profile"
	"ticketsift/store"
)

type profileCmd struct {
	Init   profileInitCmd   `cmd:"" help:"Print a starter profile, to save as NAME.yaml."`
	Copy   profileCopyCmd   `cmd:"" help:"Print a built-in profile, to save and edit."`
	Check  profileCheckCmd  `cmd:"" help:"Find the mistakes in a profile."`
	Schema profileSchemaCmd `cmd:"" help:"Print the strict JSON Schema that the provider gets."`
	Prompt profilePromptCmd `cmd:"" help:"Print the system message that the model gets."`
	DDL    profileDDLCmd    `cmd:"" name:"ddl" help:"Print the SQL of the profile's table."`
}

type profileInitCmd struct {
	Name   string `arg:"" optional:"" default:"my_profile" help:"The profile's name."`
	Schema []byte `name:"from-schema" aliases:"from,schema" type:"filecontent" placeholder:"FILE" help:"Start from this JSON Schema, or - for standard input."`
}

func (c *profileInitCmd) Run() error {
	text, err := profile.Init(c.Name, c.Schema)
	if err != nil {
		return err
	}
	if _, err = os.Stdout.Write(text); err != nil {
		return err
	}
	if _, err = profile.Parse(c.Name+".yaml", text); err != nil {
		return fmt.Errorf("the profile is written, and needs mending:\n%w", err)
	}
	return nil
}

type profileCopyCmd struct {
	Name string `arg:"" help:"ecommerce or saas."`
}

func (c *profileCopyCmd) Run() error {
	text, err := profile.BuiltinSource(c.Name)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

type profileArg struct {
	File string `arg:"" optional:"" help:"A YAML file or a built-in name. Default: --profile."`
}

func (c *profileArg) load(a *app) (*profile.Profile, error) {
	a.profileName = cmp.Or(c.File, a.profileName)
	return a.loadProfile()
}

type profileCheckCmd struct{ profileArg }

func (c *profileCheckCmd) Run(a *app) error {
	p, err := c.load(a)
	if err != nil {
		return err
	}
	for _, warning := range p.Warnings {
		fmt.Println("warning:", warning)
	}
	fmt.Printf("Profile %s, version %d, is valid: %d fields, table %s.\n", p.Name, p.Version, len(p.Fields), p.Table)
	return nil
}

type profileSchemaCmd struct{ profileArg }

func (c *profileSchemaCmd) Run(a *app) error {
	p, err := c.load(a)
	if err != nil {
		return err
	}
	return display.JSON(os.Stdout, p.WireSchema(false))
}

type profilePromptCmd struct{ profileArg }

func (c *profilePromptCmd) Run(a *app) error {
	p, err := c.load(a)
	if err == nil {
		fmt.Println(p.System(false, false))
	}
	return err
}

type profileDDLCmd struct{ profileArg }

func (c *profileDDLCmd) Run(a *app) error {
	p, err := c.load(a)
	if err == nil {
		fmt.Println(store.DDL(p))
	}
	return err
}
