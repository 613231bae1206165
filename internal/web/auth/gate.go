// Package auth decides who is asking: a program with a bearer token, or a person with a session.
// It keeps no state, so any replica with the same settings gives the same answer.
package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MinToken is the length of the shortest token, in characters.
	MinToken = 16
	// MaxName is the length of the longest name, in characters.
	MaxName = 100
)

// Config holds the ways to authenticate. At least one must be set.
type Config struct {
	// Token is shared: whoever holds it gives their own name.
	Token string
	// Reviewers is a list of name:token, separated by commas or line breaks.
	Reviewers string
	OIDC      OIDCConfig
	// PublicURL is the address that people's browsers use.
	PublicURL string
}

// Gate checks credentials. It is safe for concurrent use.
type Gate struct {
	tokens []credential
	oidc   *provider
	origin string
}

// credential is a token's hash, with its holder's name unless it is the shared one.
type credential struct {
	name string
	key  []byte
}

// New checks the configuration, without contacting anything. Its errors never quote a secret.
func New(cfg Config) (*Gate, error) {
	g := new(Gate)
	if cfg.PublicURL != "" {
		u, err := url.Parse(cfg.PublicURL)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || strings.Trim(u.Path, "/") != "" {
			return nil, errors.New("TICKETSIFT_PUBLIC_URL must be a scheme and a host with no path, such as https://review.example.com")
		}
		g.origin = u.Scheme + "://" + u.Host
	}
	if cfg.Token != "" {
		if err := g.add("", cfg.Token); err != nil {
			return nil, fmt.Errorf("TICKETSIFT_TOKEN %w", err)
		}
	}
	for i, entry := range split(cfg.Reviewers) {
		name, token, found := strings.Cut(entry, ":")
		if name = strings.TrimSpace(name); !found || !validName(name) {
			return nil, fmt.Errorf("TICKETSIFT_REVIEWERS: entry %d is not name:token", i+1)
		}
		if err := g.add(name, token); err != nil {
			return nil, fmt.Errorf("TICKETSIFT_REVIEWERS: the token of entry %d %w", i+1, err)
		}
	}
	if cfg.OIDC != (OIDCConfig{}) {
		var err error
		if g.oidc, err = newProvider(cfg.OIDC, g.origin); err != nil {
			return nil, err
		}
	}
	if len(g.tokens) == 0 && g.oidc == nil {
		return nil, errors.New("nobody could sign in. Set TICKETSIFT_TOKEN (make one with `openssl rand -hex 24`), TICKETSIFT_REVIEWERS or TICKETSIFT_OIDC_ISSUER")
	}
	return g, nil
}

func split(list string) (entries []string) {
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (g *Gate) add(name, token string) error {
	if utf8.RuneCountInString(strings.TrimSpace(token)) < MinToken {
		return fmt.Errorf("is shorter than %d characters. Make one with `openssl rand -hex 24`", MinToken)
	}
	if g.find(token) != nil {
		return errors.New("is also someone else's. Give each their own")
	}
	g.tokens = append(g.tokens, credential{name, keyOf(token)})
	return nil
}

func keyOf(secret string) []byte {
	sum := sha256.Sum256([]byte(strings.TrimSpace(secret)))
	return sum[:]
}

func (g *Gate) find(token string) *credential {
	key := keyOf(token)
	if i := slices.IndexFunc(g.tokens, func(c credential) bool { return hmac.Equal(c.key, key) }); i >= 0 {
		return &g.tokens[i]
	}
	return nil
}

func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && utf8.RuneCountInString(name) <= MaxName &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// Why a token and a name were refused.
var (
	ErrToken     = errors.New("the token is not valid")
	ErrName      = fmt.Errorf("give a name of at most %d characters", MaxName)
	ErrNameTaken = errors.New("that name belongs to a reviewer who signs in another way")
)

// CheckName says whether a holder of the shared token may go by a name.
func (g *Gate) CheckName(name string) error {
	switch {
	case !validName(name):
		return ErrName
	case slices.ContainsFunc(g.tokens, func(c credential) bool { return strings.EqualFold(c.name, name) }),
		g.oidc != nil && g.oidc.allows(name):
		return ErrNameTaken
	}
	return nil
}

// Bearer reports whether a request has a valid bearer token, and whose. The shared token has no name.
func (g *Gate) Bearer(r *http.Request) (name string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if c := g.find(token); c != nil && strings.EqualFold(scheme, "Bearer") {
		return c.name, true
	}
	return "", false
}

// Ways says how people can sign in.
type Ways struct{ Token, SharedToken, OIDC bool }

// Ways returns the ways that are set up.
func (g *Gate) Ways() Ways {
	return Ways{len(g.tokens) > 0, len(g.tokens) > 0 && g.tokens[0].name == "", g.oidc != nil}
}

// Origin is the public URL's scheme and host, or "".
func (g *Gate) Origin() string { return g.origin }
