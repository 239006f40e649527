package admin

import (
	"strings"

	"github.com/cairnmq/cairn/core/audit"
)

// Route is a route as the tests see it.
type Route struct {
	Method, Path string
	Tags         []string
	Action       audit.Action // that it leaves in the audit trail
	Unaudited    string       // or why it leaves none
}

// Routes lists the API, so that a new route is under the guards' tests at once.
func Routes() (list []Route) {
	var s service
	s.addRoutes()
	for _, r := range s.routes {
		list = append(list, Route{r.method, strings.Join(r.segments, "/"), r.needs, r.auditing.action, r.auditing.whyNot})
	}
	return list
}
