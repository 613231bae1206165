package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"

	"ticketsift/migrations"
)

// Migrate brings the schema and the profile's table up to date. It is safe when replicas start together.
//
// It is one transaction under a transaction lock: unlike the session and table locks of migration
// libraries, that works behind PgBouncer and leaves nothing to expire when a replica is killed.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.Check(ctx); !errors.As(err, new(SetupError)) {
		return err
	}
	return explainConnect(s.inTx(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('ticketsift.migrate'))`); err != nil {
			return err
		}
		if err := applyMigrations(ctx, tx); err != nil {
			return err
		}
		return s.prepareTable(ctx, tx)
	}))
}

// CheckLedger is Check for callers that only read the ledger, perhaps with a profile that is not in use yet.
func (s *Store) CheckLedger(ctx context.Context) error {
	pending, err := pendingMigrations(ctx, s.db)
	if err == nil && len(pending) > 0 {
		return s.unprepared()
	}
	return explainConnect(err)
}

// Check returns a SetupError if Migrate has work to do. It needs no right to write.
func (s *Store) Check(ctx context.Context) error {
	if err := s.CheckLedger(ctx); err != nil {
		return err
	}
	plan, err := s.planTable(ctx, s.db)
	if err != nil {
		return explainConnect(err)
	} else if len(plan.statements) > 0 || !plan.registered {
		return s.unprepared()
	}
	return nil
}

func (s *Store) unprepared() error {
	return setupErrorf("the database is not prepared for version %d of profile %s. Run `ticketsift migrate`",
		s.profile.Version, s.profile.Name)
}

func pendingMigrations(ctx context.Context, q sqlx.QueryerContext) ([]string, error) {
	names, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return nil, err
	}
	var started bool
	// to_regclass could answer from a cache that is older than the lock.
	err = sqlx.GetContext(ctx, q, &started,
		`SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'ticketsift' AND tablename = 'migrations')`)
	if err != nil || !started {
		return names, err
	}
	var pending []string
	err = sqlx.SelectContext(ctx, q, &pending, `
		SELECT name FROM unnest($1::text[]) name EXCEPT SELECT name FROM ticketsift.migrations ORDER BY 1`, pq.Array(names))
	return pending, err
}

func applyMigrations(ctx context.Context, tx *sqlx.Tx) error {
	pending, err := pendingMigrations(ctx, tx)
	if err != nil || len(pending) == 0 {
		return err
	}
	var server struct {
		Version   int
		Encoding  string
		HasSchema bool
	}
	err = tx.GetContext(ctx, &server, `
		SELECT current_setting('server_version_num')::int AS version, current_setting('server_encoding') AS encoding,
			EXISTS (SELECT FROM pg_namespace WHERE nspname = 'ticketsift') AS hasschema`)
	switch {
	case err != nil:
		return err
	case server.Version < 140000:
		return setupErrorf("DATABASE_URL: the server is Postgres %d. Use 14 or later", server.Version/10000)
	case server.Encoding != "UTF8" && server.Encoding != "SQL_ASCII":
		return setupErrorf("DATABASE_URL: the database's encoding is %s, which can't hold every ticket. Create it with ENCODING 'UTF8'", server.Encoding)
	}
	setup := `CREATE TABLE IF NOT EXISTS ticketsift.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`
	if !server.HasSchema { // IF NOT EXISTS would need the right to create schemas even where there is one
		setup = `CREATE SCHEMA ticketsift;` + setup
	}
	if _, err := tx.ExecContext(ctx, setup); err != nil {
		return err
	}
	for _, name := range pending {
		script, err := migrations.Files.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, string(script)); err != nil {
			return fmt.Errorf("migration %s: %w", name, err)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO ticketsift.migrations (name) VALUES ($1)`, name); err != nil {
			return err
		}
	}
	return nil
}

// SwitchResults turns the results subject on or off for every process that serves the profile.
func (s *Store) SwitchResults(ctx context.Context, on bool) error {
	_, err := s.db.ExecContext(ctx,
		`UPDATE ticketsift.profiles SET results = $2 WHERE name = $1 AND results <> $2`, s.profile.Name, on)
	return err
}

// noRows maps a missing row to nil, for queries whose zero value is the right answer.
func noRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
