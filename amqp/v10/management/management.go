// Package management answers the requests by which RabbitMQ 4's libraries declare and
// delete queues, exchanges and bindings. They are HTTP's verbs, paths and statuses, carried
// in AMQP 1.0 messages. It is not offered as Go API.
package management

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// Node serves one client, with that client's permissions.
type Node struct {
	Broker *core.Broker
	Client *core.Client
	Name   string // of the broker, as the leader of each queue
}

// request has its name percent-decoded.
type request struct {
	name, query string
	body        wire.Value
}

type response struct {
	status int
	body   wire.Value
}

var done = response{status: http.StatusNoContent}

// route is a verb and a path, in which * is a name.
type route struct {
	serve func(Node, request) (response, error)
	// statuses has those of its errors that are not 400, or 403 for a missing permission.
	statuses map[fault.Kind]int
}

var (
	missing = map[fault.Kind]int{fault.NotFound: http.StatusNotFound}
	routes  = map[string]route{
		"GET /queues/*":             {Node.getQueue, missing},
		"PUT /queues/*":             {Node.putQueue, map[fault.Kind]int{fault.Conflict: http.StatusConflict, fault.Invalid: http.StatusConflict, fault.Limit: http.StatusForbidden}},
		"DELETE /queues/*":          {serve: Node.deleteQueue},
		"DELETE /queues/*/messages": {Node.purgeQueue, missing},
		"PUT /exchanges/*":          {Node.putExchange, map[fault.Kind]int{fault.Conflict: http.StatusConflict}},
		"DELETE /exchanges/*":       {serve: Node.deleteExchange},
		"POST /bindings":            {serve: Node.postBinding},
		"GET /bindings":             {serve: Node.getBindings},
		"DELETE /bindings/*":        {serve: Node.deleteBinding},
		"PUT /auth/*":               {serve: Node.putToken},
	}
)

// Serve gives a status and a body, which for an error is its text.
func (n Node) Serve(verb, target string, body wire.Value) (int, wire.Value) {
	path, query, _ := strings.Cut(target, "?")
	r, segments := request{query: query, body: body}, strings.SplitN(path, "/", 4)
	var err error
	if len(segments) > 2 {
		if r.name, segments[2] = segments[2], "*"; segments[1] != "bindings" { // whose segment has several names
			r.name, err = url.PathUnescape(r.name)
		}
		if err != nil || r.name == "" || strings.ContainsAny(r.name, "\r\n") {
			return failure(http.StatusBadRequest, badRequest("the path %.300q needs a percent-encoded name without a line break", path))
		}
	}
	route, ok := routes[verb+" "+strings.Join(segments, "/")]
	if !ok {
		return failure(http.StatusBadRequest, badRequest("there is no request %.20q for %.300q", verb, path))
	}
	answer, err := route.serve(n, r)
	status, special := route.statuses[fault.KindOf(err)]
	switch {
	case err == nil:
		return answer.status, answer.body
	case special:
		return failure(status, err)
	case fault.KindOf(err) == fault.AccessRefused:
		return failure(http.StatusForbidden, err)
	}
	return failure(http.StatusBadRequest, err)
}

func failure(status int, err error) (int, wire.Value) {
	return status, wire.String(strings.ToValidUTF8(err.Error(), "?"))
}

func badRequest(format string, args ...any) error {
	return fault.New(fault.InvalidMessage, format, args...)
}

func (n Node) putToken(r request) (response, error) {
	if r.name != "tokens" {
		return done, badRequest("there is no request for /auth/%.300s", r.name)
	}
	return done, n.Client.RenewToken(r.body.Text())
}

// fields says where each entry of a request's map goes.
type fields struct {
	flags     map[string]*bool
	texts     map[string]*string
	arguments *props.Table
}

// read refuses an entry that it has no place for.
func (f fields) read(body wire.Value) error {
	if body.Type() != wire.TypeMap {
		return badRequest("the request's body is a %s, and must be a map", body.Type())
	}
	for key, value := range body.Entries() {
		name, ok := key.Text(), false
		switch {
		case f.flags[name] != nil:
			*f.flags[name], ok = value.Bool()
		case f.texts[name] != nil:
			*f.texts[name], ok = value.Text(), value.Type() == wire.TypeString
		case name == "arguments" && (value.Type() == wire.TypeMap || value.IsNull()):
			*f.arguments, ok = content.Table(value)
		}
		if !ok {
			return badRequest("the request cannot have %.80q with this %s", name, value.Type())
		}
	}
	return nil
}
