package worker

import (
	"slices"

	"ticketsift/internal/ticket"
	"ticketsift/llm"
	"ticketsift/store"
)

// Step is what a message needs.
type Step string

// The steps. Only Extract calls the model.
const (
	// Skip: the ledger has this message or a later one, or the message is not wanted.
	Skip Step = "skip"
	// Duplicate: the text has its result, and only the ticket's position moves on.
	Duplicate Step = "duplicate"
	// Rejudge: the stored answers are judged under today's rules.
	Rejudge Step = "rejudge"
	// Share: another ticket's answers to the same request are judged for this one.
	Share Step = "share"
	// Reject: the message has nothing to ask about.
	Reject  Step = "reject"
	Extract Step = "extract"
)

// makesOutcome reports whether the step gives the ticket an outcome anew, and doesn't just keep the stored one.
func (s Step) makesOutcome() bool { return s != Skip && s != Duplicate }

// policy is what a source of tickets wants beyond the usual. Its zero value is the live worker's.
type policy struct {
	// force calls anew whatever is stored, and retryFailed does so for failed rows.
	force, retryFailed bool
	// impatient gives provider_unavailable at once in an outage.
	impatient bool
	// replay is set for messages that are read a second time.
	replay *replayScope
}

// replayScope is which of its messages a replay takes.
type replayScope struct {
	Selection
	// last is the replay's last sequence. From liveFrom on, messages that are not in the ledger yet are a running worker's.
	last, liveFrom uint64
}

// wants reports whether a message is for the replay. A new one has no row, or a later text than its row.
func (s *replayScope) wants(t *ticket.Ticket, row *store.Row, isNew bool) bool {
	switch {
	case t.Sequence > s.last, len(s.IDs) > 0 && !slices.Contains(s.IDs, t.ID):
		return false
	case isNew:
		return t.Sequence < s.liveFrom
	case t.Compare(row.Position) < 0 && row.Sequence > t.Sequence && row.Sequence <= s.last:
		return false // a later copy of this text is on its way, and one call is enough
	}
	return !s.Missing && (len(s.Statuses) == 0 || slices.Contains(s.Statuses, row.Code.Status())) &&
		(len(s.Codes) == 0 || slices.Contains(s.Codes, row.Code))
}

// plan decides what a record's message needs, given what the ledger knows. The record
// holds today's version and hashes. This only saves calls: the store decides who wins.
func (p *policy) plan(r *store.Record, known store.Known) Step {
	t, row := r.Ticket, known.Row
	order := 1
	if row != nil {
		order = t.Compare(row.Position)
	}
	newText := row == nil || row.TextHash != r.TextHash
	if t.Ignored || (row != nil && (row.Erased || (newText && order < 0))) {
		return Skip
	}
	if p.replay != nil && !p.replay.wants(t, row, newText && order > 0) {
		return Skip
	}

	keep, fresh := Skip, Extract
	if order > 0 {
		keep = Duplicate
	}
	_, unfit := llm.Unfit(t)
	if unfit {
		fresh = Reject
	} else if known.HasTwin() && !p.force {
		fresh = Share
	}
	switch {
	case newText:
		return fresh
	case row.Decided, unfit:
		return keep
	case p.force, row.ModelCode == ticket.CodeProviderUnavailable:
		return fresh
	case row.Version > r.Version:
		return keep
	case row.AskHash != r.AskHash:
		return fresh
	case row.ModelCode.Status() == ticket.Failed && p.retryFailed:
		return fresh
	case row.ModelCode.Status() != ticket.Failed && (row.JudgeHash != r.JudgeHash || row.Version < r.Version):
		return Rejudge
	}
	return keep
}
