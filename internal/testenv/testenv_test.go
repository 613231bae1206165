package testenv

import (
	"database/sql"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestMain(m *testing.M) { Main(m) }

func open(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("postgres", url)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestDatabasesAreSeparate(t *testing.T) {
	for range 2 {
		_, err := open(t, Database(t)).Exec("CREATE TABLE once ()")
		must(t, err)
	}
}

func TestPostgresKeepsCommitsThroughACrash(t *testing.T) {
	server := Postgres(t)
	db := open(t, server.URL())
	_, err := db.Exec("CREATE TABLE kept AS SELECT 7 AS n")
	must(t, err)
	server.Crash()
	if db.Ping() == nil {
		t.Fatal("a crashed server answered")
	}
	server.Start()
	var n int
	if err := db.QueryRow("SELECT n FROM kept").Scan(&n); err != nil || n != 7 {
		t.Fatalf("got %d, %v", n, err)
	}
}

func TestPgBouncerSharesThreeBackends(t *testing.T) {
	db := open(t, PgBouncer(t, Database(t)))
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			var backends int
			err := db.QueryRow("SELECT count(*) FROM pg_stat_activity, pg_sleep(0.05) WHERE datname = current_database() AND backend_type = 'client backend'").Scan(&backends)
			if err != nil || backends > 3 {
				t.Errorf("%d backends, %v", backends, err)
			}
		})
	}
	clients.Wait()
}

func jetStream(t *testing.T, url string, replicas int) nats.JetStreamContext {
	t.Helper()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := conn.JetStream()
	must(t, err)
	_, err = js.AddStream(&nats.StreamConfig{Name: "S", Replicas: replicas})
	must(t, err)
	_, err = js.Publish("S", []byte("kept"))
	must(t, err)
	return js
}

func TestNATSKeepsStreamsThroughARestart(t *testing.T) {
	server := NATS(t)
	js := jetStream(t, server.URL(), 1)
	server.Stop()
	server.Start()
	Eventually(t, "the message", func() bool {
		msg, err := js.GetMsg("S", 1, nats.MaxWait(time.Second))
		return err == nil && string(msg.Data) == "kept"
	})
}

func TestClusterElectsNewLeaders(t *testing.T) {
	cluster := NATSCluster(t)
	js := jetStream(t, cluster.URL(), 3)
	_, err := js.AddConsumer("S", &nats.ConsumerConfig{Durable: "C", AckPolicy: nats.AckExplicitPolicy})
	must(t, err)

	stopped := cluster.StopStreamLeader("S")
	Eventually(t, "another stream leader", func() bool {
		info, err := js.StreamInfo("S", nats.MaxWait(time.Second))
		return err == nil && info.State.Msgs == 1 && info.Cluster.Leader != "" && info.Cluster.Leader != stopped.options.ServerName
	})
	stopped.Start()
	stopped = cluster.StopConsumerLeader("S", "C")
	Eventually(t, "another consumer leader", func() bool {
		info, err := js.ConsumerInfo("S", "C", nats.MaxWait(time.Second))
		return err == nil && info.Cluster.Leader != "" && info.Cluster.Leader != stopped.options.ServerName
	})
}

func TestProxySwallowsBytesWhileSilent(t *testing.T) {
	proxy := Proxy(t, strings.TrimPrefix(NATS(t).URL(), "nats://"))
	greeting := func(wait time.Duration) error {
		conn, err := net.Dial("tcp", proxy.Addr())
		must(t, err)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(wait)))
		_, err = io.ReadFull(conn, make([]byte, len("INFO")))
		return err
	}
	proxy.Silence(true)
	if err := greeting(200 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("want a time-out, got %v", err)
	}
	proxy.Silence(false)
	must(t, greeting(time.Minute))
}
