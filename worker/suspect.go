package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"ticketsift/internal/ticket"
	"ticketsift/llm"
)

// suspectDeliveries is the delivery from which a message is watched. Deploys cause redeliveries too.
const suspectDeliveries = 4

// extractSuspect runs a much-delivered message under a note that only the death of a replica leaves behind.
// After one such death the message runs alone, and after a second it is poison.
func (e *Engine) extractSuspect(it *item) (o ticket.Outcome, err error) {
	at, strikes := it.ticket.Position, 0
	note := func(n int) error {
		return e.persist(e.work, "suspect", func() error { return e.Store.NoteStrikes(context.WithoutCancel(e.work), at, n) })
	}
	err = e.persist(e.work, "suspect", func() (err error) {
		strikes, err = e.Store.Strikes(e.work, at)
		return err
	})
	if err != nil {
		return o, err
	}
	if strikes >= 2 {
		e.Log.Error("a ticket has killed a replica while it ran alone", zap.String("ticket_id", it.ticket.ID))
		return ticket.Failure(ticket.CodePoison, ticket.LayerInput, "the ticket stopped a worker each time that it was tried"), note(0)
	}
	lock := e.alone.RLocker()
	if strikes == 1 {
		lock = &e.alone
	}
	lock.Lock()
	defer lock.Unlock()
	if e.held.closed.Load() {
		return o, llm.ErrDraining
	}
	if err := note(strikes + 1); err != nil {
		return o, err
	}

	// A replica that dies while it waits out an outage was not killed by the ticket.
	var watching sync.WaitGroup
	running, done := context.WithCancel(it.ctx)
	defer done()
	watching.Go(func() {
		for pause(running, 100*time.Millisecond, nil) {
			if e.Extractor.Outage() != nil {
				_ = note(strikes) // it fails only when the engine is stopping
				return
			}
		}
	})
	o, err = e.Extractor.Extract(it.ctx, &it.ticket)
	done()
	watching.Wait()
	return o, errors.Join(err, note(0))
}
