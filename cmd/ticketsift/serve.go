package main

import (
	"errors"
	"time"

	"ticketsift/internal/web"
	"ticketsift/internal/web/auth"
	"ticketsift/worker"
)

type serveCmd struct {
	HTTPAddr     string        `name:"http-addr" env:"TICKETSIFT_HTTP_ADDR" default:"127.0.0.1:8080" help:"Where to serve the API and the review desk."`
	ClassifyWait time.Duration `env:"TICKETSIFT_CLASSIFY_WAIT" default:"12s" help:"How long POST /classify waits for the model."`
	Access       accessFlags   `embed:"" group:"Access"`
	Prices       priceFlags    `embed:"" group:"Prices"`
	serviceFlags
}

type accessFlags struct {
	Token            string `env:"TICKETSIFT_TOKEN" placeholder:"TOKEN" help:"A bearer token of at least 16 characters. People who sign in with it give their name."`
	Reviewers        string `env:"TICKETSIFT_REVIEWERS" placeholder:"NAME:TOKEN,…" help:"A token for each person."`
	OIDCIssuer       string `name:"oidc-issuer" env:"TICKETSIFT_OIDC_ISSUER" placeholder:"URL" help:"An OpenID Connect issuer to sign in through."`
	OIDCClientID     string `name:"oidc-client-id" env:"TICKETSIFT_OIDC_CLIENT_ID" placeholder:"ID" help:"The client registered there."`
	OIDCClientSecret string `name:"oidc-client-secret" env:"TICKETSIFT_OIDC_CLIENT_SECRET" placeholder:"SECRET" help:"Its secret."`
	OIDCAllow        string `name:"oidc-allow" env:"TICKETSIFT_OIDC_ALLOW" placeholder:"EMAIL,@DOMAIN,…" help:"Who may sign in through it."`
	PublicURL        string `env:"TICKETSIFT_PUBLIC_URL" placeholder:"URL" help:"The address that people's browsers use. OIDC needs it."`
}

func (f *accessFlags) config() auth.Config {
	return auth.Config{
		Token: f.Token, Reviewers: f.Reviewers, PublicURL: f.PublicURL,
		OIDC: auth.OIDCConfig{Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret, Allow: f.OIDCAllow},
	}
}

func (c *serveCmd) Run(a *app) error {
	if c.ClassifyWait <= 0 {
		return errors.New("TICKETSIFT_CLASSIFY_WAIT must be more than 0, such as 12s")
	}
	gate, err := auth.New(c.Access.config())
	if err != nil {
		return err
	}
	engine, err := a.openService(&c.serviceFlags, func(cfg *worker.Config) { cfg.ClassifyWait = c.ClassifyWait })
	if err != nil {
		return a.unlessStopped(err)
	}
	listener, err := a.listen("TICKETSIFT_HTTP_ADDR", c.HTTPAddr)
	if err != nil {
		return a.unlessStopped(err)
	}
	defer a.log.Info("stopped")
	return web.New(web.Config{Engine: engine, Gate: gate, Prices: c.Prices.prices()}).Run(a.ctx, listener, engine.Serve)
}
