package admin

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A handler answers a call, or gives the error to answer with.
type handler func(*call) error

type route struct {
	method   string
	segments []string // "{name}" matches any one
	needs    role
	handle   handler
	auditing auditing
}

// router finds the API's routes. http.ServeMux cannot: it cleans paths, and the
// names in these may be "/", ".." or empty. Of two matches the earlier wins.
type router struct{ routes []route }

// handle adds a route, such as "GET /api/queues/{vhost}", for users who have a
// role. A route with {vhost} is only for vhosts that the user may see.
func (rt *router) handle(pattern string, needs role, h handler, a auditing) {
	method, path, _ := strings.Cut(pattern, " ")
	rt.routes = append(rt.routes, route{method, strings.Split(path, "/"), needs, h, a})
}

// find gives r's route, and sets r's path values.
func (rt *router) find(w http.ResponseWriter, r *http.Request) (*route, error) {
	segments := strings.Split(strings.TrimSuffix(escapedPath(r.URL), "/"), "/")
	for i := range segments {
		segments[i], _ = url.PathUnescape(segments[i]) // the server has parsed it
	}
	var allowed []string
	for i := range rt.routes {
		candidate := &rt.routes[i]
		if !slices.EqualFunc(candidate.segments, segments, matchesSegment) {
			continue
		}
		if candidate.method != r.Method && (candidate.method != http.MethodGet || r.Method != http.MethodHead) {
			allowed = append(allowed, candidate.method)
			continue
		}
		for i, s := range candidate.segments {
			if isWildcard(s) {
				r.SetPathValue(s[1:len(s)-1], segments[i])
			}
		}
		return candidate, nil
	}
	if allowed == nil {
		return nil, notFound("there is no route %q; in a path, the vhost / is written %%2F", escapedPath(r.URL))
	}
	methods := strings.Join(slices.Compact(slices.Sorted(slices.Values(allowed))), ", ")
	w.Header().Set("Allow", methods)
	return nil, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", methods)
}

// escapedPath is the path as it was sent. URL.EscapedPath turns %2F into a
// slash if the client left any other character unescaped.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

func isWildcard(segment string) bool { return strings.HasPrefix(segment, "{") }

// matchesSegment lets only the default exchange go without a name.
func matchesSegment(want, got string) bool {
	return want == got || isWildcard(want) && (got != "" || want == "{exchange}")
}
