package admin

import (
	"net/http"
	"slices"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

// speaksRabbitMQ says whether r gets RabbitMQ's status and error body where those
// differ from Cairn's. The console and the command line ask for Cairn's: they show
// a 404's reason, and take a 401 for the end of a login.
func (s *service) speaksRabbitMQ(r *http.Request) bool {
	return s.opts.RabbitMQDialect && r.Header.Get(api.DialectHeader) != api.DefaultDialect
}

var objectNotFound = &refusal{http.StatusNotFound, api.Error{Code: "Object Not Found", Reason: "Not Found"}}

// grantRoutes give something to a user. For a PUT there, RabbitMQ takes a missing
// user or vhost for a bad request.
var grantRoutes = []string{"permissions", "topic-permissions", "user-limits"}

// asRabbitMQ gives RabbitMQ's form of a refusal. Route is nil if none was found.
func (c *call) asRabbitMQ(route *route, r *refusal) error {
	switch {
	case r.status == http.StatusNotFound:
		return c.notFoundAsRabbitMQ(route, r)
	case r.body.Code == "resource_locked", r.body.Code == "queue_full",
		r.status == http.StatusForbidden && slices.Contains(route.segments, "publish") && c.is(route.needs) && c.sees(c.path("vhost")):
		return badRequest("%v", r)
	case r.status == http.StatusForbidden:
		return refuse(http.StatusUnauthorized, "not_authorised", "%v", r)
	}
	return r
}

func (c *call) notFoundAsRabbitMQ(route *route, r *refusal) error {
	switch {
	case route != nil && route.segments[2] == "definitions":
		return badRequest("vhost_not_found")
	case route == nil, route.method == http.MethodGet, route.method == http.MethodDelete:
		return objectNotFound
	case slices.Contains(grantRoutes, route.segments[2]):
		return badRequest("vhost_or_user_not_found")
	case c.path("vhost") != "" && !c.broker.HasVhost(c.path("vhost")):
		return notFound("vhost_not_found")
	}
	return r
}
