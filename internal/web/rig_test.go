package web

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html"

	"ticketsift/internal/llmtest"
	"ticketsift/internal/profile"
	"ticketsift/internal/testenv"
	"ticketsift/internal/web/auth"
	"ticketsift/internal/web/quality"
	"ticketsift/llm"
	"ticketsift/store"
	"ticketsift/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	sharedToken = "shared-token-0123456789"
	meiToken    = "mei-token-0123456789"
)

// rig is a running server on real Postgres and NATS, with a scripted provider.
type rig struct {
	testing.TB
	*Server
	url, database string
	db            *sql.DB
	model         *llmtest.Server
	// replies are by a ticket's text.
	replies sync.Map
	// events holds the latest review event's code, by ticket id.
	events sync.Map
	stop   func()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRig(t testing.TB, profileName string) *rig {
	r, p, database := &rig{TB: t}, must(profile.Load(profileName)), testenv.Database(t)
	r.database, r.db = database, must(sql.Open("postgres", database))
	t.Cleanup(func() { _ = r.db.Close() })
	s := must(store.Open(store.Config{URL: database}, p))
	t.Cleanup(func() { _ = s.Close() })
	check(s.Migrate(t.Context()))
	broker := must(worker.Connect(worker.BrokerConfig{URL: testenv.NATS(t).URL(), Profile: p.Name}))
	t.Cleanup(broker.Close)
	check(broker.Prepare(t.Context()))
	check(broker.WatchReviews(func(_ string, event []byte) {
		r.events.Store(gjson.GetBytes(event, "ticket_id").Str, gjson.GetBytes(event, "code").Str)
	}))
	r.model = llmtest.New(t, func(request llmtest.Request) llmtest.Reply {
		reply := llmtest.Reply{Refusal: "No."}
		for text, scripted := range r.replies.Range {
			if strings.Contains(request.Prompt, text.(string)) {
				reply = scripted.(llmtest.Reply)
			}
		}
		return reply
	})
	extractor := must(llm.New(llm.Config{Endpoint: llm.Endpoint{BaseURL: r.model.URL, Model: "scripted"}}, p))
	t.Cleanup(extractor.Close)
	engine := worker.New(worker.Config{Broker: broker, Store: s, Extractor: extractor})
	gate := must(auth.New(auth.Config{Token: sharedToken, Reviewers: "Mei:" + meiToken}))
	r.Server = New(Config{Engine: engine, Gate: gate, Prices: quality.Prices{Prompt: 2, Completion: 8}})

	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	r.url = "http://" + listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- r.Run(ctx, listener, engine.Serve) }()
	r.stop = sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		check(<-done)
	})
	t.Cleanup(r.stop)
	return r
}

// answer is a reply for the ecommerce profile. Below a confidence of 0.6 it goes to a person.
func answer(category, order string, confidence float64) string {
	return fmt.Sprintf(`{"category":%q,"urgency":"中","order_id":%q,"need_human":false,"confidence":%v,"summary":"摘要"}`, category, order, confidence)
}

func payload(id, text string) string {
	return string(must(json.Marshal(map[string]string{"ticket_id": id, "text": text})))
}

// add classifies a ticket. With no reply, the model refuses it.
func (r *rig) add(id, text, reply string) gjson.Result {
	r.Helper()
	if reply != "" {
		r.replies.Store(text, llmtest.Reply{Content: reply})
	}
	return r.call(http.StatusOK, "POST", "/classify", payload(id, text))
}

// addDoubtful adds tickets that wait for a person, with values that can be accepted.
func (r *rig) addDoubtful(ids ...string) {
	for i, id := range ids {
		r.add(id, fmt.Sprintf("请退货，第%d件。", i), answer("退换货", "", 0.3))
	}
}

func (r *rig) entry(id string) *store.Entry { return must(r.store.Entry(r.Context(), id)) }

func (r *rig) scalar(query string) (value string) {
	check(r.db.QueryRowContext(r.Context(), query).Scan(&value))
	return value
}

func (r *rig) awaitEvent(id, code string) {
	r.Helper()
	testenv.Eventually(r, "the event "+code, func() bool { latest, _ := r.events.Load(id); return latest == code })
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// person is a browser without scripts.
type person struct {
	testing.TB
	base   string
	client *http.Client
	header http.Header
}

func stranger(t testing.TB, base string) *person {
	return &person{t, base, &http.Client{Jar: must(cookiejar.New(nil))}, http.Header{}}
}

func (r *rig) signedInAs(name string) *person {
	p := stranger(r, r.url)
	equal(r, "after sign-in", p.get("/signin").submit("signin", "name", name, "token", sharedToken).url.Path, "/")
	return p
}

// page is where a request ended, after any redirects.
type page struct {
	*person
	status int
	url    *url.URL
	header http.Header
	source string
	root   *html.Node
}

func (p *person) do(method, path string, form url.Values) *page {
	request := must(http.NewRequestWithContext(p.Context(), method, p.base+path, strings.NewReader(form.Encode())))
	request.Header = p.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := p.client.Do(request)
	check(err)
	defer response.Body.Close()
	source := string(must(io.ReadAll(response.Body)))
	return &page{p, response.StatusCode, response.Request.URL, response.Header, source, must(html.Parse(strings.NewReader(source)))}
}

func (p *person) get(path string) *page { return p.do("GET", path, nil) }

func attr(n *html.Node, name string) (string, bool) {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val, true
	}
	return "", false
}

func textOf(n *html.Node) (text string) {
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			text += d.Data
		}
	}
	return text
}

func (p *page) shows(text string) {
	p.Helper()
	if !strings.Contains(textOf(p.root), text) {
		p.Errorf("%s (HTTP %d) does not show %q:\n%s", p.url, p.status, text, strings.Join(strings.Fields(textOf(p.root)), " "))
	}
}

func (p *page) ticketID() string { return p.url.Query().Get("id") }

// form returns a form's address and what a browser would send for it.
func (p *page) form(id string) (action string, values url.Values) {
	values = url.Values{}
	var collect func(*html.Node)
	collect = func(parent *html.Node) {
		for n := range parent.ChildNodes() {
			name, _ := attr(n, "name")
			kind, _ := attr(n, "type")
			value, _ := attr(n, "value")
			_, checked := attr(n, "checked")
			switch {
			case n.Data == "textarea":
				values.Add(name, textOf(n))
			case n.Data == "input" && name != "" && (checked || kind != "radio" && kind != "checkbox"):
				values.Add(name, value)
			case n.Data != "template":
				collect(n)
			}
		}
	}
	for n := range p.root.Descendants() {
		if got, _ := attr(n, "id"); got == id {
			action, _ = attr(n, "action")
			collect(n)
			return action, values
		}
	}
	p.Fatalf("%s (HTTP %d) has no form %s:\n%s", p.url, p.status, id, p.source)
	return "", nil
}

// submit sends a form, with pairs of name and value changed.
func (p *page) submit(id string, pairs ...string) *page {
	action, values := p.form(id)
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return p.do("POST", action, values)
}
