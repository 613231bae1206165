// Package worker moves tickets: from JetStream through the extractor into the store, and
// their events out again. It is the only package that speaks JetStream.
package worker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

// Channel is a subject, and the stream that keeps it.
type Channel struct {
	Stream, Subject string
	// covers is what a stream made for the channel listens to.
	covers string
}

func (c *Channel) fill(stream, prefix, profile string) {
	c.Stream, c.covers = cmp.Or(c.Stream, stream), cmp.Or(c.Subject, prefix+".>")
	c.Subject = cmp.Or(c.Subject, prefix+"."+profile)
}

// BrokerConfig says where NATS is, and what things are called there. Names that are empty come from Profile.
type BrokerConfig struct {
	URL     string
	Profile string
	// Creds is a credentials file. CA, Cert and Key are PEM files.
	Creds, Token, CA, Cert, Key string

	Input, Review, Results Channel
	Consumer               string
	// Replicas is for streams that have to be made. The default is 3 in a cluster, else 1.
	Replicas int
	Log      *zap.Logger
}

// SetupError is a fault in the broker's settings or streams. Waiting will not mend it.
type SetupError struct{ error }

// Unwrap returns the cause.
func (e SetupError) Unwrap() error { return e.error }

func setupErrorf(format string, args ...any) error { return SetupError{fmt.Errorf(format, args...)} }

// Broker is a connection to NATS that reconnects for as long as it is open.
type Broker struct {
	cfg  BrokerConfig
	conn *nats.Conn
	js   jetstream.JetStream
}

// Connect makes one attempt to connect.
func Connect(cfg BrokerConfig) (*Broker, error) {
	cfg.Log = cmp.Or(cfg.Log, zap.NewNop())
	cfg.Input.fill("TICKETS", "tickets.in", cfg.Profile)
	cfg.Review.fill("TICKETS_REVIEW", "tickets.review", cfg.Profile)
	cfg.Results.fill("TICKETS_RESULTS", "tickets.result", cfg.Profile)
	cfg.Consumer = cmp.Or(cfg.Consumer, "ticketsift-"+cfg.Profile)
	if cfg.URL == "" {
		return nil, setupErrorf("NATS_URL is not set. Use the form nats://host:4222, or run `ticketsift dev`, which starts its own")
	}
	options, err := cfg.options()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(cfg.URL, options...)
	if err != nil {
		return nil, explainConnect(err)
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(10*time.Second))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Broker{cfg, conn, js}, nil
}

func (cfg *BrokerConfig) options() ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("ticketsift"), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(), nats.PingInterval(5 * time.Second), nats.Timeout(5 * time.Second),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) {
			if !conn.IsClosed() {
				cfg.Log.Warn("NATS is unreachable", zap.Error(err))
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { cfg.Log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { cfg.Log.Warn("NATS error", zap.Error(err)) }),
	}
	for _, o := range []struct {
		setting, value string
		option         nats.Option
	}{
		{"NATS_CREDS", cfg.Creds, nats.UserCredentials(cfg.Creds)},
		{"NATS_TOKEN", cfg.Token, nats.Token(cfg.Token)},
		{"NATS_CA", cfg.CA, nats.RootCAs(cfg.CA)},
		{"NATS_CERT and TICKETSIFT_NATS_KEY", cfg.Cert + cfg.Key, nats.ClientCert(cfg.Cert, cfg.Key)},
	} {
		if o.value == "" {
			continue
		}
		if err := o.option(new(nats.Options)); err != nil {
			return nil, setupErrorf("TICKETSIFT_%s can't be used: %w", o.setting, err)
		}
		options = append(options, o.option)
	}
	return options, nil
}

func explainConnect(err error) error {
	switch text := strings.ToLower(err.Error()); {
	case errors.Is(err, nats.ErrAuthorization), strings.Contains(text, "authorization"), strings.Contains(text, "authentication"):
		return setupErrorf("NATS refuses our credentials. Put a user and password in NATS_URL, or set TICKETSIFT_NATS_CREDS or TICKETSIFT_NATS_TOKEN")
	case strings.Contains(text, "tls"), strings.Contains(text, "secure connection"):
		return setupErrorf("NATS_URL: %w. Check its scheme, and TICKETSIFT_NATS_CA, _CERT and _KEY", err)
	case strings.HasPrefix(text, "parse "): // the error would quote the password
		return setupErrorf("NATS_URL is not a URL. Use the form nats://host:4222")
	}
	return fmt.Errorf("NATS is unreachable: %w. Check NATS_URL", err)
}

// Close sends what is buffered, acknowledgements above all, and disconnects.
func (b *Broker) Close() {
	if b.conn.IsConnected() {
		_ = b.conn.FlushTimeout(5 * time.Second) // what is lost is redelivered
	}
	b.conn.Close()
}

// WatchReviews passes each review event that is published from now on to see, until the broker is closed.
func (b *Broker) WatchReviews(see func(subject string, event []byte)) error {
	_, err := b.conn.Subscribe(b.cfg.Review.Subject, func(msg *nats.Msg) { see(msg.Subject, msg.Data) })
	return err
}

// InputSubject returns the subject on which the profile's tickets arrive.
func (b *Broker) InputSubject() string { return b.cfg.Input.Subject }
