// Package ticket holds the domain's plain types. It imports nothing of ours.
package ticket

import (
	"cmp"
	"crypto/sha256"
	"time"
)

// MaxIDBytes is the longest usable ticket id.
const MaxIDBytes = 256

// Ticket is one input message, decoded.
type Ticket struct {
	// ID is valid UTF-8 with no NUL. It is empty only for a bad message that has no usable id.
	ID string
	// Text is valid UTF-8 with no NUL.
	Text string
	// Message is the payload exactly as it arrived.
	Message []byte
	// Fault says why the message is unreadable, without quoting it. It is empty for a good one.
	Fault string
	// Ignored marks a message that the profile's input mapping turns away, such as an agent's reply.
	// It has a Fault, but it is no ticket and gets no row.
	Ignored bool
	// Date is the day against which "yesterday" is read, where upstream gives one.
	Date time.Time
	Position
}

// Hash identifies the ticket's text or, for a bad message, its bytes.
func (t *Ticket) Hash() Hash {
	if t.Fault != "" {
		return HashOf("bad message", string(t.Message))
	}
	return HashOf(t.Text)
}

// Position places a message among the others of its ticket.
type Position struct {
	// UpdatedAt is upstream's own time, or zero.
	UpdatedAt time.Time
	// PublishedAt is when the stream or the API received the message.
	PublishedAt time.Time
	// Sequence is the place in the input stream, or 0 for a ticket that came another way.
	Sequence uint64
}

// Compare orders by UpdatedAt where both have it, then by publish time, then by sequence.
// Times count to the microsecond, as Postgres keeps them.
func (p Position) Compare(q Position) int {
	byUpdate := 0
	if !p.UpdatedAt.IsZero() && !q.UpdatedAt.IsZero() {
		byUpdate = cmp.Compare(p.UpdatedAt.UnixMicro(), q.UpdatedAt.UnixMicro())
	}
	return cmp.Or(byUpdate,
		cmp.Compare(p.PublishedAt.UnixMicro(), q.PublishedAt.UnixMicro()),
		cmp.Compare(p.Sequence, q.Sequence))
}

// Hash is the first half of a SHA-256 sum.
type Hash [16]byte

// HashOf hashes parts, of which only the last may hold a NUL.
func HashOf(parts ...string) Hash {
	joined := make([]byte, 0, 512)
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	sum := sha256.Sum256(joined)
	return Hash(sum[:len(Hash{})])
}
