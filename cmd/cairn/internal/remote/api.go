package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// Request is a call of the HTTP API.
type Request struct {
	Method string
	Path   []string // what follows /api, not escaped
	Query  url.Values
	Body   json.RawMessage
	Reason string // for a client whose connection it closes
}

// Get begins a request for /api/PATH.
func Get(path ...string) Request { return Request{Method: http.MethodGet, Path: path} }

// Put begins a request for /api/PATH.
func Put(path ...string) Request { return Request{Method: http.MethodPut, Path: path} }

// Post begins a request for /api/PATH.
func Post(path ...string) Request { return Request{Method: http.MethodPost, Path: path} }

// Delete begins a request for /api/PATH.
func Delete(path ...string) Request { return Request{Method: http.MethodDelete, Path: path} }

// With adds a query parameter, unless its value is empty.
func (r Request) With(name, value string) Request {
	if value != "" {
		query := url.Values{name: {value}}
		for other, values := range r.Query {
			if other != name {
				query[other] = values
			}
		}
		r.Query = query
	}
	return r
}

func (r Request) target() (string, error) {
	target := "/api"
	for _, part := range r.Path {
		if part == "" { // it would name the route above
			return "", exit.Usage.Errorf("a name is empty")
		}
		if part = url.PathEscape(part); strings.Trim(part, ".") == "" {
			part = strings.ReplaceAll(part, ".", "%2E")
		}
		target += "/" + part
	}
	if len(r.Query) > 0 {
		target += "?" + r.Query.Encode()
	}
	return target, nil
}

// Open makes a request, and gives the answer if it is a success. The caller closes its body.
func (b *Broker) Open(ctx context.Context, r Request) (*http.Response, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, b.base+target, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	if b.user != "" {
		request.SetBasicAuth(b.user, b.password)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(api.DialectHeader, api.DefaultDialect)
	if r.Reason != "" {
		request.Header.Set("X-Reason", r.Reason)
	}
	response, err := b.client.Do(request)
	if err != nil {
		return nil, b.unreachable(ctx, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, b.refusal(response)
	}
	return response, nil
}

// Call makes a request, and gives the JSON of its answer, which may be empty.
func (b *Broker) Call(ctx context.Context, r Request) (json.RawMessage, error) {
	response, err := b.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, b.unreachable(ctx, err)
	}
	if len(answer) > 0 && !json.Valid(answer) {
		return nil, b.notTheAPI(response)
	}
	return answer, nil
}

// refusal turns an answer that is no success into an error.
func (b *Broker) refusal(response *http.Response) error {
	var answer api.Error
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer) // what is not JSON has no reason
	reason := cmp.Or(answer.Reason, answer.Code)
	switch {
	case reason == "":
		return b.notTheAPI(response)
	case response.StatusCode == http.StatusUnauthorized:
		return b.loginRefused(reason)
	case response.StatusCode == http.StatusForbidden:
		return exit.Refused.Errorf("%s", reason)
	case response.StatusCode == http.StatusNotFound:
		return exit.NotFound.Errorf("%s", reason)
	}
	return &Refusal{response.StatusCode, reason}
}

// Refusal is an answer of the API whose status has no exit status of its own.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

func (b *Broker) notTheAPI(response *http.Response) error {
	return exit.Unreachable.Errorf("%s answered %s, and not as Cairn does: check that --url names the broker's HTTP port", b.base, response.Status)
}
