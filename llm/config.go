// Package llm turns a ticket into an outcome through an OpenAI-compatible provider.
// It finds the provider's dialect and pace, rides out its faults, and re-asks with the errors.
package llm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"go.uber.org/zap"

	"ticketsift/internal/telemetry"
)

// Mode is how the provider is told the answer's shape.
type Mode string

// The modes. A refused mode steps down to the next.
const (
	ModeTool   Mode = "tool"
	ModeSchema Mode = "json_schema"
	ModeObject Mode = "json_object"
	ModePrompt Mode = "prompt"
)

// Forever is a patience that never runs out.
const Forever = time.Duration(math.MaxInt64)

// MaxPack is the most tickets that one call may hold.
const MaxPack = 32

// Endpoint names a model at a provider.
type Endpoint struct {
	BaseURL, APIKey, Model string
}

// Config is an Extractor's settings. Only Endpoint is needed.
type Config struct {
	Endpoint
	// Strong, if it names a model, gives the last answer before a ticket goes to a person.
	Strong Endpoint
	// Mode is the first one tried. The default is ModeSchema.
	Mode Mode
	// Timeout bounds a call that is not waiting its turn behind others. The default is 2 minutes.
	Timeout time.Duration
	// Patience is how long an outage is waited out before tickets become provider_unavailable.
	Patience time.Duration
	// MaxInFlight is the ceiling on concurrent calls. The default is 2048.
	MaxInFlight int
	// Pack is the most tickets in one call. The default is 1.
	Pack int
	// RequestsPerMinute and TokensPerMinute are ceilings on this process's pace. 0 is none.
	RequestsPerMinute, TokensPerMinute int
	// Flex asks for the provider's cheaper, slower tier, and raises Timeout to at least 15 minutes.
	Flex bool
	// Background gives way to other processes under a shared rate limit.
	Background bool

	Log     *zap.Logger
	Metrics *telemetry.Metrics
	Tracer  *telemetry.Tracer
}

func (c *Config) fill(profileName string) error {
	c.Mode = cmp.Or(c.Mode, ModeSchema)
	c.Timeout = cmp.Or(c.Timeout, 2*time.Minute)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 2048)
	c.Pack = cmp.Or(c.Pack, 1)
	c.Log = cmp.Or(c.Log, zap.NewNop())
	if c.Metrics == nil {
		c.Metrics = telemetry.NewMetrics(profileName)
	}
	if c.Flex {
		c.Timeout = max(c.Timeout, 15*time.Minute)
	}
	switch {
	case c.BaseURL == "":
		return errors.New("no model provider is set. Set OPENAI_API_KEY, or LLM_BASE_URL and LLM_MODEL, or run `ticketsift dev`, which serves a local model")
	case c.Model == "":
		return errors.New("LLM_MODEL is not set. Set it to a model that the provider serves")
	case c.Pack < 1 || c.Pack > MaxPack:
		return fmt.Errorf("TICKETSIFT_PACK is %d. Set it from 1 to %d", c.Pack, MaxPack)
	case c.MaxInFlight < 1:
		return errors.New("TICKETSIFT_MAX_IN_FLIGHT must be at least 1")
	case c.Timeout < 0:
		return errors.New("TICKETSIFT_CALL_TIMEOUT must be positive, such as 2m")
	case c.Patience < 0:
		return errors.New("TICKETSIFT_OUTAGE_PATIENCE can't be negative. Use a time such as 15m")
	case c.RequestsPerMinute < 0 || c.TokensPerMinute < 0:
		return errors.New("TICKETSIFT_MAX_RPM and TICKETSIFT_MAX_TPM can't be negative. Use 0 for no ceiling")
	}
	return nil
}
