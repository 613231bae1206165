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
	"sync"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// maxResponseBytes bounds a response body, log-probabilities included.
const maxResponseBytes = 16 << 20

var errResponseTooLarge = errors.New("the response is over 16 MiB")

// client posts pre-encoded requests. It does no retrying, and follows no redirect.
type client struct {
	// send hides the SDK's client from reflection, so that the linker can drop its other services: 25 MB of the binary.
	send      func(ctx context.Context, body []byte) error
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
		ReadBufferSize:      1024, // each connection has its own, and bodies go past it
		IdleConnTimeout:     50 * time.Second,
	}}
	// A bare Client, unlike NewClient, reads no OPENAI_* variable, so no key can reach the wrong host.
	sdk := new(openai.Client)
	c.send = func(ctx context.Context, body []byte) error { return sdk.Post(ctx, "chat/completions", body, nil) }
	sdk.Options = []option.RequestOption{option.WithBaseURL(base.String()), option.WithMaxRetries(0), option.WithHTTPClient(c)}
	if e.APIKey != "" {
		sdk.Options = append(sdk.Options, option.WithAPIKey(e.APIKey))
	}
	for name, values := range base.Query() { // such as Azure's api-version
		sdk.Options = append(sdk.Options, option.WithQuery(name, values[0]))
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
	body   string
}

type responseKey struct{}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// post sends a chat completion request. Its error is for a request that got no whole response.
func (c *client) post(ctx context.Context, body []byte) (*response, error) {
	r := new(response)
	err := c.send(context.WithValue(ctx, responseKey{}, r), body)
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
	// The SDK wraps the body, and net/http would then send it apart from the headers, in a second packet.
	var err error
	if req.Body, err = req.GetBody(); err != nil {
		return nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxResponseBytes+1)); err != nil {
		return nil, err
	} else if body.Len() > maxResponseBytes {
		return nil, errResponseTooLarge
	}
	*req.Context().Value(responseKey{}).(*response) = response{resp.StatusCode, resp.Header, body.String()}
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}
