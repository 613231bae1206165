package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
)

const (
	// ackWait is how soon a dead replica's tickets move on. Held ones are kept alive every heartbeat.
	ackWait   = 15 * time.Second
	heartbeat = 4 * time.Second
)

// Prepare makes the streams and the consumer that are missing, and warns of
// an input stream whose retention could lose tickets.
func (b *Broker) Prepare(ctx context.Context) error {
	input, err := b.ensureStream(ctx, b.cfg.Input)
	if err != nil {
		return err
	}
	for _, risk := range retentionRisks(input.CachedInfo().Config) {
		b.cfg.Log.Warn("the input stream "+risk, zap.String("stream", b.cfg.Input.Stream))
	}
	if _, err := b.ensureStream(ctx, b.cfg.Review); err != nil {
		return err
	}
	_, err = b.ensureConsumer(ctx)
	return err
}

func retentionRisks(c jetstream.StreamConfig) (risks []string) {
	add := func(applies bool, risk string) {
		if applies {
			risks = append(risks, risk)
		}
	}
	add(c.Retention != jetstream.LimitsPolicy, "deletes tickets once they are acknowledged, which rules out replay")
	add(c.Retention == jetstream.InterestPolicy, "drops tickets while it has no consumer")
	add(c.Storage == jetstream.MemoryStorage, "is kept in memory, so a restart of NATS loses its tickets")
	add(c.MaxAge > 0, fmt.Sprintf("drops tickets after %s, processed or not", c.MaxAge))
	add(c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0), "drops its oldest tickets when it is full, processed or not")
	add(c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject, fmt.Sprintf("keeps only %d tickets of each subject", c.MaxMsgsPerSubject))
	return risks
}

// ensureStream uses a stream that exists as it is, because somebody else may own it.
func (b *Broker) ensureStream(ctx context.Context, c Channel) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, c.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: c.Stream, Subjects: []string{c.covers}, Replicas: b.replicas(),
			Storage: jetstream.FileStorage, Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardNew,
		})
	}
	if err != nil {
		return nil, b.explain(err, "stream "+c.Stream)
	}
	config := stream.CachedInfo().Config
	fed := config.Mirror != nil || len(config.Sources) > 0 || config.SubjectTransform != nil
	if !fed && !slices.ContainsFunc(config.Subjects, func(pattern string) bool { return matches(pattern, c.Subject) }) {
		return nil, setupErrorf("stream %s keeps %s, and not %s. Add that subject to it, or name another stream or subject in the settings",
			c.Stream, strings.Join(config.Subjects, ", "), c.Subject)
	}
	return stream, nil
}

func (b *Broker) replicas() int {
	if b.cfg.Replicas == 0 && b.conn.ConnectedClusterName() != "" && len(b.conn.Servers()) >= 3 {
		return 3
	}
	return max(b.cfg.Replicas, 1)
}

// inputStream returns the input stream, for callers that must not make one.
func (b *Broker) inputStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := b.js.Stream(ctx, b.cfg.Input.Stream)
	if err != nil {
		return nil, b.explain(err, "stream "+b.cfg.Input.Stream)
	}
	return stream, nil
}

// consumerConfig has no delivery limit, and no limit on held messages but the replicas' own.
func (b *Broker) consumerConfig(name string) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: name, FilterSubject: b.cfg.Input.Subject,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxDeliver: -1, MaxAckPending: -1,
	}
}

