package worker

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"ticketsift/internal/testenv"
)

// endure breaks something while calls are under way, and mends it once the engine has paused.
// Nothing new may be paid for in between, and nothing twice.
func (r *rig) endure(sabotage, mend func()) {
	r.Helper()
	release := r.holdReplies()
	r.sendNew(300)
	e, _ := r.work()
	r.awaitCalls(32)
	sabotage()
	release()
	testenv.Eventually(r, "the pause", func() bool { return e.pauses.any() && e.Extractor.Pace().InFlight == 0 })
	calls := r.provider.Calls()
	time.Sleep(300 * time.Millisecond) // there is no event for something that doesn't happen
	want(r, "calls during the pause", r.provider.Calls()-calls, 0)
	r.check(e.Live())
	mend()
	r.wantAllOK()
	want(r, "calls", r.provider.Calls(), 300)
}

func TestPostgresCrashes(t *testing.T) {
	t.Parallel()
	postgres := testenv.Postgres(t)
	newRigOn(t, testenv.NATS(t).URL(), postgres.URL()).endure(postgres.Crash, postgres.Start)
}

func TestPostgresFallsSilent(t *testing.T) {
	r := newRig(t)
	direct := must(url.Parse(r.databaseURL))
	proxy := testenv.Proxy(t, direct.Host)
	direct.Host = proxy.Addr()
	r.databaseURL, r.storeTimeout = direct.String(), 5*time.Second
	r.endure(func() { proxy.Silence(true) }, func() { proxy.Silence(false) })
}

func TestPostgresBecomesAStandby(t *testing.T) {
	t.Parallel()
	postgres := testenv.Postgres(t)
	r := newRigOn(t, testenv.NATS(t).URL(), postgres.URL())
	r.endure(func() {
		r.exec(`DO $$ BEGIN EXECUTE format('COPY (SELECT) TO %L', current_setting('data_directory') || '/standby.signal'); END $$`)
		postgres.Crash()
		postgres.Start()
	}, func() {
		testenv.Eventually(t, "the promotion", func() bool {
			_, err := r.db.ExecContext(t.Context(), `SELECT pg_promote()`)
			return err == nil
		})
	})
}

// After a failover the sessions that were open stay read-only, and only new ones reach the new primary.
func TestSessionsOnTheOldPrimaryAreDropped(t *testing.T) {
	r := newRig(t)
	r.endure(func() {
		r.exec(`CREATE TABLE failover AS SELECT timestamptz 'infinity' AS at;
			CREATE FUNCTION old_primary() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF (SELECT backend_start < at FROM pg_stat_activity, failover WHERE pid = pg_backend_pid()) THEN
					RAISE read_only_sql_transaction;
				END IF;
				RETURN NULL;
			END $$;
			CREATE TRIGGER old_primary BEFORE INSERT ON ticketsift.tickets EXECUTE FUNCTION old_primary()`)
	}, func() { r.exec(`UPDATE failover SET at = now()`) })
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	direct := testenv.Database(t)
	r := newRigOn(t, testenv.NATS(t).URL(), testenv.PgBouncer(t, direct))
	r.work()
	r.work()
	r.work()
	for range 10 {
		r.sendNew(60)
		r.send("not a ticket")
	}
	r.wantAllOK()
	want(t, "calls", r.provider.Calls(), 600)
	want(t, "events", len(r.messages(r.broker.cfg.Review)), 10)
}

func TestNATSRestarts(t *testing.T) {
	t.Parallel()
	broker := testenv.NATS(t)
	newRigOn(t, broker.URL(), testenv.Database(t)).endure(broker.Stop, broker.Start)
}

func TestConsumerAndStreamsAreDeleted(t *testing.T) {
	r := newRig(t)
	r.work()
	r.sendNew(50)
	r.wantAllOK()
	r.check(r.broker.js.DeleteConsumer(t.Context(), "TICKETS", r.broker.cfg.Consumer))
	r.sendNew(50)
	r.wantAllOK()
	r.check(errors.Join(r.broker.js.DeleteStream(t.Context(), "TICKETS"), r.broker.js.DeleteStream(t.Context(), "TICKETS_REVIEW")))
	r.sendNew(50)
	r.wantAllOK()
	want(t, "calls", r.provider.Calls(), 150)
	r.send(payload("t1", "")) // at a lower sequence than the row's, and yet later
	r.settle()
	want(t, "events", r.announced("t1"), "empty_input")
}

