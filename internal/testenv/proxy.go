package testenv

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"ticketsift/internal/devstack/proc"
)

// TCPProxy forwards connections, and can play a network that loses everything.
type TCPProxy struct {
	listener net.Listener
	silent   atomic.Bool
	running  sync.WaitGroup
}

// Proxy starts a proxy to targetAddr, a host:port.
func Proxy(t testing.TB, targetAddr string) *TCPProxy {
	t.Helper()
	listener, err := net.Listen("tcp", proc.Addr(0))
	must(t, err)
	p := &TCPProxy{listener: listener}
	// Not t.Context: cleanups registered after ours may still use the proxy.
	ctx, cancel := context.WithCancel(context.Background())
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(ctx, client, targetAddr) })
		}
	})
	t.Cleanup(func() {
		cancel()
		must(t, listener.Close())
		p.running.Wait()
	})
	return p
}

// Addr is the host:port to connect to.
func (p *TCPProxy) Addr() string { return p.listener.Addr().String() }

// Silence(true) swallows all bytes in both directions, on open connections and
// new ones. What was swallowed is not delivered later.
func (p *TCPProxy) Silence(on bool) { p.silent.Store(on) }

func (p *TCPProxy) serve(ctx context.Context, client net.Conn, targetAddr string) {
	defer client.Close()
	target, err := new(net.Dialer).DialContext(ctx, "tcp", targetAddr)
	if err != nil {
		return
	}
	defer target.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	p.running.Go(func() {
		_, _ = io.Copy(gate{p, target}, client)
		hangUp()
	})
	p.running.Go(func() {
		_, _ = io.Copy(gate{p, client}, target)
		if !p.silent.Load() { // a silent network hides the server's hang-up too
			hangUp()
		}
	})
	<-ctx.Done()
}

type gate struct {
	proxy *TCPProxy
	to    io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	if g.proxy.silent.Load() {
		return len(b), nil
	}
	return g.to.Write(b)
}
