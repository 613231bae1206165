package main

import (
	"errors"
	"fmt"
	"math"
	"os"

	"ticketsift/internal/display"
	"ticketsift/internal/web/quality"
	"ticketsift/store"
)

type statusCmd struct {
	Since  moment     `default:"24h" placeholder:"AGE|DATE" help:"Where the quality figures begin. Default: ${default}."`
	JSON   bool       `help:"Print JSON."`
	Prices priceFlags `embed:"" group:"Prices"`
	serverFlags
}

type priceFlags struct {
	PricePrompt     float64  `env:"TICKETSIFT_PRICE_PROMPT" placeholder:"PRICE" help:"Of a million prompt tokens. With no prices, no cost is shown."`
	PriceCached     *float64 `env:"TICKETSIFT_PRICE_CACHED" placeholder:"PRICE" help:"Of a million cached prompt tokens. Default: the prompt's."`
	PriceCompletion float64  `env:"TICKETSIFT_PRICE_COMPLETION" placeholder:"PRICE" help:"Of a million completion tokens."`
}

// Validate is called by the parser.
func (f *priceFlags) Validate() error {
	for _, price := range []*float64{&f.PricePrompt, f.PriceCached, &f.PriceCompletion} {
		if price != nil && (!(*price >= 0) || math.IsInf(*price, 0)) {
			return errors.New("a price must be a number from 0 up")
		}
	}
	if (f.PricePrompt > 0) != (f.PriceCompletion > 0) {
		return errors.New("set both TICKETSIFT_PRICE_PROMPT and TICKETSIFT_PRICE_COMPLETION, or neither")
	}
	return nil
}

func (f *priceFlags) prices() quality.Prices {
	return quality.Prices{Prompt: f.PricePrompt, Cached: f.PriceCached, Completion: f.PriceCompletion}
}

func (c *statusCmd) Run(a *app) error {
	s, err := a.openStore(&c.Database, (*store.Store).CheckLedger)
	if err != nil {
		return err
	}
	report, err := quality.Read(a.ctx, s, c.Since.at, c.Prices.prices())
	if err != nil {
		return err
	}
	broker, noBacklog := a.openBroker(&c.Broker)
	if noBacklog == nil {
		noBacklog = report.AddBacklog(a.ctx, broker)
	}
	if !c.JSON {
		display.Status(os.Stdout, report, noBacklog)
		return nil
	}
	if noBacklog != nil {
		fmt.Fprintln(os.Stderr, "The backlog is unknown without NATS:", noBacklog)
	}
	return display.JSON(os.Stdout, report)
}
