package devstack

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/cenkalti/backoff/v4"
	"github.com/lib/pq"

	"ticketsift/internal/devstack/proc"
)

// Database is the database that StartPostgres makes ready, beside "postgres".
const Database = "ticketsift"

const postgresUser = "ticketsift"

// Postgres is a private Postgres server.
type Postgres struct {
	bin      string // holds initdb and postgres
	home     string // holds data/ and password
	password string
	port     int
	scratch  bool
	process  *proc.Process
}

// StartPostgres starts a server that keeps its data and password under dir.
// It downloads Postgres if none is installed, and tells progress so.
func StartPostgres(ctx context.Context, dir string, progress io.Writer) (*Postgres, error) {
	p := &Postgres{}
	if err := p.open(ctx, dir, progress); err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	if err := p.CreateDatabase(ctx, Database); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// StartScratchPostgres starts a server for tests: it never waits for the disk,
// so its data survives a crash of the server but not of the machine.
func StartScratchPostgres(ctx context.Context, dir string, progress io.Writer) (*Postgres, error) {
	p := &Postgres{scratch: true}
	if err := p.open(ctx, dir, progress); err != nil {
		return nil, fmt.Errorf("start Postgres: %w", err)
	}
	return p, nil
}

func (p *Postgres) open(ctx context.Context, dir string, progress io.Writer) (err error) {
	if p.home, err = filepath.Abs(filepath.Join(dir, "postgres")); err != nil {
		return err
	}
	if p.password, err = secret(filepath.Join(p.home, "password")); err != nil {
		return err
	}
	version, err := os.ReadFile(filepath.Join(p.home, "data", "PG_VERSION"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	major, _ := strconv.Atoi(strings.TrimSpace(string(version))) // 0 on the first run
	if p.bin, err = postgresBin(ctx, major, progress); err != nil {
		return err
	}
	if len(version) == 0 {
		if err := p.initialise(ctx); err != nil {
			return err
		}
	}
	if p.port, err = proc.FreePort(); err != nil {
		return err
	}
	// If the last run was killed a moment ago, its server is still shutting down.
	return retry(ctx, func() error {
		err := p.Start(ctx)
		if err != nil && !strings.Contains(err.Error(), "postmaster.pid") {
			return backoff.Permanent(err)
		}
		return err
	})
}

// initialise builds the cluster under another name, so that an interrupted
// first run leaves nothing that looks finished.
func (p *Postgres) initialise(ctx context.Context) error {
	draft := filepath.Join(p.home, "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	err := p.run("initdb", func(cmd *exec.Cmd, home string) error {
		cmd.Args = append(cmd.Args, "-D", home+"/draft", "--pwfile", home+"/password",
			"-U", postgresUser, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C")
		if p.scratch {
			cmd.Args = append(cmd.Args, "--no-sync")
		}
		return proc.Run(ctx, cmd)
	})
	if err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(p.home, "data"))
}

// Start starts the server again after Stop or Crash, at the same address.
func (p *Postgres) Start(ctx context.Context) error {
	err := p.run("postgres", func(cmd *exec.Cmd, home string) (err error) {
		cmd.Args = append(cmd.Args, "-D", home+"/data", "-h", proc.Loopback, "-p", strconv.Itoa(p.port), "-k", "")
		if p.scratch {
			cmd.Args = append(cmd.Args, "--fsync=off", "--full_page_writes=off", "--max_connections=300")
		}
		// SIGINT is Postgres's fast shutdown; SIGTERM would wait for every client.
		p.process, err = proc.Start(cmd, syscall.SIGINT)
		return err
	})
	if err != nil {
		return err
	}
	return p.process.Await(ctx, func(ctx context.Context) error { return p.exec(ctx, "SELECT") })
}

// run prepares one of Postgres's programs and hands it to launch, with the
// path by which that program can reach p.home.
func (p *Postgres) run(program string, launch func(cmd *exec.Cmd, home string) error) error {
	cmd := exec.Command(filepath.Join(p.bin, program))
	// The user's PG* variables and API keys are no business of this server.
	cmd.Env = []string{"LC_ALL=C", "PATH=/usr/bin:/bin", "TZ=UTC"}
	if err := proc.DropRoot(cmd, p.home, filepath.Join(p.home, "password")); err != nil {
		return err
	}
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		return launch(cmd, p.home)
	}
	// The ordinary account may be barred from a parent such as /root. An
	// inherited descriptor lets it into this one directory and opens no other.
	home, err := os.Open(p.home)
	if err != nil {
		return err
	}
	defer home.Close()
	cmd.ExtraFiles = []*os.File{home}
	return launch(cmd, "/proc/self/fd/3")
}

// URL is the address of a database on this server, with the password.
func (p *Postgres) URL(database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(postgresUser, p.password),
		Host: proc.Addr(p.port), Path: database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// CreateDatabase creates the database unless it exists.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) error {
	const duplicateDatabase = "42P04"
	err := p.exec(ctx, "CREATE DATABASE "+pq.QuoteIdentifier(name))
	if refusal, ok := errors.AsType[*pq.Error](err); err == nil || ok && refusal.Code == duplicateDatabase {
		return nil
	}
	return fmt.Errorf("create database %s: %w", name, err)
}

func (p *Postgres) exec(ctx context.Context, statement string) error {
	db, err := sql.Open("postgres", p.URL("postgres")+"&connect_timeout=10")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

// Stop shuts the server down cleanly, disconnecting its clients.
func (p *Postgres) Stop() error { return p.process.Stop() }

// Crash ends the server with no checkpoint, so the next Start has to recover.
func (p *Postgres) Crash() error { return p.process.StopWith(syscall.SIGQUIT) }
