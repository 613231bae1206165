package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"ticketsift/internal/display"
	"ticketsift/internal/eval"
	"ticketsift/internal/ticketfile"
	"ticketsift/llm"
)

type evalCmd struct {
	File        string        `arg:"" help:"Labelled tickets as JSON Lines, JSON, CSV, TSV or xlsx, or - for standard input."`
	Field       []string      `placeholder:"NAME" help:"Score only these fields."`
	JSON        bool          `name:"json" help:"Print the report as JSON."`
	HTML        string        `name:"html" placeholder:"FILE" help:"Write the report as one HTML file too."`
	MinAccuracy float64       `placeholder:"SHARE" help:"Exit with 1 if the accuracy is below this, from 0 to 1."`
	Target      float64       `default:"0.95" help:"The accuracy for which to recommend thresholds."`
	Patience    time.Duration `default:"1m" help:"How long the provider may be down before the run stops."`
	VsProfile   string        `group:"Compare" placeholder:"NAME|FILE" xor:"profile" help:"Run this profile too, and compare."`
	VsModel     string        `group:"Compare" placeholder:"NAME" xor:"model" help:"Run this model of the same provider too, and compare."`
	VsReport    string        `group:"Compare" placeholder:"FILE" xor:"profile,model" help:"Compare with what --json printed for the same tickets."`
	Read        fileFlags     `embed:"" group:"File"`
	Model       modelFlags    `embed:"" group:"Model"`
}

func (c *evalCmd) Validate() error {
	if !(c.MinAccuracy >= 0 && c.MinAccuracy <= 1 && c.Target > 0 && c.Target <= 1) {
		return errors.New("--min-accuracy and --target are shares from 0 to 1: write 90% as 0.9")
	}
	return nil
}

func (c *evalCmd) Run(a *app) error {
	p, err := a.loadProfile()
	if err != nil {
		return err
	}
	reader, err := a.openFile(c.File, &c.Read, eval.Labels(p))
	if err != nil {
		return err
	}
	rows, err := eval.ReadAll(reader.All())
	if err != nil {
		return err
	}
	set, err := eval.NewSet(p, rows, c.Field)
	if err != nil {
		return err
	}
	compare, err := c.prepareComparison(a, set, rows)
	if err != nil {
		return err
	}
	if err := c.checkHTML(); err != nil {
		return err
	}
	report, err := c.run(a, set, c.Model)
	if err != nil {
		return err
	}
	// The first run is paid for, so it is printed whatever becomes of the second.
	if err := errors.Join(compare(report), c.write(report)); err != nil {
		return err
	}
	if report.Accuracy < c.MinAccuracy {
		return fmt.Errorf("the accuracy, %.4f, is below --min-accuracy %v", report.Accuracy, c.MinAccuracy)
	}
	return nil
}

// prepareComparison finds what is wrong with the other side before any call is paid for.
func (c *evalCmd) prepareComparison(a *app, set *eval.Set, rows []ticketfile.Row) (func(*eval.Report) error, error) {
	if c.VsReport != "" {
		saved, err := set.ReadReport(c.VsReport)
		return func(r *eval.Report) error { r.Compare(saved, c.VsReport); return nil }, err
	} else if c.VsProfile == "" && c.VsModel == "" {
		return func(*eval.Report) error { return nil }, nil
	}
	b := &app{ctx: a.ctx, log: a.log, profileName: cmp.Or(c.VsProfile, a.profileName)}
	a.onClose(b.close)
	p, err := b.loadProfile()
	if err != nil {
		return nil, err
	}
	otherSet, err := eval.NewSet(p, rows, set.Fields())
	if err != nil {
		return nil, err
	}
	model := c.Model
	model.LLMModel = cmp.Or(c.VsModel, model.LLMModel)
	return func(r *eval.Report) error {
		other, err := c.run(b, otherSet, model)
		if err == nil {
			r.Compare(other, b.profileName+" with "+other.Model)
		}
		return err
	}, set.Pairs(otherSet)
}

func (c *evalCmd) run(a *app, set *eval.Set, model modelFlags) (*eval.Report, error) {
	x, err := a.openExtractor(&model, func(cfg *llm.Config) { cfg.Patience = c.Patience })
	if err != nil {
		return nil, err
	}
	bar := display.NewProgress(os.Stderr, "Evaluating "+x.Model())
	defer bar.Close()
	return set.Run(a.ctx, x, c.Target, bar.Update)
}

// checkHTML makes sure that the page can be written, and leaves an earlier one as it is.
func (c *evalCmd) checkHTML() error {
	if c.HTML == "" {
		return nil
	}
	out, missing := os.Stat(c.HTML)
	if in, err := os.Stat(c.File); err == nil && missing == nil && os.SameFile(in, out) {
		return errors.New("--html names the file that is being read. Choose another")
	}
	f, err := os.OpenFile(c.HTML, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = f.Close(); err == nil && missing != nil {
		err = os.Remove(c.HTML)
	}
	return err
}

func (c *evalCmd) write(r *eval.Report) (err error) {
	if c.JSON {
		err = display.JSON(os.Stdout, r)
	} else {
		err = r.WriteText(os.Stdout)
	}
	if c.HTML == "" {
		return err
	}
	var page bytes.Buffer
	return errors.Join(err, r.WriteHTML(&page), os.WriteFile(c.HTML, page.Bytes(), 0o600))
}
