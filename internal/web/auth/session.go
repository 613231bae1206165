package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	sessionCookie = "ticketsift_session"
	sessionLife   = 12 * time.Hour
)

// Session is a person who has signed in. Its cookie is signed with the credential that they
// used, so it ends when that is withdrawn.
type Session struct {
	// ID tells sessions apart, and is no secret.
	ID, Name string
	// CSRF must come back with every form.
	CSRF string
}

// SignIn starts a session for a token's holder. Only the shared token takes a name.
func (g *Gate) SignIn(w http.ResponseWriter, r *http.Request, name, token string) error {
	c := g.find(token)
	if c == nil {
		return ErrToken
	}
	if name = strings.TrimSpace(name); c.name != "" {
		name = c.name
	} else if err := g.CheckName(name); err != nil {
		return err
	}
	g.start(w, r, c.key, name)
	return nil
}

func (g *Gate) start(w http.ResponseWriter, r *http.Request, key []byte, name string) {
	g.seal(w, r, sessionCookie, key, sessionLife, url.Values{"id": {rand.Text()}, "name": {name}})
}

// SignOut removes the session from the browser.
func (g *Gate) SignOut(w http.ResponseWriter, r *http.Request) {
	g.SetCookie(w, r, sessionCookie, "", -time.Second)
}

// Session returns the request's session, or nil.
func (g *Gate) Session(r *http.Request) *Session {
	open := func(key []byte, mayBe func(name string) bool) *Session {
		v := unseal(r, sessionCookie, key)
		if v == nil || !mayBe(v.Get("name")) {
			return nil
		}
		return &Session{ID: v.Get("id"), Name: v.Get("name"), CSRF: sign(key, "csrf", v.Get("id"))}
	}
	for _, c := range g.tokens {
		// A token's holder could sign any name, so the name is checked as it was at sign-in.
		mayBe := func(name string) bool {
			return c.name == "" && g.CheckName(name) == nil || c.name != "" && name == c.name
		}
		if s := open(c.key, mayBe); s != nil {
			return s
		}
	}
	if g.oidc != nil {
		return open(g.oidc.key, g.oidc.allows)
	}
	return nil
}

// Sent reports whether a form's token is the session's.
func (s *Session) Sent(token string) bool { return hmac.Equal([]byte(token), []byte(s.CSRF)) }

// SetCookie sets a cookie that scripts can't read and other sites' forms don't send.
func (g *Gate) SetCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(g.origin, "https:") || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func sign(key []byte, purpose, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(purpose + "\x00" + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// seal puts values in a signed cookie that expires.
func (g *Gate) seal(w http.ResponseWriter, r *http.Request, cookie string, key []byte, life time.Duration, v url.Values) {
	v.Set("until", strconv.FormatInt(time.Now().Add(life).Unix(), 10))
	text := v.Encode()
	g.SetCookie(w, r, cookie, sign(key, cookie, text)+"."+text, life)
}

// unseal returns the values of a cookie that was sealed with the key and is still good, or nil.
func unseal(r *http.Request, cookie string, key []byte) url.Values {
	c, err := r.Cookie(cookie)
	if err != nil {
		return nil
	}
	signature, text, _ := strings.Cut(c.Value, ".")
	if !hmac.Equal([]byte(signature), []byte(sign(key, cookie, text))) {
		return nil
	}
	v, _ := url.ParseQuery(text)
	if until, _ := strconv.ParseInt(v.Get("until"), 10, 64); time.Now().Unix() > until {
		return nil
	}
	return v
}
