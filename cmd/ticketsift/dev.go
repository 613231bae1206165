package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/joho/godotenv"

	"ticketsift/internal/devstack"
	"ticketsift/internal/display"
	"ticketsift/internal/web"
	"ticketsift/internal/web/auth"
	"ticketsift/worker"
)

type devCmd struct {
	Dir        string     `name:"dev-dir" env:"TICKETSIFT_DEV_DIR" placeholder:"FOLDER" help:"Where the data is kept between runs. Default: a folder in your home."`
	LocalModel string     `env:"TICKETSIFT_LOCAL_MODEL" placeholder:"NAME" help:"The Hugging Face model to serve when no provider is set. Default: the best small one that downloads."`
	Samples    bool       `default:"true" negatable:"" help:"Submit the sample tickets. On by default."`
	Model      modelFlags `embed:"" group:"Model"`
	HTTPAddr   string     `name:"http-addr" env:"TICKETSIFT_HTTP_ADDR" placeholder:"ADDRESS" help:"Where to serve the review desk. Default: 127.0.0.1:8080, or else a free port."`
	Token      string     `env:"TICKETSIFT_TOKEN" placeholder:"TOKEN" help:"The token for the desk and the API. Default: a new one."`
	Prices     priceFlags `embed:"" group:"Prices"`
}

func (c *devCmd) Run(a *app) error { return a.unlessStopped(c.run(a)) }

func (c *devCmd) run(a *app) error {
	p, err := a.loadProfile()
	if err != nil {
		return err
	}
	token := cmp.Or(c.Token, rand.Text())
	gate, err := auth.New(auth.Config{Token: token})
	if err != nil {
		return err
	}
	flags, err := c.startServers(a)
	if err != nil {
		return err
	}
	feed := display.NewFeed(os.Stdout, p)
	var engine *worker.Engine
	engine, err = a.openService(flags, func(cfg *worker.Config) {
		cfg.OnStored = func(ids []string) { feed.Rows(a.ctx, engine.Store, ids) }
		cfg.ClassifyWait = 10 * time.Minute // a local model is slow, and the samples are ahead in its queue
	})
	if err != nil {
		return err
	}
	if err := engine.Broker.WatchReviews(feed.Event); err != nil {
		return err
	}
	if c.Samples {
		if err := submitSamples(a, engine.Broker); err != nil {
			return err
		}
	}
	listener, err := a.listen("TICKETSIFT_HTTP_ADDR", cmp.Or(c.HTTPAddr, "127.0.0.1:8080"))
	if err != nil && c.HTTPAddr == "" {
		listener, err = a.listen("TICKETSIFT_HTTP_ADDR", "127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	base := "http://" + listener.Addr().String()
	fmt.Printf("\nReview desk: %s\n", web.SignInLink(base, cmp.Or(os.Getenv("USER"), "dev"), token))
	fmt.Printf("\nIn another terminal, try:\n  %[1]s submit FILE\n  %[1]s show ID\n  %[1]s status\n  psql %[2]q -c 'TABLE %[3]s'\n",
		os.Args[0], flags.Database.DatabaseURL, p.Table)
	fmt.Printf("  curl %s/classify -H 'Authorization: Bearer %s' -d '{\"ticket_id\": \"t1\", \"text\": \"I want a refund\"}'\n", base, token)
	fmt.Print("Ctrl-C stops everything.\n\n")
	return web.New(web.Config{Engine: engine, Gate: gate, Prices: c.Prices.prices()}).Run(a.ctx, listener, engine.Work)
}

// startServers starts Postgres, NATS and, if no provider is set, a local model. It returns the settings that use them.
func (c *devCmd) startServers(a *app) (*serviceFlags, error) {
	dir, err := devDir(c.Dir)
	if err != nil {
		return nil, err
	}
	unlock, err := devstack.Lock(dir)
	if err != nil {
		return nil, err
	}
	a.onClose(unlock)
	postgres, err := devstack.StartPostgres(a.ctx, dir, os.Stderr)
	if err != nil {
		return nil, err
	}
	a.onClose(func() { _ = postgres.Stop() })
	nats, err := devstack.StartNATS(dir)
	if err != nil {
		return nil, err
	}
	a.onClose(nats.Stop)
	fmt.Printf("Postgres and NATS are up, with their data in %s.\n", dir)

	flags := &serviceFlags{MetricsAddr: "127.0.0.1:0", OutagePatience: 15 * time.Minute}
	flags.Model, flags.Migrate, flags.Drain = c.Model, true, 2*time.Second
	flags.Database.DatabaseURL, flags.Broker.NATSURL = postgres.URL(devstack.Database), nats.URL()
	env := map[string]string{"DATABASE_URL": flags.Database.DatabaseURL, "NATS_URL": nats.URL(), "TICKETSIFT_PROFILE": a.profileName}
	if _, err := os.Stat(a.profileName); err == nil {
		env["TICKETSIFT_PROFILE"], _ = filepath.Abs(a.profileName)
	}
	if !c.Model.configured() {
		if err := c.startModel(a, dir, &flags.Model, env); err != nil {
			return nil, err
		}
	}
	text, err := godotenv.Marshal(env)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, devEnvFile)
	a.onClose(func() { _ = os.Remove(path) })
	return flags, os.WriteFile(path, []byte(text+"\n"), 0o600)
}

func (c *devCmd) startModel(a *app, dir string, flags *modelFlags, env map[string]string) error {
	model, err := devstack.StartModel(a.ctx, devstack.ModelOptions{
		Dir: dir, Name: c.LocalModel, HubURL: os.Getenv("HF_ENDPOINT"), HubToken: os.Getenv("HF_TOKEN"), Progress: os.Stderr,
	})
	if err != nil {
		return err
	}
	a.onClose(func() { _ = model.Stop() })
	fmt.Printf("No provider is set, so %s runs here. %s\n", model.Name, model.Note)
	flags.LLMBaseURL, flags.LLMAPIKey, flags.LLMModel = model.BaseURL, model.APIKey, model.Name
	flags.MaxInFlight, flags.CallTimeout = model.Parallel, max(flags.CallTimeout, 10*time.Minute)
	env["LLM_BASE_URL"], env["LLM_API_KEY"], env["LLM_MODEL"] = model.BaseURL, model.APIKey, model.Name
	env["TICKETSIFT_MAX_IN_FLIGHT"], env["TICKETSIFT_CALL_TIMEOUT"] = strconv.Itoa(model.Parallel), flags.CallTimeout.String()
	return nil
}

func submitSamples(a *app, broker *worker.Broker) error {
	publisher, err := broker.NewPublisher(a.ctx)
	if err != nil {
		return err
	}
	samples := devstack.Samples(a.profile.Name)
	for _, payload := range samples {
		if err := publisher.Publish(a.ctx, payload); err != nil {
			return err
		}
	}
	fmt.Printf("Submitted %d sample tickets, some bad on purpose, to %s.\n", len(samples), broker.InputSubject())
	return publisher.Flush(a.ctx)
}
