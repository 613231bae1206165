package store

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"ticketsift/internal/profile"
	"ticketsift/internal/ticket"
)

// spending is what a batch's new attempts cost. Calls are in thousandths, for tickets that share one.
type spending struct {
	milliCalls int
	usage      ticket.Usage
}

func (s *spending) add(attempts []ticket.Attempt) {
	for i := range attempts {
		if a := &attempts[i]; a.Answered && !a.Shared {
			s.milliCalls += 1000 / max(a.Pack, 1)
			s.usage.Add(a.Usage)
		}
	}
}

// cte is a common table expression, with its leading comma, that tallies the spending under profile $1.
func (s *spending) cte() string {
	if s.milliCalls == 0 {
		return ""
	}
	return fmt.Sprintf(`, spent AS (
		INSERT INTO ticketsift.tally_deltas SELECT $1, ticketsift.hour_of(now()), key, n
		FROM (VALUES ('millicalls', %d), ('tokens:prompt', %d), ('tokens:cached', %d), ('tokens:completion', %d)) v (key, n)
		WHERE n > 0)`, s.milliCalls, s.usage.Prompt, s.usage.Cached, s.usage.Completion)
}

// facetSeparator is the one that ticketsift.tally splits on.
const facetSeparator = 0x1f

// facets appends the values of data that the quality report counts, as field=value. A field with few
// values gives its value, a number from 0 to 1 its tenth, and any other whether it is set.
func (s *Store) facets(dst, data []byte) []byte {
	next := 0 // data is usually in the profile's order, so each search ends at once
	fields := s.profile.Fields
	gjson.ParseBytes(data).ForEach(func(key, value gjson.Result) bool {
		for range fields {
			f := &fields[next%len(fields)]
			if next++; f.Name != key.Str {
				continue
			}
			if len(dst) > 0 {
				dst = append(dst, facetSeparator)
			}
			dst = appendFacet(append(append(dst, f.Name...), '='), f, value)
			break
		}
		return true
	})
	return dst
}

// The facets of a field whose values are too many to count.
const (
	FacetNull = "(null)"
	FacetSet  = "(set)"
)

func appendFacet(dst []byte, f *profile.Field, value gjson.Result) []byte {
	bounded := f.Min != nil && f.Max != nil
	switch {
	case value.Type == gjson.Null, value.Raw == "[]":
		return append(dst, FacetNull...)
	case value.Type == gjson.JSON:
		return append(dst, FacetSet...)
	case len(f.Enum) > 0, f.Kind == profile.KindBoolean, f.Kind == profile.KindInteger && bounded && *f.Max-*f.Min <= 20:
		return append(dst, value.String()...)
	case f.Kind == profile.KindNumber && bounded && *f.Min == 0 && *f.Max == 1:
		return strconv.AppendFloat(dst, math.Floor(value.Num*10+1e-9)/10, 'f', 1, 64)
	}
	return append(dst, FacetSet...)
}

// FoldTallies merges the counts that writers have appended, which keeps reports quick.
func (s *Store) FoldTallies(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `
		WITH moved AS (
			DELETE FROM ticketsift.tally_deltas
			WHERE profile = $1 AND (SELECT pg_try_advisory_xact_lock(hashtext('ticketsift.fold'), hashtext($1)))
			RETURNING *)
		INSERT INTO ticketsift.tally_totals AS t SELECT profile, hour, key, sum(n) FROM moved GROUP BY 1, 2, 3
		ON CONFLICT (profile, hour, key) DO UPDATE SET n = t.n + excluded.n`, s.profile.Name)
	return err
}

// Vitals are the figures that a running process watches.
type Vitals struct {
	// TokensToday counts all processes' tokens since midnight UTC.
	TokensToday int64
	OpenReviews int64
	// Reviewed counts the last 24 hours' reviews that confirmed or changed a category; Overturned, the latter.
	Reviewed, Overturned int64
	// OutboxSeconds is the age of the oldest event that is not yet published.
	OutboxSeconds float64
}

// Vitals reads the current figures.
func (s *Store) Vitals(ctx context.Context) (v Vitals, err error) {
	err = s.db.GetContext(ctx, &v, `SELECT
		coalesce(sum(n) FILTER (WHERE hour >= date_trunc('day', now(), 'UTC')
			AND key IN ('tokens:prompt', 'tokens:completion')), 0) AS tokenstoday,
		coalesce(sum(n) FILTER (WHERE key LIKE 'reviewed:%'), 0) AS reviewed,
		coalesce(sum(n) FILTER (WHERE key LIKE 'overturned:%'), 0) AS overturned,
		(SELECT coalesce(sum(n), 0) FROM ticketsift.tallies WHERE profile = $1 AND hour = 'epoch') AS openreviews,
		(SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0) FROM unnest('{review,result}'::text[]) k,
			LATERAL (SELECT created_at FROM ticketsift.outbox WHERE profile = $1 AND kind = k ORDER BY id LIMIT 1) o
		) AS outboxseconds
		FROM ticketsift.tallies WHERE profile = $1 AND hour > now() - interval '24 hours'`, s.profile.Name)
	return v, err
}

// MeanSpending returns the calls and tokens that a stored ticket has taken on average, from a sample.
// Both are zero if no stored ticket has a trace.
func (s *Store) MeanSpending(ctx context.Context) (calls, tokens float64, err error) {
	var traces [][]byte
	err = s.db.SelectContext(ctx, &traces, `
		SELECT attempts FROM ticketsift.tickets WHERE call_key IS NOT NULL AND profile = $1 ORDER BY call_key LIMIT 500`,
		s.profile.Name)
	if err != nil {
		return 0, 0, err
	}
	var sum spending
	paid := 0.0
	for _, trace := range traces {
		attempts, err := decodeAttempts(trace)
		if err != nil {
			return 0, 0, err
		}
		before := sum.milliCalls
		if sum.add(attempts); sum.milliCalls > before {
			paid++
		}
	}
	paid = max(paid, 1)
	return float64(sum.milliCalls) / 1000 / paid, float64(sum.usage.Total()) / paid, nil
}
