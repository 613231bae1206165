package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

// Selection says which tickets a replay takes. Its zero value is all of them.
type Selection struct {
	// Since and Until are times in the stream. From and To are sequences, both included.
	Since, Until time.Time
	From, To     uint64
	Statuses     []ticket.Status
	Codes        []ticket.Code
	IDs          []string
	// Missing takes only messages that the ledger lacks.
	Missing bool
	// Force calls the model anew even where nothing has changed.
	Force bool
}

// stretch is a selection's place in the stream, and the policy for its messages.
type stretch struct {
	stream jetstream.Stream
	first  uint64
	policy *policy
}

func (b *Broker) locate(ctx context.Context, s *store.Store, sel Selection) (stretch, error) {
	backlog, err := b.Backlog(ctx)
	if err != nil {
		return stretch{}, err
	}
	info := backlog.stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return stretch{}, setupErrorf("stream %s deletes tickets once they are acknowledged, so there is nothing to replay. Use limits retention", info.Config.Name)
	}
	scope := &replayScope{Selection: sel, last: min(cmp.Or(sel.To, math.MaxUint64), info.State.LastSeq), liveFrom: math.MaxUint64}
	if backlog.Served {
		scope.liveFrom = backlog.finished + 1
	}
	if err := sel.narrowToIDs(ctx, s); err != nil {
		return stretch{}, err
	}
	first := max(sel.From, info.State.FirstSeq, 1)
	if !sel.Since.IsZero() {
		n, err := sequenceAt(ctx, backlog.stream, sel.Since)
		if err != nil {
			return stretch{}, err
		}
		first = max(first, n)
	}
	if !sel.Until.IsZero() {
		n, err := sequenceAt(ctx, backlog.stream, sel.Until)
		if err != nil {
			return stretch{}, err
		}
		scope.last = min(scope.last, n-1)
	}
	return stretch{backlog.stream, first, &policy{force: sel.Force, retryFailed: true, replay: scope}}, nil
}

// narrowToIDs limits the times to those of the named tickets' messages, where the ledger knows them all.
func (sel *Selection) narrowToIDs(ctx context.Context, s *store.Store) error {
	if len(sel.IDs) == 0 || !sel.Since.IsZero() || !sel.Until.IsZero() {
		return nil
	}
	marks, err := s.Marks(ctx, sel.IDs)
	if err != nil {
		return err
	}
	var times []time.Time
	for _, id := range sel.IDs {
		if marks[id].Sequence == 0 {
			return nil
		}
		times = append(times, marks[id].PublishedAt)
	}
	sel.Since = slices.MinFunc(times, time.Time.Compare).Add(-time.Second)
	sel.Until = slices.MaxFunc(times, time.Time.Compare).Add(time.Second)
	return nil
}

// sequenceAt returns the first sequence that was stored at or after a time.
func sequenceAt(ctx context.Context, stream jetstream.Stream, at time.Time) (uint64, error) {
	probe, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &at, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
	})
	if err != nil {
		return 0, fmt.Errorf("finding %s in the stream: %w", at.Format(time.RFC3339), err)
	}
	info := probe.CachedInfo()
	return info.Delivered.Stream + 1, stream.DeleteConsumer(ctx, info.Name)
}

// Replay reprocesses a selection, and returns when all of it is stored or ctx ends.
//
// Its place is kept in a durable consumer named for the run, so the same run resumes
// after an interruption and can be shared by several processes. It waits through outages.
// Progress is reported in stream sequences, for all those processes together.
func (e *Engine) Replay(ctx context.Context, run string, sel Selection, report func(done, total uint64)) error {
	s, err := e.Broker.locate(ctx, e.Store, sel)
	if err != nil {
		return err
	}
	scope := s.policy.replay
	name := e.Broker.cfg.Consumer + replayInfix + run
	consumer, err := s.stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		if s.first > scope.last {
			return nil
		}
		config := e.Broker.consumerConfig(name)
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.first
		config.Metadata = map[string]string{lastKey: strconv.FormatUint(scope.last, 10)}
		config.InactiveThreshold = 7 * 24 * time.Hour
		if consumer, err = s.stream.CreateConsumer(ctx, config); errors.Is(err, jetstream.ErrConsumerExists) {
			consumer, err = s.stream.Consumer(ctx, name) // another process was quicker
		}
	}
	if err != nil {
		return e.Broker.explain(err, "consumer "+name)
	}
	config := consumer.CachedInfo().Config
	if scope.last, err = strconv.ParseUint(config.Metadata[lastKey], 10, 64); err != nil {
		return setupErrorf("consumer %s is not a replay's. Choose another --run", name)
	}
	done, total := uint64(0), scope.last+1-config.OptStartSeq

	running, finish := context.WithCancel(ctx)
	defer finish()
	complete := false
	e.run(running,
		func(ctx context.Context) {
			e.consume(ctx, func(ctx context.Context) (jetstream.Consumer, error) { return s.stream.Consumer(ctx, name) }, s.policy)
		},
		func(ctx context.Context) {
			defer finish()
			for !complete && pause(ctx, 100*time.Millisecond, nil) {
				info, err := consumer.Info(ctx)
				if err == nil {
					done = min(max(info.AckFloor.Stream+1, config.OptStartSeq)-config.OptStartSeq, total)
					complete = done == total || info.NumPending+uint64(info.NumAckPending) == 0
				}
				// Whoever sees the end first deletes the consumer, which also ends this process's open pull.
				if complete = complete || errors.Is(err, jetstream.ErrConsumerNotFound); complete {
					done = total
					finish()
					_ = s.stream.DeleteConsumer(context.WithoutCancel(ctx), name) // or it expires
				}
				report(done, total)
			}
		})
	if !complete {
		return fmt.Errorf("the replay was interrupted. Run it again, or with --run %s, to resume", run)
	}
	return nil
}

const (
	replayInfix = "-replay-"
	lastKey     = "last"
)
