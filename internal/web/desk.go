package web

import (
	"bytes"
	"embed"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"ticketsift/internal/web/auth"
	"ticketsift/store"
)

//go:embed static templates
var files embed.FS

// visit is one request to the desk, and what every page's frame shows of it.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// Session is nil until the person has signed in.
	Session     *auth.Session
	Profile     string
	Lang, Theme string
}

func (s *Server) routeDesk() {
	sameOrigin := http.NewCrossOriginProtection()
	if origin := s.Gate.Origin(); origin != "" {
		_ = sameOrigin.AddTrustedOrigin(origin) // the gate has checked its form
	}
	open := func(pattern string, handle func(*visit) error) {
		s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{w: w, r: r, Session: s.Gate.Session(r), Profile: s.store.Profile().Name, Lang: languageOf(r), Theme: themeOf(r)}
			var err error = errForeignForm
			if sameOrigin.Check(r) == nil {
				err = handle(v)
			}
			if err != nil {
				p := s.explain(w, r, err)
				s.render(v, p.status, "problem", p)
			}
		})
	}
	open("GET /signin", s.signInPage)
	open("POST /signin", s.signIn)
	open("GET /prefer", s.prefer)
	if s.Gate.Ways().OIDC {
		open("GET /oidc/start", s.beginOIDC)
		open("GET "+auth.CallbackPath, s.finishOIDC)
	}
	open("GET /{$}", s.signedIn(s.queuePage))
	open("POST /{$}", s.signedIn(s.decideMany))
	open("GET /next", s.signedIn(s.nextTicket))
	open("GET /ticket", s.signedIn(s.ticketPage))
	open("POST /ticket", s.signedIn(s.decideOne))
	open("POST /claim", s.signedIn(s.renewClaim))
	open("GET /quality", s.signedIn(s.qualityPage))
	open("POST /signout", s.signedIn(s.signOut))
	open("/", func(*visit) error {
		return &problem{status: http.StatusNotFound, Code: "not_found", Message: "there is no such page"}
	})
	s.mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == assetVersion {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		}
		http.ServeFileFS(w, r, files, r.URL.Path)
	})
}

var errForeignForm = &problem{status: http.StatusForbidden, Code: "forbidden",
	Message: "the form came from another site or an earlier session. Reload the page and try again"}

// signedIn sends strangers to the sign-in page, and reads a form only if it has the session's token.
func (s *Server) signedIn(handle func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		if v.Session == nil {
			return v.redirect("/signin?" + url.Values{"next": {v.Here()}}.Encode())
		}
		return s.admit(v.r, func() error {
			if v.r.Method != http.MethodPost {
				return handle(v)
			}
			if err := v.r.ParseForm(); err != nil {
				return unreadable(err)
			} else if !v.Session.Sent(v.r.PostForm.Get("csrf")) {
				return errForeignForm
			}
			return handle(v)
		})
	}
}

func (s *Server) render(v *visit, status int, name string, page any) {
	var out bytes.Buffer
	err := pages()[v.Lang][name].Execute(&out, struct {
		*visit
		Name string
		Page any
	}{v, name, page})
	if err != nil {
		s.log.Error("a page could not be drawn", zap.String("page", name), zap.Error(err))
		http.Error(v.w, "The page could not be drawn.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(out.Bytes()) // it fails only if the browser has gone
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) claimant() store.Claimant {
	return store.Claimant{Session: v.Session.ID, Name: v.Session.Name}
}

// Here is the address to come back to.
func (v *visit) Here() string { return ownPage(v.r.URL.RequestURI()) }

// ownPage returns an address if it is one of the desk's pages, and else the queue's.
func ownPage(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme+u.Host != "" || !slices.Contains([]string{"/", "/ticket", "/next", "/quality", "/signin"}, u.Path) {
		return "/"
	}
	return (&url.URL{Path: u.Path, RawQuery: u.RawQuery}).String()
}

// Link returns the address of a page with the request's filter, and with pairs of name and value set or cleared.
func (v *visit) Link(path string, pairs ...string) string {
	query := url.Values{}
	for name, values := range v.r.URL.Query() {
		if slices.Contains(filterParams, name) {
			query[name] = given(values)
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		query[pair[0]] = given(pair[1:])
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// Param returns a parameter of the address.
func (v *visit) Param(name string) string { return v.r.URL.Query().Get(name) }

// Count returns a parameter that is a number, or 0.
func (v *visit) Count(name string) int {
	n, _ := strconv.Atoi(v.Param(name))
	return n
}

// given drops the empty values, which is what a form sends for "any".
func given(values []string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

const (
	langCookie  = "ticketsift_lang"
	themeCookie = "ticketsift_theme"
)

var themes = []string{"light", "dark"}

func themeOf(r *http.Request) string {
	if c, err := r.Cookie(themeCookie); err == nil && slices.Contains(themes, c.Value) {
		return c.Value
	}
	return ""
}

// prefer remembers a language or a theme.
func (s *Server) prefer(v *visit) error {
	const year = 365 * 24 * time.Hour
	if lang := v.Param("lang"); slices.Contains(languages, lang) {
		s.Gate.SetCookie(v.w, v.r, langCookie, lang, year)
	}
	if theme := v.Param("theme"); slices.Contains(themes, theme) {
		s.Gate.SetCookie(v.w, v.r, themeCookie, theme, year)
	}
	return v.redirect(ownPage(v.Param("next")))
}

// refused reports whether a decision was turned down, as against not heard.
func refused(err error) bool {
	return errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotFound) || errors.As(err, new(store.InvalidDecision))
}
