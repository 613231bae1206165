package worker

import (
	"context"
	"time"

	"go.uber.org/zap"

	"ticketsift/store"
)

const (
	jobLease = ackWait
	jobPoll  = time.Second
)

// takeJobs extracts the tickets that people have asked to retry, and those that an outage sent to people.
func (e *Engine) takeJobs(ctx context.Context) {
	policies := map[store.JobKind]*policy{store.RetryJob: {force: true}, store.HealJob: {}}
	for wait := jobPoll; pause(ctx, wait, nil); {
		wait = jobPoll
		for _, kind := range []store.JobKind{store.RetryJob, store.HealJob} {
			_, bytes, held := e.held.load()
			if e.Extractor.Outage() != nil || e.pauses.any() || bytes >= maxHeldBytes {
				break
			}
			// Up to half of the pace, so that neither they nor new tickets wait for the other.
			room := min(max(e.Extractor.Pace().Tickets/2, 1)-held, batchRows)
			if room <= 0 {
				wait = batchLinger
				break
			}
			jobs, err := e.Store.TakeJobs(ctx, kind, room, jobLease)
			if err == nil && len(jobs) > 0 {
				wait, err = batchLinger, e.admitJobs(ctx, jobs, policies[kind])
			}
			if err != nil {
				e.Log.Debug("jobs were not taken", zap.Error(err))
			}
		}
	}
}

func (e *Engine) admitJobs(ctx context.Context, jobs []store.Job, p *policy) error {
	ids := make([]string, len(jobs))
	for i, job := range jobs {
		ids[i] = job.TicketID
	}
	entries, err := e.Store.Entries(ctx, ids...)
	if err != nil {
		return err
	}
	var items []*item
	var void []int64
	for _, job := range jobs {
		entry := entries[job.TicketID]
		if entry == nil || entry.Message == nil {
			void = append(void, job.ID)
			continue
		}
		t := decode(e.profile, entry.Message, entry.PublishedAt, entry.Sequence)
		t.ID, t.Position, t.Ignored = entry.ID, entry.Position(), false // it has a row, whatever the mapping says today
		it := e.newItem(t, p, "")
		it.job = job.ID
		items = append(items, it)
	}
	e.admit(ctx, items)
	if len(void) == 0 {
		return nil
	}
	return e.Store.FinishJobs(ctx, void)
}

// checkFacts runs the profile's fact checks as they fall due.
func (e *Engine) checkFacts(ctx context.Context) {
	if len(e.profile.Facts) == 0 {
		return
	}
	for wait := jobPoll; pause(ctx, wait, nil); {
		n, err := e.Store.CheckFacts(ctx)
		if err != nil && ctx.Err() == nil && !e.pauses.any() {
			e.Log.Warn("fact checks are put off", zap.Error(err))
		}
		if wait = jobPoll; n > 0 {
			e.Announce()
			if err == nil {
				wait = 0
			}
		}
	}
}