// ensureConsumer returns the workers' consumer. A new one starts from the stream's first
// message, and the ledger sees to it that what is already done costs nothing.
func (b *Broker) ensureConsumer(ctx context.Context) (jetstream.Consumer, error) {
	stream, err := b.ensureStream(ctx, b.cfg.Input)
	if err != nil {
		return nil, err
	}
	consumer, err := stream.Consumer(ctx, b.cfg.Consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := b.consumerConfig(b.cfg.Consumer)
		if limit := stream.CachedInfo().Config.ConsumerLimits.MaxAckPending; limit > 0 {
			config.MaxAckPending = limit
		}
		consumer, err = stream.CreateConsumer(ctx, config)
	}
	if err != nil {
		return nil, b.explain(err, "consumer "+b.cfg.Consumer)
	}
	c := consumer.CachedInfo().Config
	if c.AckPolicy != jetstream.AckExplicitPolicy || c.MaxDeliver > 0 || c.AckWait < 3*heartbeat || c.FilterSubject != b.cfg.Input.Subject {
		return nil, setupErrorf("consumer %s could lose, repeat or mix up tickets. It needs explicit acks, unlimited deliveries, an ack wait of %s and the filter %s. Delete it, or set TICKETSIFT_CONSUMER to a new name",
			b.cfg.Consumer, ackWait, b.cfg.Input.Subject)
	}
	return consumer, nil
}

func (b *Broker) explain(err error, what string) error {
	api, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount),
		errors.Is(err, nats.ErrNoResponders) && b.conn.ConnectedClusterName() == "":
		return setupErrorf("NATS_URL: the server has no JetStream. Start it with --jetstream")
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return setupErrorf("%s does not exist. `ticketsift worker` makes it: %w", what, err)
	case errors.Is(err, jetstream.ErrInvalidStreamName), errors.Is(err, jetstream.ErrInvalidConsumerName),
		errors.Is(err, jetstream.ErrNotPullConsumer), api != nil && api.Code == 400 && !strings.Contains(api.Description, "peer"):
		return setupErrorf("%s can't be used: %w. Check the stream, subject and consumer settings", what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// streamIdentity tells a stream from an earlier one of the same name.
func streamIdentity(stream jetstream.Stream) string {
	info := stream.CachedInfo()
	return fmt.Sprintf("%s@%d", info.Config.Name, info.Created.UnixMilli())
}

// matches reports whether a pattern, with its wildcards, takes in a subject.
func matches(pattern, subject string) bool {
	want, got := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, token := range want {
		if i == len(got) || (token != got[i] && token != "*" && token != ">") {
			return false
		} else if token == ">" {
			return true
		}
	}
	return len(want) == len(got)
}

// Backlog is what waits in the input stream.
type Backlog struct {
	// Waiting has not been delivered yet, and InProgress is held by replicas.
	Waiting, InProgress uint64
	// Age is that of the oldest of them.
	Age time.Duration
	// Served is true if some worker is pulling or holds tickets.
	Served bool

	stream jetstream.Stream
	// finished is the sequence through which every message is acknowledged.
	finished uint64
}

// Backlog reads the backlog. Before any worker has run, it is every message on the subject.
func (b *Broker) Backlog(ctx context.Context) (Backlog, error) {
	stream, err := b.inputStream(ctx)
	if err != nil {
		return Backlog{}, err
	}
	backlog := Backlog{stream: stream}
	last := stream.CachedInfo().State.LastSeq
	if consumer, err := stream.Consumer(ctx, b.cfg.Consumer); err == nil {
		info := consumer.CachedInfo()
		backlog.Waiting, backlog.InProgress, backlog.finished = info.NumPending, uint64(info.NumAckPending), info.AckFloor.Stream
		if info.NumAckPending == 0 {
			backlog.finished = max(backlog.finished, info.Delivered.Stream)
		}
		backlog.Served = info.NumWaiting > 0 || info.NumAckPending > 0
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return backlog, b.explain(err, "consumer "+b.cfg.Consumer)
	} else if info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.cfg.Input.Subject)); err != nil {
		return backlog, err
	} else {
		for _, n := range info.State.Subjects {
			backlog.Waiting += n
		}
	}
	// The stream has the last word, since a consumer counts a message only a moment after its publish is confirmed.
	oldest, err := stream.GetMsg(ctx, backlog.finished+1, jetstream.WithGetMsgSubject(b.cfg.Input.Subject))
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		backlog.finished = max(backlog.finished, last)
	case err != nil:
		return backlog, err
	default:
		backlog.Age, backlog.finished = time.Since(oldest.Time), oldest.Sequence-1
		if backlog.InProgress == 0 {
			backlog.Waiting = max(backlog.Waiting, 1)
		}
	}
	return backlog, nil
}
