package auth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

const secret = "secret-0123456789"

func TestUnsafeSettingsAreRefused(t *testing.T) {
	oidc := func(allow string) OIDCConfig { return OIDCConfig{"https://id.invalid", "desk", secret, allow} }
	for _, c := range []struct {
		Config
		want string
	}{
		{Config{}, "nobody could sign in"},
		{Config{Reviewers: " , "}, "nobody could sign in"},
		{Config{Token: "secret-0"}, "shorter than 16"},
		{Config{Token: strings.Repeat(" ", 20)}, "shorter than 16"},
		{Config{Reviewers: secret}, "not name:token"},
		{Config{Token: secret, Reviewers: "li:" + secret}, "someone else's"},
		{Config{Token: secret, PublicURL: "https://desk.invalid/review"}, "no path"},
		{Config{OIDC: oidc(""), PublicURL: "https://desk.invalid"}, "TICKETSIFT_OIDC_ALLOW"},
		{Config{OIDC: oidc("example.com"), PublicURL: "https://desk.invalid"}, "neither"},
		{Config{OIDC: oidc("@example.com")}, "TICKETSIFT_PUBLIC_URL"},
		{Config{Token: secret, OIDC: OIDCConfig{ClientID: "desk"}}, "TICKETSIFT_OIDC_ISSUER"},
	} {
		if _, err := New(c.Config); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret-0") {
			t.Errorf("%+v: got %v, want %q", c.Config, err, c.want)
		}
	}
}

func TestOnlyASoundCookieIsASession(t *testing.T) {
	g, err := New(Config{Token: "shared-" + secret, Reviewers: "李 梅:" + secret, PublicURL: "https://desk.invalid/"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		token, name string
		life        time.Duration
		want        bool
	}{
		{secret, "李 梅", time.Hour, true},
		{secret, "李 梅", -time.Minute, false},
		{secret, "someone else", time.Hour, false},
		{"shared-" + secret, "李 梅", time.Hour, false},
		{"", "李 梅", time.Hour, false},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		g.seal(w, r, sessionCookie, keyOf(c.token), c.life, url.Values{"name": {c.name}})
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		if err != nil || !cookie.Secure || !cookie.HttpOnly {
			t.Fatalf("cookie %v: %v", cookie, err)
		}
		if r.AddCookie(cookie); (g.Session(r) != nil) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
