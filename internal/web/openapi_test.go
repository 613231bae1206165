package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"ticketsift/internal/ticket"
)

var (
	schemasMu sync.Mutex
	schemas   = sync.OnceValue(func() *jsonschema.Compiler {
		c := jsonschema.NewCompiler()
		c.AssertFormat()
		check(c.AddResource("urn:openapi", must(jsonschema.UnmarshalJSON(bytes.NewReader(openAPI)))))
		return c
	})
)

func (r *rig) call(status int, method, path, body string) gjson.Result {
	r.Helper()
	return r.callAs(sharedToken, status, method, path, body)
}

// callAs makes an API request, and checks the response against the OpenAPI document.
func (r *rig) callAs(token string, status int, method, path, body string) gjson.Result {
	r.Helper()
	request := must(http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		r.Errorf("%s %s: HTTP %d, want %d: %s", method, path, response.StatusCode, status, answer)
	}

	route := request.URL.Path
	if parts := strings.SplitN(route, "/", 4); len(parts) == 4 {
		route = strings.Join(append(parts[:3], "{id}"), "/")
	}
	method = strings.ToLower(method)
	described := gjson.GetBytes(openAPI, fmt.Sprintf("paths.%s.%s.responses.%d", gjson.Escape(route), method, response.StatusCode))
	pointer := fmt.Sprintf("#/paths/%s/%s/responses/%d", strings.ReplaceAll(route, "/", "~1"), method, response.StatusCode)
	if ref := described.Get("$ref"); ref.Exists() {
		pointer = ref.Str
	}
	schemasMu.Lock()
	defer schemasMu.Unlock()
	schema, err := schemas().Compile("urn:openapi" + pointer + "/content/application~1json/schema")
	if err == nil {
		err = schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(answer))))
	}
	if err != nil {
		r.Errorf("%s %s answers against the OpenAPI document: %v\n%s", method, path, err, answer)
	}
	return gjson.ParseBytes(answer)
}

func TestEveryOperationExistsAndNeedsAToken(t *testing.T) {
	t.Parallel()
	r := newRig(t, "ecommerce")
	document := r.call(200, "GET", "/api/openapi.json", "")
	for path, operations := range document.Get("paths").Map() {
		for method := range operations.Map() {
			request := must(http.NewRequest(strings.ToUpper(method), strings.Replace(path, "{id}", "t", 1), nil))
			_, pattern := r.mux.Handler(request)
			equal(t, "route", pattern, request.Method+" "+strings.Replace(path, "{id}", "{id...}", 1))
			for _, token := range []string{"", "wrong", sharedToken + "x"} {
				r.callAs(token, 401, request.Method, request.URL.Path, payload("t", "text"))
			}
			equal(t, "a session on the API", r.signedInAs("Li").do(request.Method, request.URL.Path, nil).status, 401)
		}
	}
	equal(t, "model calls", r.model.Calls(), 0)
	for _, code := range ticket.Codes {
		equal(t, "the document has "+string(code), document.Get(fmt.Sprintf("components.schemas.Code.enum.#(==%q)", code)).Exists(), true)
	}
}
