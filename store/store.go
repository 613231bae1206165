// Package store holds all of ticketsift's SQL: the ledger, the profile's table and the outbox.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/internal/profile"
)

// ErrNotFound means that the ledger has no such ticket.
var ErrNotFound = errors.New("no such ticket")

// SetupError is a fault in the database's settings or tables. Waiting will not mend it.
type SetupError struct{ error }

// Unwrap returns the cause.
func (e SetupError) Unwrap() error { return e.error }

func setupErrorf(format string, args ...any) error { return SetupError{fmt.Errorf(format, args...)} }

// Config says where the database is.
type Config struct {
	URL string
	// FactsURL is the database that fact checks query. The default is URL.
	FactsURL string
	// Timeout is how long the server may stay silent before its connection is dropped. The default is 30 s.
	Timeout time.Duration
}

// Store reads and writes one profile's tickets. It is safe for concurrent use.
type Store struct {
	db, factsDB *sqlx.DB
	profile     *profile.Profile
	timeout     time.Duration
	projection  atomic.Pointer[projection]
}

// Open checks the configuration, without connecting. Call Migrate or Check before anything else.
func Open(cfg Config, p *profile.Profile) (*Store, error) {
	s := &Store{profile: p, timeout: cmp.Or(cfg.Timeout, 30*time.Second)}
	var err error
	if s.db, err = openPool(cfg.URL, s.timeout); err != nil {
		return nil, fmt.Errorf("DATABASE_URL %w", err)
	}
	if s.factsDB, err = openPool(cmp.Or(cfg.FactsURL, cfg.URL), s.timeout); err != nil {
		return nil, fmt.Errorf("TICKETSIFT_FACTS_DATABASE_URL %w", err)
	}
	return s, nil
}

// Close closes the connections.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.factsDB.Close()) }

// Profile returns the profile that the store was opened for.
func (s *Store) Profile() *profile.Profile { return s.profile }

// inTx runs f in a transaction, and commits if f returns nil.
func (s *Store) inTx(ctx context.Context, f func(*sqlx.Tx) error) error {
	tx, err := s.db.BeginTxx(ctx, nil)
	if err == nil {
		if err = f(tx); err == nil {
			return tx.Commit()
		}
		_ = tx.Rollback() // f's error is the one that matters
	}
	// After a failover the pool still points at the old primary, which answers but is read-only.
	// A standby says so with 0A000, at BEGIN READ WRITE.
	if pq.As(err, "25006", "0A000") != nil {
		s.db.SetMaxIdleConns(0)
		s.db.SetMaxIdleConns(poolSize)
	}
	return err
}

// write is inTx for changes to the ledger. It reads the profile's row anew each time,
// because another version of the profile may have added columns since the last.
func (s *Store) write(ctx context.Context, f func(*sqlx.Tx, *projection) error) error {
	return s.inTx(ctx, func(tx *sqlx.Tx) error {
		var columns string
		// The time-outs free the row locks of a replica that is frozen or cut off.
		err := tx.QueryRowContext(ctx, `
			SELECT columns::text, set_config('ticketsift.results', results::text, true)
				|| set_config('statement_timeout', $2, true)
				|| set_config('idle_in_transaction_session_timeout', $2, true) || set_config('jit', 'off', true)
			FROM ticketsift.profiles WHERE name = $1`,
			s.profile.Name, strconv.FormatInt(s.timeout.Milliseconds(), 10)).Scan(&columns, new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return s.unprepared()
		} else if err != nil {
			return err
		}
		p := s.projection.Load()
		if p == nil || p.source != columns {
			if p, err = newProjection(s.profile, columns); err != nil {
				return err
			}
			s.projection.Store(p)
		}
		return f(tx, p)
	})
}

// each runs a query and calls scan for every row.
func each(ctx context.Context, q sqlx.QueryerContext, scan func(*sqlx.Rows) error, query string, args ...any) error {
	rows, err := q.QueryxContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// exec runs a statement and returns how many rows it changed.
func exec(ctx context.Context, e sqlx.ExecerContext, query string, args ...any) (int64, error) {
	result, err := e.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
