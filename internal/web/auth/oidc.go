package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// CallbackPath, after the public URL, is the redirect URI to register with the issuer.
const CallbackPath = "/oidc/callback"

const flowCookie = "ticketsift_oidc"

// OIDCConfig names an OpenID Connect issuer and a confidential client of it.
type OIDCConfig struct {
	Issuer, ClientID, ClientSecret string
	// Allow lists email addresses and @domains, separated by commas.
	Allow string
}

// Why a sign-in through the issuer was refused.
var (
	ErrFlow       = errors.New("the sign-in has expired, or was begun in another browser")
	ErrNotAllowed = errors.New("the account has no verified email address that is allowed")
)

type provider struct {
	OIDCConfig
	redirect string
	allow    []string
	key      []byte
	client   *http.Client
	// discovered is filled at the first sign-in, so that an issuer's outage doesn't stop the API.
	discovered atomic.Pointer[oidc.Provider]
}

func newProvider(cfg OIDCConfig, origin string) (*provider, error) {
	p := &provider{
		OIDCConfig: cfg, redirect: origin + CallbackPath, allow: split(strings.ToLower(cfg.Allow)),
		key: keyOf(cfg.Issuer + "\x00" + cfg.ClientID + "\x00" + cfg.ClientSecret), client: &http.Client{Timeout: 10 * time.Second},
	}
	switch u, err := url.Parse(cfg.Issuer); {
	case err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "":
		return nil, errors.New("TICKETSIFT_OIDC_ISSUER must be the issuer's URL, such as https://accounts.google.com")
	case cfg.ClientID == "":
		return nil, errors.New("TICKETSIFT_OIDC_CLIENT_ID is not set")
	case len(cfg.ClientSecret) < MinToken:
		return nil, fmt.Errorf("TICKETSIFT_OIDC_CLIENT_SECRET must have at least %d characters, since it also signs sessions", MinToken)
	case len(p.allow) == 0:
		return nil, errors.New("TICKETSIFT_OIDC_ALLOW is not set. List who may sign in, such as li@example.com,@support.example.com")
	case origin == "":
		return nil, errors.New("TICKETSIFT_PUBLIC_URL is not set, and the OIDC issuer needs it to send people back")
	}
	for _, entry := range p.allow {
		if strings.Count(entry, "@") != 1 || strings.HasSuffix(entry, "@") || strings.ContainsAny(entry, "* ") {
			return nil, fmt.Errorf("TICKETSIFT_OIDC_ALLOW: %q is neither an email address nor @domain", entry)
		}
	}
	return p, nil
}

func (p *provider) allows(email string) bool {
	at := strings.LastIndex(email, "@")
	return at > 0 && slices.ContainsFunc(p.allow, func(entry string) bool {
		// Equal lengths keep a look-alike such as the Kelvin sign from folding into a listed address.
		same := func(s string) bool { return len(s) == len(entry) && strings.EqualFold(s, entry) }
		return same(email) || same(email[at:])
	})
}

func (p *provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	issuer := p.discovered.Load()
	if issuer == nil {
		var err error
		if issuer, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.Issuer); err != nil {
			return nil, nil, fmt.Errorf("reading the issuer's configuration: %w", err)
		}
		p.discovered.Store(issuer)
	}
	return issuer, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: issuer.Endpoint(), RedirectURL: p.redirect,
		Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// BeginOIDC returns the issuer's page to send the browser to. FinishOIDC later returns next.
func (g *Gate) BeginOIDC(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	_, client, err := g.oidc.discover(r.Context())
	if err != nil {
		return "", err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	g.seal(w, r, flowCookie, g.oidc.key, 15*time.Minute,
		url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}})
	return client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// FinishOIDC handles the issuer's answer, and starts a session under the person's email address.
func (g *Gate) FinishOIDC(w http.ResponseWriter, r *http.Request) (next string, err error) {
	flow, answer := unseal(r, flowCookie, g.oidc.key), r.URL.Query()
	if flow == nil || flow.Get("state") != answer.Get("state") {
		return "", ErrFlow
	}
	g.SetCookie(w, r, flowCookie, "", -time.Second)
	if answer.Has("error") {
		return "", fmt.Errorf("the issuer answered %.60q", answer.Get("error"))
	}
	email, err := g.oidc.identify(oidc.ClientContext(r.Context(), g.oidc.client), answer.Get("code"), flow)
	if err != nil {
		return "", err
	}
	g.start(w, r, g.oidc.key, email)
	return flow.Get("next"), nil
}

// identify trades a code for the email address of a person who is allowed in.
func (p *provider) identify(ctx context.Context, code string, flow url.Values) (string, error) {
	issuer, client, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	token, err := client.Exchange(ctx, code, oauth2.VerifierOption(flow.Get("verifier")))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text may echo the request
		return "", fmt.Errorf("the issuer refused the code: %s %.60q", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return "", err
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := issuer.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", err
	} else if id.Nonce != flow.Get("nonce") {
		return "", ErrFlow
	}
	var claims struct {
		Email string `json:"email"`
		// Verified is a boolean, a string at some issuers, and absent at those that manage their own addresses.
		Verified any `json:"email_verified"`
	}
	if err := id.Claims(&claims); err != nil {
		return "", err
	}
	if claims.Email == "" && issuer.UserInfoEndpoint() != "" { // the standard lets an issuer give it only there
		info, err := issuer.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil {
			return "", err
		} else if info.Subject != id.Subject {
			return "", ErrNotAllowed
		} else if err := info.Claims(&claims); err != nil {
			return "", err
		}
	}
	if (claims.Verified != nil && fmt.Sprint(claims.Verified) != "true") || !p.allows(claims.Email) {
		return "", ErrNotAllowed
	}
	return strings.ToLower(claims.Email), nil
}
