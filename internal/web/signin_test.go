package web

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"ticketsift/internal/web/auth"
)

// replica serves the same engine under other access settings. Browsers share cookies among a host's ports.
func (r *rig) replica(cfg auth.Config) string {
	server := httptest.NewUnstartedServer(nil)
	cfg.PublicURL = "http://" + server.Listener.Addr().String()
	server.Config.Handler = New(Config{Engine: r.Engine, Gate: must(auth.New(cfg))})
	server.Start()
	r.Cleanup(server.Close)
	return server.URL
}

func (p *person) signedInAt(base string) bool {
	there := *p
	there.base = base
	return there.get("/quality").url.Path == "/quality"
}

func TestNothingIsOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("t")
	p := stranger(t, r.url)
	for _, path := range []string{"/", "/next", "/quality", "/ticket?id=t"} {
		equal(t, path, p.get(path).url.Path, "/signin")
	}
	for _, path := range []string{"/", "/claim?id=t", "/ticket?id=t"} {
		equal(t, path, p.do("POST", path, url.Values{"action": {"dismiss"}, "revision": {"1"}}).url.Path, "/signin")
	}
	page := p.get("/ticket?id=t")
	for _, try := range [][2]string{{"Li", "wrong"}, {"", sharedToken}, {"MEI", sharedToken}, {"L\ni", sharedToken}} {
		equal(t, "signing in as "+try[0], page.submit("signin", "name", try[0], "token", try[1]).status, 401)
	}
	page = page.submit("signin", "name", "Li", "token", meiToken)
	equal(t, "back at", page.ticketID(), "t")
	page.submit("decide", "action", "dismiss")
	equal(t, "by", r.entry("t").Decisions[0].By, "Mei")
}

func TestRedirectsStayOnTheDesk(t *testing.T) {
	for _, next := range []string{"//other.invalid/", "https://other.invalid/", `/\other.invalid`, "///other.invalid", "javascript:x", "/signout"} {
		equal(t, next, ownPage(next), "/")
	}
}

func TestFormsFromElsewhereAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	r.addDoubtful("t")
	p := r.signedInAs("Li").get("/next")
	_, others := r.signedInAs("Wu").get("/").form("bulk")
	for _, token := range []string{"", others.Get("csrf")} {
		equal(t, "a wrong token", p.submit("decide", "action", "save", "csrf", token).status, 403)
	}
	for name, value := range map[string]string{"Sec-Fetch-Site": "cross-site", "Origin": "https://other.invalid"} {
		p.person.header = http.Header{name: {value}}
		equal(t, name, p.submit("decide", "action", "save").status, 403)
		equal(t, "sign-in", p.do("POST", "/signin", url.Values{"token": {meiToken}}).status, 403)
	}
	equal(t, "open", r.entry("t").Open, true)
}

func TestASessionLastsAsLongAsItsToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	li, mei := r.signedInAs("Li"), stranger(t, r.url)
	mei.get("/signin").submit("signin", "token", meiToken)
	onlyShared, onlyMei := r.replica(auth.Config{Token: sharedToken}), r.replica(auth.Config{Reviewers: "Mei:" + meiToken})
	equal(t, "signed in", [4]bool{li.signedInAt(onlyShared), li.signedInAt(onlyMei), mei.signedInAt(onlyShared), mei.signedInAt(onlyMei)},
		[4]bool{true, false, false, true})
}

// issuer is a local OpenID Connect provider that signs in anyone at once, with the claims that it is given.
type issuer struct {
	url, claims string
	key         *rsa.PrivateKey
	asked       url.Values
}

func newIssuer(t *testing.T) *issuer {
	i, mux := &issuer{key: must(rsa.GenerateKey(rand.Reader, 2048))}, http.NewServeMux()
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		i.asked = r.URL.Query()
		http.Redirect(w, r, i.asked.Get("redirect_uri")+"?code=c&state="+i.asked.Get("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != i.asked.Get("code_challenge") {
			http.Error(w, "wrong verifier", http.StatusBadRequest)
			return
		}
		claims := map[string]any{"iss": i.url, "aud": "desk", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": i.asked.Get("nonce")}
		check(json.Unmarshal([]byte("{"+i.claims+"}"), &claims))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"a","id_token":%q}`, oidctest.SignIDToken(i.key, "k", oidc.RS256, string(must(json.Marshal(claims)))))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	i.url = server.URL
	discovery.SetIssuer(i.url)
	return i
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	r, i := newRig(t, "ecommerce"), newIssuer(t)
	r.addDoubtful("t")
	cfg := auth.Config{OIDC: auth.OIDCConfig{Issuer: i.url, ClientID: "desk", ClientSecret: strings.Repeat("s", 32), Allow: "@Example.com, kim@example.org"}}
	base := r.replica(cfg)
	for claims, want := range map[string]bool{
		`"email":"kim@example.org"`: true, `"email":"li@example.com","email_verified":"true"`: true,
		`"email":"li@example.org"`: false, `"email":"li@notexample.com"`: false, `"email":"\u212Aim@example.org"`: false, ``: false,
		`"email":"li@example.com","email_verified":false`: false, `"email":"li@example.com","nonce":"x"`: false,
		`"email":"li@example.com","aud":"other"`: false, `"email":"li@example.com","exp":1`: false,
	} {
		p := stranger(t, base)
		i.claims = claims
		p.get("/oidc/start")
		equal(t, claims, p.signedInAt(base), want)
	}

	p := stranger(t, base)
	i.claims = `"email":"Li@example.com","email_verified":true`
	equal(t, "a callback that this browser didn't ask for", p.get(auth.CallbackPath+"?code=c&state="+i.asked.Get("state")).status, 403)
	p.get("/signin").shows("single sign-on")
	p.get("/oidc/start?next=/next").submit("decide", "action", "save")
	equal(t, "by", r.entry("t").Decisions[0].By, "li@example.com")
	equal(t, "on another replica", p.signedInAt(r.replica(cfg)), true)
	cfg.OIDC.Allow = "kim@example.org"
	equal(t, "once no longer allowed", p.signedInAt(r.replica(cfg)), false)
}
