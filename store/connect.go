package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

const poolSize = 8

// openPool returns errors that follow the setting's name and never quote its value, which holds a password.
func openPool(url string, timeout time.Duration) (*sqlx.DB, error) {
	const example = "Use the form postgres://user:password@host:5432/database?sslmode=require"
	if url == "" {
		return nil, errors.New("is not set. " + example + ", or run `ticketsift dev`, which starts its own")
	}
	cfg, err := pq.NewConfig(url)
	if err != nil || (strings.Contains(url, "://") && !strings.HasPrefix(url, "postgres")) {
		return nil, errors.New("is not a Postgres URL. " + example)
	}
	// One round trip for each statement. Without it, a pooler in transaction mode may
	// run the second half of a statement on another client's connection.
	cfg.BinaryParameters = true
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, min(timeout, 10*time.Second))
	cfg.FallbackApplicationName = "ticketsift"
	if len(cfg.Multi) > 0 {
		cfg.TargetSessionAttrs = cmp.Or(cfg.TargetSessionAttrs, pq.TargetSessionAttrsReadWrite)
	}
	connector, err := pq.NewConnectorConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("can't be used: %w", err)
	}
	connector.Dialer(dialer{timeout})
	db := sqlx.NewDb(sql.OpenDB(connector), "postgres")
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	db.SetConnMaxLifetime(10 * time.Minute)
	return db, nil
}

// explainConnect turns the errors that only a change of settings can mend into a SetupError.
func explainConnect(err error) error {
	switch e := pq.As(err); {
	case errors.Is(err, pq.ErrSSLNotSupported):
		return setupErrorf("DATABASE_URL: the server has no TLS. Add ?sslmode=disable if the network is trusted")
	case e == nil:
		return err
	case e.Code.Class() == "28", e.Code == "3D000":
		return setupErrorf("DATABASE_URL: %s. Check its user, password and database", e.Message)
	case e.Code == "42501":
		return setupErrorf("DATABASE_URL: %s. Grant that to the role, or run `ticketsift migrate` as the database's owner", e.Message)
	}
	return err
}

// dialer puts deadlines on the socket, because lib/pq can't interrupt a read from a silent server.
type dialer struct{ timeout time.Duration }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, d.timeout)
}

func (d dialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn, d.timeout}, nil
}

type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(b []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

func (c impatientConn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}
