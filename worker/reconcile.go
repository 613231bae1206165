package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"ticketsift/internal/ticket"
	"ticketsift/store"
)

// Tally counts tickets, and names the first few.
type Tally struct {
	Count int
	IDs   []string
}

func (t *Tally) add(id string) {
	if t.Count++; len(t.IDs) < 20 {
		t.IDs = append(t.IDs, id)
	}
}

// Report is what Reconcile found.
type Report struct {
	Messages int
	// Missing messages were acknowledged, yet the ledger lacks them. Waiting ones are still in the backlog.
	Missing, Waiting Tally
	// NoRow tickets are in the ledger, and absent from the profile's table or there with another status.
	NoRow Tally
	// NoEvent tickets wait for a person, and were never announced on today's review stream.
	NoEvent Tally
	// Mended counts the rows and events that were put right.
	Mended int
	// Stuck is the age of an event that nobody has published, or 0.
	Stuck time.Duration
	// Expired holds the stretches that left the stream before they were processed.
	Expired []store.Gap
	// Unserved counts the messages of input subjects that no consumer reads.
	Unserved map[string]uint64
}

// Clean reports whether stream, rows and review events agree.
func (r *Report) Clean() bool {
	return r.Missing.Count+r.Waiting.Count+r.NoRow.Count+r.NoEvent.Count+len(r.Expired)+len(r.Unserved) == 0 && r.Stuck == 0
}

// ReconcileOptions says what Reconcile may do besides looking.
type ReconcileOptions struct {
	// Wait is how long running workers get to finish what is in the stream at the start.
	Wait time.Duration
	// Fix rewrites missing rows and sends missing events. Missing tickets need a Replay.
	Fix bool
	// ForgetExpired drops the record of messages that expired unprocessed.
	ForgetExpired bool
}

// Reconcile checks the stream, as it is at the start, against the ledger,
// the profile's table and the outbox, in constant memory.
func (b *Broker) Reconcile(ctx context.Context, s *store.Store, opt ReconcileOptions) (*Report, error) {
	began := time.Now()
	backlog, err := b.Backlog(ctx)
	if err != nil {
		return nil, err
	}
	stream, last := backlog.stream, backlog.stream.CachedInfo().State.LastSeq
	for idle := 0; backlog.finished < last && idle < 5 && time.Since(began) < opt.Wait && pause(ctx, 200*time.Millisecond, nil); {
		if backlog, err = b.Backlog(ctx); err != nil {
			return nil, err
		}
		if idle++; backlog.Served { // a worker is between pulls now and then
			idle = 0
		}
	}

	r := &Report{}
	if stream.CachedInfo().Config.Retention == jetstream.LimitsPolicy {
		err = b.walk(ctx, stream, b.cfg.Input.Subject, 1, last, func(page []stored) error {
			return r.checkPage(ctx, s, page, backlog.finished)
		})
	}
	if err == nil {
		err = b.checkLedger(ctx, s, r, opt.Fix)
	}
	if err == nil {
		err = b.checkOutbox(ctx, s, r, opt.Fix)
	}
	if err == nil {
		err = backlog.checkpoint(ctx, s)
	}
	if err == nil && opt.ForgetExpired {
		err = s.ForgetGaps(ctx)
	}
	if err == nil {
		r.Expired, err = s.Gaps(ctx, streamIdentity(stream))
	}
	if err == nil {
		r.Unserved, err = b.unserved(ctx, stream)
	}
	return r, err
}

func (r *Report) checkPage(ctx context.Context, s *store.Store, page []stored, finished uint64) error {
	var ids []string
	var positions []ticket.Position
	for _, m := range page {
		if t := decode(s.Profile(), m.payload, m.at, m.sequence); !t.Ignored {
			ids, positions = append(ids, t.ID), append(positions, t.Position)
		}
	}
	marks, err := s.Marks(ctx, ids)
	if err != nil {
		return err
	}
	r.Messages += len(page)
	for i, id := range ids {
		switch mark, ok := marks[id]; {
		case ok && (mark.Erased || positions[i].Compare(mark.Position) <= 0):
		case positions[i].Sequence > finished:
			r.Waiting.add(id)
		default:
			r.Missing.add(id)
		}
	}
	return nil
}

func (b *Broker) checkLedger(ctx context.Context, s *store.Store, r *Report, fix bool) error {
	identity := "" // with no review stream, no event is in it
	if review, err := b.js.Stream(ctx, b.cfg.Review.Stream); err == nil {
		identity = streamIdentity(review)
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return s.Audit(ctx, identity, func(flaws []store.Flaw) error {
		if fix {
			left, err := s.Mend(ctx, flaws)
			if err != nil {
				return err
			}
			r.Mended, flaws = r.Mended+len(flaws)-len(left), left
		}
		for _, f := range flaws {
			if f.NoRow {
				r.NoRow.add(f.TicketID)
			}
			if f.NoEvent {
				r.NoEvent.add(f.TicketID)
			}
		}
		return nil
	})
}

// checkOutbox gives a running relay a moment to publish what is in the outbox now.
func (b *Broker) checkOutbox(ctx context.Context, s *store.Store, r *Report, fix bool) error {
	const grace = 3 * time.Second
	if fix {
		if err := b.Relay(ctx, s); err != nil {
			return err
		}
	}
	for began := time.Now(); ; pause(ctx, 100*time.Millisecond, nil) {
		waited := time.Since(began)
		vitals, err := s.Vitals(ctx)
		age := time.Duration(vitals.OutboxSeconds * float64(time.Second))
		if err != nil || age <= waited {
			return err
		} else if waited > grace {
			r.Stuck = age
			return nil
		}
	}
}

func (b *Broker) unserved(ctx context.Context, stream jetstream.Stream) (map[string]uint64, error) {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(b.cfg.Input.covers))
	if err != nil {
		return nil, err
	}
	subjects := info.State.Subjects
	consumers := stream.ListConsumers(ctx)
	for c := range consumers.Info() {
		if c.Config.Durable == "" || strings.Contains(c.Name, replayInfix) {
			continue
		}
		filters := c.Config.FilterSubjects
		if len(filters) == 0 {
			filters = []string{c.Config.FilterSubject}
		}
		// A consumer of everything is an archiver's or a monitor's: a worker reads one profile's subject.
		maps.DeleteFunc(subjects, func(subject string, _ uint64) bool {
			return slices.ContainsFunc(filters, func(f string) bool { return f == subject || (c.Name == b.cfg.Consumer && matches(f, subject)) })
		})
	}
	return subjects, consumers.Err()
}
