package llm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// maxResponseBytes bounds a response body, log-probabilities included.
const maxResponseBytes = 16 << 20

var errResponseTooLarge = errors.New("the response is over 16 MiB")

// client posts pre-encoded requests. It does no retrying, and follows no redirect.
type client struct {
	sdk       openai.Client
	base      *url.URL
	transport *http.Transport
}

// newClient's error follows the name of the setting that holds the URL.
func newClient(e Endpoint, connections int) (*client, error) {
	base, err := url.Parse(strings.TrimSpace(e.BaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("is not an http or https URL. Use the form https://api.deepseek.com/v1")
	}
	if base.User != nil {
		return nil, errors.New("holds a user name or password. Take it out, and set LLM_API_KEY")
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions") + "/"
	c := &client{base: base, transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: connections,
		IdleConnTimeout:     50 * time.Second,
	}}
	// A bare Client, unlike NewClient, reads no OPENAI_* variable, so no key can reach the wrong host.
	c.sdk.Options = []option.RequestOption{option.WithBaseURL(base.String()), option.WithMaxRetries(0), option.WithHTTPClient(c)}
	if e.APIKey != "" {
		c.sdk.Options = append(c.sdk.Options, option.WithAPIKey(strings.TrimSpace(e.APIKey)))
	}
	for name, values := range base.Query() { // such as Azure's api-version
		c.sdk.Options = append(c.sdk.Options, option.WithQuery(name, values[0]))
	}
	return c, nil
}

// exposesKey reports whether requests cross the network in the clear.
func (c *client) exposesKey() bool {
	host := c.base.Hostname()
	return c.base.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// response is an HTTP response, read whole.
type response struct {
	status int
	header http.Header
	body   []byte
}

type responseKey struct{}

// post sends a chat completion request. Its error is for a request that got no whole response.
func (c *client) post(ctx context.Context, body []byte) (*response, error) {
	r := new(response)
	err := c.sdk.Post(context.WithValue(ctx, responseKey{}, r), "chat/completions", body, nil)
	if r.status == 0 {
		return nil, err
	}
	return r, nil
}

// Do is the SDK's HTTP client. It keeps the response for post and gives the SDK an empty one,
// because the SDK reads bodies without a limit and loses the shapes of many providers' errors.
func (c *client) Do(req *http.Request) (*http.Response, error) {
	for name := range req.Header {
		if strings.HasPrefix(name, "X-Stainless-") {
			delete(req.Header, name)
		}
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body := bytes.NewBuffer(make([]byte, 0, min(max(resp.ContentLength, 0), 1<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxResponseBytes+1)); err != nil {
		return nil, err
	} else if body.Len() > maxResponseBytes {
		return nil, errResponseTooLarge
	}
	*req.Context().Value(responseKey{}).(*response) = response{resp.StatusCode, resp.Header, body.Bytes()}
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}
