package testenv

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"ticketsift/internal/devstack"
	"ticketsift/internal/devstack/proc"
)

// NATSServer is a JetStream server that one test may stop and start.
type NATSServer struct {
	t       testing.TB
	options *server.Options
	server  *server.Server
}

// NATS starts a server. It asks for no credentials unless configure says so.
func NATS(t testing.TB, configure ...func(*server.Options)) *NATSServer {
	t.Helper()
	s := &NATSServer{t: t, options: &server.Options{Port: freePort(t), StoreDir: t.TempDir()}}
	for _, change := range configure {
		change(s.options)
	}
	s.Start()
	t.Cleanup(s.Stop)
	return s
}

// URL stays the same across Stop and Start.
func (s *NATSServer) URL() string { return "nats://" + proc.Addr(s.options.Port) }

// Stop shuts the server down.
func (s *NATSServer) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Start brings the server back after Stop, with its streams.
func (s *NATSServer) Start() {
	s.t.Helper()
	started, err := devstack.ServeNATS(s.options)
	must(s.t, err)
	s.server = started
}

// Cluster is three JetStream servers.
type Cluster struct {
	t     testing.TB
	nodes []*NATSServer
}

// NATSCluster starts a cluster and waits until it can place a stream on all three nodes.
func NATSCluster(t testing.TB) *Cluster {
	t.Helper()
	ports := []int{freePort(t), freePort(t), freePort(t)}
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: proc.Addr(port)})
	}
	c := &Cluster{t: t}
	for i, port := range ports {
		c.nodes = append(c.nodes, NATS(t, func(o *server.Options) {
			o.ServerName = fmt.Sprintf("node%d", i)
			o.Cluster = server.ClusterOpts{Name: "test", Host: proc.Loopback, Port: port}
			o.Routes = routes
		}))
	}
	c.find("a leader that sees every node", func(s *server.Server) bool {
		return s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == len(ports)
	})
	return c
}

// URL lists all three nodes, separated by commas.
func (c *Cluster) URL() string {
	var urls []string
	for _, node := range c.nodes {
		urls = append(urls, node.URL())
	}
	return strings.Join(urls, ",")
}

// StopStreamLeader stops the node that leads the stream and returns it, without
// waiting for an election. Start it again before stopping another, or the cluster loses its quorum.
func (c *Cluster) StopStreamLeader(stream string) *NATSServer {
	c.t.Helper()
	node := c.find("a leader of stream "+stream, func(s *server.Server) bool {
		return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
	})
	node.Stop()
	return node
}

// StopConsumerLeader is StopStreamLeader for a consumer.
func (c *Cluster) StopConsumerLeader(stream, consumer string) *NATSServer {
	c.t.Helper()
	node := c.find("a leader of consumer "+consumer, func(s *server.Server) bool {
		return s.JetStreamIsConsumerLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream, consumer)
	})
	node.Stop()
	return node
}

func (c *Cluster) find(what string, is func(*server.Server) bool) *NATSServer {
	c.t.Helper()
	var i int
	Eventually(c.t, what, func() bool {
		i = slices.IndexFunc(c.nodes, func(n *NATSServer) bool { return n.server.Running() && is(n.server) })
		return i >= 0
	})
	return c.nodes[i]
}
