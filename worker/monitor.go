package worker

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"ticketsift/internal/telemetry"
	"ticketsift/llm"
	"ticketsift/store"
)

// monitor keeps the gauges, the budget and the checkpoint up to date, and logs progress once a minute.
func (e *Engine) monitor(ctx context.Context) {
	var slow sync.WaitGroup
	defer slow.Wait()
	slow.Go(func() {
		for pause(ctx, 2*time.Second, nil) {
			e.observe(ctx)
		}
	})
	slow.Go(func() {
		var before int64
		for pause(ctx, time.Minute, nil) {
			if now := e.held.finished.Load(); now > before {
				e.Log.Info("progress", zap.Int64("tickets_last_minute", now-before), zap.Int("held", e.held.count()))
				before = now
			}
		}
	})
	// A process that only serves requests has results to store and nothing to acknowledge, so it goes on without NATS.
	broker := &brake{reason: brokerDown}
	for connected := time.Now(); pause(ctx, 100*time.Millisecond, nil); {
		down := !e.Broker.conn.IsConnected() && e.watch[pullLoop].Load() != 0
		if broker.set(e, down); !down {
			connected = time.Now()
		} else if time.Since(connected) > ackWait-2*heartbeat {
			// The server will redeliver what has not begun, perhaps to another replica, and both would pay.
			e.Extractor.Shed()
			e.handBack()
		}
		e.observeSelf()
		e.assign() // the pace also changes when nothing finishes
	}
}

func (e *Engine) observeSelf() {
	m, pace, outage := e.Metrics, e.Extractor.Pace(), e.Extractor.Outage()
	m.CallsInFlight.Set(float64(pace.InFlight))
	m.PaceWindow.Set(float64(pace.Window))
	m.PaceRate.Set(pace.Rate)
	m.Held.Set(float64(e.held.count()))
	telemetry.Flag(m.Paused.WithLabelValues("provider"), pace.Tickets == 0)
	for _, cause := range llm.Causes {
		telemetry.Flag(m.ProviderDown.WithLabelValues(string(cause)), outage != nil && outage.Cause == cause)
	}
}

// observe leaves a gauge as it was when its source doesn't answer: the pauses report that.
func (e *Engine) observe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	e.observeSelf()
	if e.Broker.conn.IsConnected() {
		e.observeStream(ctx)
	}
	if err := e.Store.FoldTallies(ctx); err != nil {
		e.Log.Debug("tallies were not folded", zap.Error(err))
	}
	vitals, err := e.Store.Vitals(ctx)
	if err != nil {
		return
	}
	e.Metrics.OutboxAge.Set(vitals.OutboxSeconds)
	e.Metrics.OpenReviews.Set(float64(vitals.OpenReviews))
	e.Metrics.Reviewed.Set(float64(vitals.Reviewed))
	e.Metrics.Overturned.Set(float64(vitals.Overturned))
	spent := e.DailyTokens > 0 && vitals.TokensToday >= e.DailyTokens
	if changed := e.budget.set(e, spent); changed && spent {
		e.Log.Warn("the daily token budget is spent, so work is paused until midnight UTC", zap.Int64("tokens", vitals.TokensToday))
	} else if changed {
		e.Log.Info("a new day's token budget has begun")
	}
}

func (e *Engine) observeStream(ctx context.Context) {
	backlog, err := e.Broker.Backlog(ctx)
	if err == nil {
		err = backlog.checkpoint(ctx, e.Store)
		info, size := backlog.stream.CachedInfo(), float64(backlog.Waiting+backlog.InProgress)
		e.Metrics.Backlog.Set(size)
		e.Metrics.BacklogAge.Set(backlog.Age.Seconds())
		e.Metrics.StreamMaxAge.Set(info.Config.MaxAge.Seconds())
		e.Metrics.StreamFill.Set(fill(info, size))
		if err == nil && backlog.Age >= time.Second && time.Since(e.backlogNoted) > 10*time.Second {
			e.backlogNoted, err = time.Now(), e.Store.NoteBacklog(ctx, backlog.Age)
		}
	}
	if err != nil {
		e.Log.Debug("the stream was not observed", zap.Error(err))
	}
}

// fill is how near a stream is to losing tickets by its size. One that drops old messages
// loses them when the backlog fills it, and one that refuses new ones when anything does.
func fill(info *jetstream.StreamInfo, backlog float64) (share float64) {
	messages := float64(info.State.Msgs)
	if info.Config.Discard == jetstream.DiscardNew {
		backlog = messages
	}
	if limit := info.Config.MaxMsgs; limit > 0 {
		share = backlog / float64(limit)
	}
	if limit := info.Config.MaxBytes; limit > 0 && messages > 0 {
		share = max(share, backlog/messages*float64(info.State.Bytes)/float64(limit))
	}
	return share
}

// checkpoint records how far the workers have read. The consumer can't show afterwards what
// expired unread, because the server moves it past such messages.
func (b *Backlog) checkpoint(ctx context.Context, s *store.Store) error {
	info := b.stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return nil // there, leaving the stream is what finished messages do
	}
	return s.Checkpoint(ctx, streamIdentity(b.stream), info.State.FirstSeq, b.finished)
}
