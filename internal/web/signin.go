package web

import (
	"errors"
	"net/http"
	"net/url"

	"go.uber.org/zap"

	"ticketsift/internal/web/auth"
)

type signInView struct {
	auth.Ways
	Next, Name, Error string
}

// SignInLink returns an address that signs in whoever opens it. The token is in the fragment,
// which a browser neither sends nor passes on.
func SignInLink(base, name, token string) string {
	return base + "/signin#" + url.Values{"name": {name}, "token": {token}}.Encode()
}

func (s *Server) showSignIn(v *visit, status int, next, message string) error {
	s.render(v, status, "signin", signInView{s.Gate.Ways(), ownPage(next), v.r.PostForm.Get("name"), message})
	return nil
}

func (s *Server) signInPage(v *visit) error {
	return s.showSignIn(v, http.StatusOK, v.Param("next"), "")
}

func (s *Server) signIn(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, minWeight)
	if err := v.r.ParseForm(); err != nil {
		return unreadable(err)
	}
	next := v.r.PostForm.Get("next")
	if err := s.Gate.SignIn(v.w, v.r, v.r.PostForm.Get("name"), v.r.PostForm.Get("token")); err != nil {
		return s.showSignIn(v, http.StatusUnauthorized, next, err.Error())
	}
	return v.redirect(ownPage(next))
}

func (s *Server) signOut(v *visit) error {
	_ = s.store.Release(v.r.Context(), v.claimant()) // or it lapses
	s.Gate.SignOut(v.w, v.r)
	return v.redirect("/signin")
}

func (s *Server) beginOIDC(v *visit) error {
	issuer, err := s.Gate.BeginOIDC(v.w, v.r, ownPage(v.Param("next")))
	if err != nil {
		return s.refuseOIDC(v, err)
	}
	return v.redirect(issuer)
}

func (s *Server) finishOIDC(v *visit) error {
	next, err := s.Gate.FinishOIDC(v.w, v.r)
	if err != nil {
		return s.refuseOIDC(v, err)
	}
	return v.redirect(next)
}

func (s *Server) refuseOIDC(v *visit, err error) error {
	if errors.Is(err, auth.ErrFlow) || errors.Is(err, auth.ErrNotAllowed) {
		return s.showSignIn(v, http.StatusForbidden, "", err.Error())
	}
	s.log.Warn("a sign-in through the OIDC issuer failed", zap.Error(err))
	return s.showSignIn(v, http.StatusBadGateway, "", "single sign-on failed. The server's log says why")
}
