package main

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"time"

	"ticketsift/llm"
	"ticketsift/store"
	"ticketsift/worker"
)

const (
	openAIURL   = "https://api.openai.com/v1"
	openAIModel = "gpt-5.4-mini"
)

type modelFlags struct {
	LLMBaseURL    string        `name:"llm-base-url" env:"LLM_BASE_URL" placeholder:"URL" help:"Root of an OpenAI-compatible API. Without it, OPENAI_API_KEY selects OpenAI."`
	LLMAPIKey     string        `name:"llm-api-key" env:"LLM_API_KEY" placeholder:"KEY" help:"The key for that API."`
	LLMModel      string        `name:"llm-model" env:"LLM_MODEL" placeholder:"NAME" help:"The model."`
	Mode          llm.Mode      `env:"TICKETSIFT_MODE" default:"json_schema" enum:"json_schema,json_object,tool,prompt" help:"How to ask for JSON first: ${enum}."`
	StrongModel   string        `env:"TICKETSIFT_STRONG_MODEL" placeholder:"NAME" help:"A stronger model for the last answer before a ticket goes to a person."`
	StrongBaseURL string        `env:"TICKETSIFT_STRONG_BASE_URL" placeholder:"URL" help:"Its API, if that is another."`
	StrongAPIKey  string        `name:"strong-api-key" env:"TICKETSIFT_STRONG_API_KEY" placeholder:"KEY" help:"The key for that API."`
	Pack          int           `env:"TICKETSIFT_PACK" default:"1" help:"Tickets per model call. More is cheaper, but one ticket can then sway another."`
	MaxInFlight   int           `env:"TICKETSIFT_MAX_IN_FLIGHT" default:"2048" help:"Ceiling on this process's concurrent calls."`
	MaxRPM        int           `name:"max-rpm" env:"TICKETSIFT_MAX_RPM" placeholder:"N" help:"Ceiling on this process's requests a minute."`
	MaxTPM        int           `name:"max-tpm" env:"TICKETSIFT_MAX_TPM" placeholder:"N" help:"Ceiling on this process's tokens a minute."`
	CallTimeout   time.Duration `env:"TICKETSIFT_CALL_TIMEOUT" default:"2m" help:"How long one call may take."`
}

// configured reports whether any provider setting is given.
func (f *modelFlags) configured() bool {
	return f.LLMBaseURL != "" || f.LLMAPIKey != "" || os.Getenv("OPENAI_API_KEY") != ""
}

// config sends OPENAI_API_KEY to OpenAI alone, and LLM_API_KEY to LLM_BASE_URL alone.
func (f *modelFlags) config() (llm.Config, error) {
	e := llm.Endpoint{BaseURL: f.LLMBaseURL, APIKey: f.LLMAPIKey, Model: f.LLMModel}
	openAIKey := os.Getenv("OPENAI_API_KEY")
	if e.BaseURL == "" && openAIKey != "" {
		e = llm.Endpoint{BaseURL: openAIURL, Model: e.Model}
	} else if e.BaseURL == "" && e.APIKey != "" {
		return llm.Config{}, errors.New("LLM_API_KEY is set, but LLM_BASE_URL is not. Set it to the key's provider, or use OPENAI_API_KEY for OpenAI")
	}
	if u, err := url.Parse(e.BaseURL); err == nil && u.Scheme == "https" && u.Host == "api.openai.com" {
		e.APIKey, e.Model = cmp.Or(e.APIKey, openAIKey), cmp.Or(e.Model, openAIModel)
	}
	if f.StrongModel == "" && f.StrongBaseURL+f.StrongAPIKey != "" {
		return llm.Config{}, errors.New("TICKETSIFT_STRONG_MODEL is not set. Name the stronger model, or unset its URL and key")
	}
	if f.Pack == 0 || f.MaxInFlight == 0 {
		return llm.Config{}, errors.New("TICKETSIFT_PACK and TICKETSIFT_MAX_IN_FLIGHT must be at least 1")
	}
	return llm.Config{
		Endpoint: e, Strong: llm.Endpoint{BaseURL: f.StrongBaseURL, APIKey: f.StrongAPIKey, Model: f.StrongModel},
		Mode: f.Mode, Pack: f.Pack, MaxInFlight: f.MaxInFlight, Timeout: f.CallTimeout,
		RequestsPerMinute: f.MaxRPM, TokensPerMinute: f.MaxTPM,
	}, nil
}

type databaseFlags struct {
	DatabaseURL      string `env:"DATABASE_URL" placeholder:"URL" help:"postgres://user:password@host:5432/database?sslmode=require"`
	FactsDatabaseURL string `env:"TICKETSIFT_FACTS_DATABASE_URL" placeholder:"URL" help:"The database that fact checks query, if that is another."`
}