func TestClusterLosesItsLeaders(t *testing.T) {
	t.Parallel()
	cluster := testenv.NATSCluster(t)
	r := newRigOn(t, cluster.URL(), testenv.Database(t))
	want(t, "replicas", must(r.broker.inputStream(t.Context())).CachedInfo().Config.Replicas, 3)
	release := r.holdReplies()
	r.sendNew(300)
	r.work()
	r.awaitCalls(32)
	node := cluster.StopConsumerLeader("TICKETS", r.broker.cfg.Consumer)
	release()
	testenv.Eventually(t, "progress", func() bool { return r.count("true") > 100 })
	node.Start()
	r.wantAllOK()
	cluster.StopStreamLeader("TICKETS")
	testenv.Eventually(t, "a publish", func() bool {
		_, err := r.broker.js.Publish(t.Context(), r.broker.InputSubject(), []byte(payload("after", "")))
		return err == nil
	})
	testenv.Eventually(t, "its row", func() bool { return r.count("ticket_id = 'after'") == 1 })
	want(t, "calls", r.provider.Calls(), 300)
}

func TestStreamsThatExistAreUsedAsTheyAre(t *testing.T) {
	t.Parallel()
	b := must(Connect(BrokerConfig{URL: testenv.NATS(t).URL(), Profile: "p"}))
	defer b.Close()
	config := jetstream.StreamConfig{Name: "TICKETS", Subjects: []string{"other"}, MaxAge: time.Hour, Retention: jetstream.WorkQueuePolicy}
	must(b.js.CreateStream(t.Context(), config))
	if err := b.Prepare(t.Context()); !errors.As(err, new(SetupError)) {
		t.Errorf("a stream without our subject: %v", err)
	}
	config.Subjects = []string{"tickets.*.p"}
	must(b.js.UpdateStream(t.Context(), config))
	if err := b.Prepare(t.Context()); err == nil || !strings.Contains(err.Error(), "TICKETS_REVIEW") {
		t.Errorf("a stream that would swallow the review subject: %v", err)
	}
	config.Subjects = []string{"tickets.in.*"}
	must(b.js.UpdateStream(t.Context(), config))
	if err := b.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	want(t, "risks in theirs", len(retentionRisks(must(b.inputStream(t.Context())).CachedInfo().Config)), 2)
	want(t, "risks in ours", len(retentionRisks(must(b.js.Stream(t.Context(), "TICKETS_REVIEW")).CachedInfo().Config)), 0)
}

func TestNATSCredentials(t *testing.T) {
	t.Parallel()
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	certified := httptest.NewTLSServer(nil) // for its certificate, which is valid for loopback
	certified.Close()
	ca := file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}))

	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	system := must(must(nkeys.CreateAccount()).PublicKey())
	accountClaims := jwt.NewAccountClaims(must(account.PublicKey()))
	accountClaims.Limits.DiskStorage = -1
	resolver := &server.MemAccResolver{}
	if err := errors.Join(resolver.Store(accountClaims.Subject, must(accountClaims.Encode(operator))),
		resolver.Store(system, must(jwt.NewAccountClaims(system).Encode(operator)))); err != nil {
		t.Fatal(err)
	}
	creds := file(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed()))))

	for name, c := range map[string]struct {
		server func(*server.Options)
		client BrokerConfig
	}{
		"token": {func(o *server.Options) { o.Authorization = "s3cret" }, BrokerConfig{Token: "s3cret"}},
		"TLS": {func(o *server.Options) {
			o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: certified.TLS.Certificates}, 10
		}, BrokerConfig{CA: ca}},
		"credentials file": {func(o *server.Options) {
			o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{must(operator.PublicKey())}, resolver, system
		}, BrokerConfig{Creds: creds}},
	} {
		c.client.URL, c.client.Profile = testenv.NATS(t, c.server).URL(), "p"
		if _, err := Connect(BrokerConfig{URL: c.client.URL}); !errors.As(err, new(SetupError)) {
			t.Errorf("without the %s: %v", name, err)
		}
		b, err := Connect(c.client)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if err := b.Prepare(t.Context()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		b.Close()
	}
}
