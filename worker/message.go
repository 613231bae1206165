package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// decode reads a payload that arrived at a time and a sequence. One with no usable id gets
// an id made from those, so that a redelivery or a replay finds the same row.
func decode(p *profile.Profile, payload []byte, at time.Time, sequence uint64) (t ticket.Ticket) {
	defer func() {
		if recover() != nil {
			t = ticket.Ticket{Message: payload, Fault: "reading the message crashed"}
		}
		t.PublishedAt, t.Sequence = at.Truncate(time.Microsecond), sequence
		if t.ID == "" {
			t.ID = fmt.Sprintf("bad-%s-%d", at.UTC().Format("20060102T150405.000000000"), sequence)
		}
	}()
	return p.Decode(payload)
}

// stored is a message that is read from a stream without being taken.
type stored struct {
	payload  []byte
	at       time.Time
	sequence uint64
}

// walk passes a subject's messages, from one sequence through another, to visit: in order, and in constant memory.
func (b *Broker) walk(ctx context.Context, stream jetstream.Stream, subject string, first, last uint64, visit func([]stored) error) error {
	const pageMessages, pageBytes = 2000, 8 << 20
	if first > last || last == 0 {
		return nil
	}
	if stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy {
		return setupErrorf("stream %s is a work queue, which can't be read twice. Use limits retention", stream.CachedInfo().Config.Name)
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subject}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(first, 1),
		InactiveThreshold: time.Minute, MaxResetAttempts: 5,
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", subject, err)
	}
	defer func() { _ = stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name) }() // or it expires
	left := consumer.CachedInfo().NumPending
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(2*pageMessages, pageBytes+2*int(b.conn.MaxPayload())))
	if err != nil {
		return fmt.Errorf("reading %s: %w", subject, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	var page []stored
	for bytes := 0; left > 0; {
		msg, err := messages.Next(jetstream.NextMaxWait(10 * time.Second))
		if errors.Is(err, nats.ErrTimeout) { // the rest may have been deleted
			if _, gone := stream.GetMsg(ctx, first, jetstream.WithGetMsgSubject(subject)); errors.Is(gone, jetstream.ErrMsgNotFound) {
				break
			}
		}
		var meta *jetstream.MsgMetadata
		if err == nil {
			meta, err = msg.Metadata()
		}
		if err != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("reading %s: %w", subject, err))
		}
		if meta.Sequence.Stream > last {
			break
		}
		first, left = meta.Sequence.Stream+1, min(meta.NumPending, last-meta.Sequence.Stream)
		page, bytes = append(page, stored{msg.Data(), meta.Timestamp, meta.Sequence.Stream}), bytes+len(msg.Data())
		if len(page) == pageMessages || bytes >= pageBytes {
			if err := visit(page); err != nil {
				return err
			}
			page, bytes = page[:0], 0
		}
	}
	if len(page) == 0 {
		return nil
	}
	return visit(page)
}
