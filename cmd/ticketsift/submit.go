package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"ticketsift/internal/display"
	"ticketsift/internal/results"
	"ticketsift/internal/ticketfile"
	"ticketsift/store"
	"ticketsift/worker"
)

// fileFlags say how to read a file of tickets, where its names and bytes leave doubt.
type fileFlags struct {
	IDColumn   string   `name:"id-column" placeholder:"NAME" help:"The column or key that holds the id."`
	TextColumn []string `placeholder:"NAME" sep:"none" help:"One that holds the text. May be repeated."`
	Encoding   string   `placeholder:"NAME" help:"The file's encoding, such as utf-8, gbk, big5 or windows-1252."`
	Sheet      string   `placeholder:"NAME" help:"The sheet of an xlsx file."`
}

// openFile reads through the profile's input mapping. Labels are the fields whose expected values are wanted.
func (a *app) openFile(path string, f *fileFlags, labels []string) (*ticketfile.Reader, error) {
	p, err := a.loadProfile()
	if err != nil {
		return nil, err
	}
	r, err := ticketfile.Open(path, os.Stdin, ticketfile.Options{
		Encoding: f.Encoding, Sheet: f.Sheet, IDColumn: f.IDColumn, TextColumns: f.TextColumn, Decode: p.Decode, Labels: labels,
	})
	if err == nil {
		a.onClose(func() { _ = r.Close() })
	}
	return r, err
}

type submitCmd struct {
	File   string    `arg:"" help:"JSON Lines, JSON, CSV, TSV or xlsx, or - for standard input."`
	Wait   bool      `help:"Show progress until the workers have finished the tickets."`
	Out    string    `placeholder:"FILE" help:"Wait, and write the results to a .csv or .jsonl file, or - for standard output."`
	Format string    `enum:",csv,jsonl" default:"" placeholder:"csv|jsonl" help:"The format of --out, where its name doesn't say."`
	Read   fileFlags `embed:"" group:"File"`
	serverFlags
}

func (c *submitCmd) Run(a *app) error {
	reader, err := a.openFile(c.File, &c.Read, nil)
	if err != nil {
		return err
	}
	broker, err := a.openBroker(&c.Broker)
	if err != nil {
		return err
	}
	publisher, err := broker.NewPublisher(a.ctx)
	if err != nil {
		return err
	}
	var collector *results.Collector
	if c.Wait || c.Out != "" {
		if collector, err = c.openCollector(a); err != nil {
			return err
		}
	}
	sent, bad, err := publish(a, reader, publisher, collector)
	fmt.Fprintf(os.Stderr, "Submitted %d tickets to %s (%s).\n", sent, broker.InputSubject(), reader.Describe())
	if err == nil && collector != nil {
		err = awaitResults(a, publisher, collector)
	}
	if err == nil && bad > 0 {
		err = fmt.Errorf("%d rows were not submitted. Mend them and submit the file again: the others cost nothing a second time", bad)
	}
	return err
}

func (c *submitCmd) openCollector(a *app) (*results.Collector, error) {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return nil, err
	}
	if in, err := os.Stat(c.File); err == nil {
		if out, err := os.Stat(c.Out); err == nil && os.SameFile(in, out) {
			return nil, errors.New("--out names the file that is being read. Choose another")
		}
	}
	collector, err := results.NewCollector(s, c.Out, os.Stdout, c.Format)
	if err == nil {
		a.onClose(collector.Close)
	}
	return collector, err
}

func publish(a *app, reader *ticketfile.Reader, publisher *worker.Publisher, collector *results.Collector) (sent, bad int, err error) {
	for err == nil {
		var row ticketfile.Row
		if row, err = reader.Next(); err == nil {
			err = publisher.Publish(a.ctx, row.Payload)
		}
		if errors.Is(err, worker.ErrTooLarge) {
			err = &ticketfile.RowError{Line: row.Line, Reason: err.Error()}
		}
		if errors.As(err, new(*ticketfile.RowError)) {
			fmt.Fprintln(os.Stderr, display.Text(err.Error()))
			bad, err = bad+1, nil
		} else if err == nil {
			if sent++; collector != nil {
				err = collector.Expect(row.Ticket.ID)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sent, bad, errors.Join(err, publisher.Flush(a.ctx))
}

func awaitResults(a *app, publisher *worker.Publisher, collector *results.Collector) error {
	bar := display.NewProgress(os.Stderr, "extracting")
	var total uint64
	unserved := 0
	err := publisher.Await(a.ctx, func(b worker.Backlog) {
		left := b.Waiting + b.InProgress
		total = max(total, left)
		bar.Update(total-left, total)
		if unserved++; b.Served {
			unserved = 0
		} else if unserved == 15 {
			a.log.Warn("no worker is taking the tickets: start `ticketsift worker`, or look at its log")
		}
	})
	bar.Close()
	if err != nil {
		return fmt.Errorf("the tickets are submitted, but their results were not collected: %w", err)
	}
	statuses, err := collector.Collect(a.ctx)
	if err == nil {
		fmt.Fprintln(os.Stderr, display.Statuses(statuses)+".")
	}
	return err
}
