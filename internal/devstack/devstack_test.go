package devstack

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("want an error with %q, got %v", part, err)
	}
}

// wrongPassword checks that address is on loopback and that its password is
// kept privately in file. It returns the address with another password.
func wrongPassword(t *testing.T, address, file string) string {
	t.Helper()
	u, err := url.Parse(address)
	check(t, err)
	info, err := os.Stat(file)
	check(t, err)
	if u.Hostname() != "127.0.0.1" || info.Mode().Perm() != 0o600 {
		t.Errorf("host %s, password mode %s", u.Hostname(), info.Mode())
	}
	u.User = url.UserPassword(u.User.Username(), "wrong")
	return u.String()
}

func query(address, statement string) (result string, err error) {
	db, err := sql.Open("postgres", address)
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRow(statement).Scan(&result)
	return result, err
}

func TestPostgresIsPrivateAndKeepsItsData(t *testing.T) {
	// As root, this mode bars the server's account just as /root does.
	dir := filepath.Join(t.TempDir(), "my 数据")
	check(t, os.Mkdir(dir, 0o700))
	first, err := StartPostgres(t.Context(), dir, io.Discard)
	check(t, err)
	defer func() { check(t, first.Stop()) }()
	_, err = query(first.URL(Database), "CREATE TABLE kept AS SELECT '还没发货' AS text; SELECT ''")
	check(t, err)
	_, err = query(wrongPassword(t, first.URL(Database), filepath.Join(dir, "postgres", "password")), "SELECT ''")
	wantError(t, err, "password authentication failed")
	check(t, first.Stop())

	second, err := StartPostgres(t.Context(), dir, io.Discard)
	check(t, err)
	defer func() { check(t, second.Stop()) }()
	if got, err := query(second.URL(Database), "SELECT right(text, 2) FROM kept"); got != "发货" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestDataOfAMissingPostgresVersionIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	data := filepath.Join(dir, "postgres", "data")
	check(t, os.MkdirAll(data, 0o700))
	check(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("99\n"), 0o600))
	_, err := StartPostgres(t.Context(), dir, io.Discard)
	wantError(t, err, "made by Postgres 99")
}

func TestNATSIsPrivateAndKeepsItsStreams(t *testing.T) {
	dir := t.TempDir()
	for run := range uint64(2) {
		server, err := StartNATS(dir)
		check(t, err)
		_, err = nats.Connect(wrongPassword(t, server.URL(), filepath.Join(dir, "nats", "password")))
		wantError(t, err, "Authorization")
		conn, err := nats.Connect(server.URL())
		check(t, err)
		js, err := conn.JetStream()
		check(t, err)
		_, err = js.AddStream(&nats.StreamConfig{Name: "S"})
		check(t, err)
		if ack, err := js.Publish("S", nil); err != nil || ack.Sequence != run+1 {
			t.Errorf("run %d: %+v, %v", run, ack, err)
		}
		conn.Close()
		server.Stop()
	}
}

func TestLockAdmitsOneAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for range 2 {
		unlock, err := Lock(dir)
		check(t, err)
		_, err = Lock(dir)
		wantError(t, err, "another `ticketsift dev` is using "+dir)
		unlock()
	}
}

func TestSamplesIncludeBadOnes(t *testing.T) {
	for _, profile := range []string{"ecommerce", "saas", "custom"} {
		var unreadable, empty int
		samples := Samples(profile)
		for _, payload := range samples {
			var message struct{ Text string }
			if json.Unmarshal(payload, &message) != nil {
				unreadable++
			} else if message.Text == "" {
				empty++
			}
		}
		if len(samples) != 12 || unreadable != 1 || empty != 1 {
			t.Errorf("%s: %d samples, %d unreadable, %d empty", profile, len(samples), unreadable, empty)
		}
	}
}
