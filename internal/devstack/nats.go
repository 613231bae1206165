package devstack

import (
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"ticketsift/internal/devstack/proc"
)

// NATS is a JetStream server inside this process.
type NATS struct {
	server *server.Server
	url    string
}

// StartNATS starts a server that keeps its streams and password under dir.
func StartNATS(dir string) (*NATS, error) {
	const user = "ticketsift"
	home := filepath.Join(dir, "nats")
	password, err := secret(filepath.Join(home, "password"))
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	s, err := ServeNATS(&server.Options{Port: server.RANDOM_PORT, StoreDir: home, Username: user, Password: password})
	if err != nil {
		return nil, err
	}
	u := url.URL{Scheme: "nats", User: url.UserPassword(user, password), Host: s.Addr().String()}
	return &NATS{server: s, url: u.String()}, nil
}

// ServeNATS runs a silent JetStream server on loopback and waits until it takes clients.
func ServeNATS(options *server.Options) (*server.Server, error) {
	options = options.Clone()
	options.Host, options.JetStream, options.NoSigs = proc.Loopback, true, true
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	fatal := make(fatalLog, 1)
	s.SetLogger(fatal, false, false)
	s.Start()
	for deadline := time.Now().Add(time.Minute); !s.ReadyForConnections(100 * time.Millisecond); {
		if time.Now().After(deadline) {
			fatal.Fatalf("not ready after a minute")
		}
		select {
		case err := <-fatal:
			s.Shutdown()
			return nil, fmt.Errorf("start NATS: %w", err)
		default:
		}
	}
	return s, nil
}

// URL includes the password.
func (n *NATS) URL() string { return n.url }

// Stop flushes the streams and shuts the server down.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// fatalLog keeps the first fatal message: the server reports a failed start in no other way.
type fatalLog chan error

func (l fatalLog) Fatalf(format string, v ...any) {
	select {
	case l <- fmt.Errorf(format, v...):
	default:
	}
}
func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