func (f *databaseFlags) config() store.Config {
	return store.Config{URL: f.DatabaseURL, FactsURL: f.FactsDatabaseURL}
}

type brokerFlags struct {
	NATSURL        string `name:"nats-url" env:"NATS_URL" placeholder:"URL" help:"nats://host:4222, or several with commas."`
	NATSCreds      string `name:"nats-creds" env:"TICKETSIFT_NATS_CREDS" placeholder:"FILE" help:"A NATS credentials file."`
	NATSToken      string `name:"nats-token" env:"TICKETSIFT_NATS_TOKEN" placeholder:"TOKEN" help:"A NATS token."`
	NATSCA         string `name:"nats-ca" env:"TICKETSIFT_NATS_CA" placeholder:"FILE" help:"The CA that signed the server's certificate."`
	NATSCert       string `name:"nats-cert" env:"TICKETSIFT_NATS_CERT" placeholder:"FILE" help:"A client certificate."`
	NATSKey        string `name:"nats-key" env:"TICKETSIFT_NATS_KEY" placeholder:"FILE" help:"Its key."`
	InputStream    string `env:"TICKETSIFT_INPUT_STREAM" placeholder:"NAME" help:"Default: TICKETS."`
	InputSubject   string `env:"TICKETSIFT_INPUT_SUBJECT" placeholder:"NAME" help:"Default: tickets.in.<profile>."`
	ReviewStream   string `env:"TICKETSIFT_REVIEW_STREAM" placeholder:"NAME" help:"Default: TICKETS_REVIEW."`
	ReviewSubject  string `env:"TICKETSIFT_REVIEW_SUBJECT" placeholder:"NAME" help:"Default: tickets.review.<profile>."`
	ResultsStream  string `env:"TICKETSIFT_RESULTS_STREAM" placeholder:"NAME" help:"Default: TICKETS_RESULTS."`
	ResultsSubject string `env:"TICKETSIFT_RESULTS_SUBJECT" placeholder:"NAME" help:"Default: tickets.result.<profile>."`
	Consumer       string `env:"TICKETSIFT_CONSUMER" placeholder:"NAME" help:"Default: ticketsift-<profile>."`
	StreamReplicas int    `env:"TICKETSIFT_STREAM_REPLICAS" placeholder:"N" help:"For streams that have to be made. Default: 3 in a cluster, else 1."`
}

func (f *brokerFlags) config() worker.BrokerConfig {
	return worker.BrokerConfig{
		URL: f.NATSURL, Creds: f.NATSCreds, Token: f.NATSToken, CA: f.NATSCA, Cert: f.NATSCert, Key: f.NATSKey,
		Input:    worker.Channel{Stream: f.InputStream, Subject: f.InputSubject},
		Review:   worker.Channel{Stream: f.ReviewStream, Subject: f.ReviewSubject},
		Results:  worker.Channel{Stream: f.ResultsStream, Subject: f.ResultsSubject},
		Consumer: f.Consumer, Replicas: f.StreamReplicas,
	}
}

// serverFlags name the two servers.
type serverFlags struct {
	Database databaseFlags `embed:"" group:"Database"`
	Broker   brokerFlags   `embed:"" group:"NATS"`
}

// engineFlags are for every command that extracts and stores.
type engineFlags struct {
	Model modelFlags `embed:"" group:"Model"`
	serverFlags
	Migrate     bool          `env:"TICKETSIFT_MIGRATE" default:"true" negatable:"" group:"Database" help:"Prepare the database at the start. On by default."`
	DailyTokens int64         `env:"TICKETSIFT_DAILY_TOKENS" placeholder:"N" group:"Model" help:"Pause all processes once they have used this many tokens since midnight UTC."`
	Drain       time.Duration `env:"TICKETSIFT_DRAIN" default:"2m" help:"How long calls under way may take to finish at a stop."`
}

// serviceFlags are for the commands that stay up.
type serviceFlags struct {
	engineFlags
	MetricsAddr    string        `env:"TICKETSIFT_METRICS_ADDR" default:"127.0.0.1:9090" help:"Where to serve /metrics, /healthz and /readyz."`
	OutagePatience time.Duration `env:"TICKETSIFT_OUTAGE_PATIENCE" default:"15m" group:"Model" help:"How long the provider may be down before tickets go to people."`
	Results        *bool         `env:"TICKETSIFT_RESULTS" negatable:"" group:"NATS" help:"Switch the results subject on or off, for all of the profile's processes. It stays as it was last set."`
}
