package admin

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// resource is a kind of thing whose routes take If-Match and If-None-Match, so that a form
// overwrites only what it has shown.
type resource struct {
	// state gives what an edit of the path's thing can change, or nil if there is no such thing.
	state func(*call) []byte
	mu    sync.RWMutex // a conditional change has it alone
}

func newResource[T any](state func(*call) (T, bool)) *resource {
	return &resource{state: func(c *call) (encoded []byte) {
		if value, exists := state(c); exists {
			encoded, _ = json.Marshal(value) // these types always encode
		}
		return encoded
	}}
}

// tag is "" if the thing does not exist. It is the same on every node, and after a restart. Only
// administrators get the tags of states with secrets, which a backup would show them anyway.
func (r *resource) tag(c *call) string {
	if state := r.state(c); state != nil {
		return fmt.Sprintf(`"%.12x"`, sha256.Sum256(state))
	}
	return ""
}

// read gives a GET its ETag. That is taken first, so it is never newer than the body.
func (r *resource) read(h handler) handler {
	return func(c *call) error {
		if tag := r.tag(c); tag != "" {
			c.w.Header().Set("ETag", tag)
		}
		return h(c)
	}
}

// write checks the conditions of a change.
func (r *resource) write(h handler) handler {
	return func(c *call) error {
		body, err := c.body(maxBody) // before the lock, which a slow client must not hold
		if err != nil {
			return err
		}
		c.r.Body = io.NopCloser(bytes.NewReader(body))
		if c.r.Header.Get("If-Match") == "" && c.r.Header.Get("If-None-Match") == "" {
			r.mu.RLock()
			defer r.mu.RUnlock()
			return h(c)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if err := r.check(c); err != nil {
			return err
		}
		return h(c)
	}
}

func (r *resource) check(c *call) error {
	conflict := func(reason string) error {
		return refuse(http.StatusPreconditionFailed, "precondition_failed", "%s", reason)
	}
	switch tag, wanted := r.tag(c), c.r.Header.Get("If-Match"); {
	case c.r.Header.Get("If-None-Match") == "*" && tag != "":
		return conflict("it exists already, and is left as it is")
	case wanted != "" && tag == "":
		return conflict("it has been deleted meanwhile, so nothing is saved")
	case wanted != "" && wanted != "*" && wanted != tag && wanted != "W/"+tag: // a proxy that compresses makes a tag weak
		return conflict("it has been changed meanwhile, so nothing is saved: open it again to see how it is now")
	}
	return nil
}

func first[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// resources are all that have versions.
type resources struct{ vhost, user, permission, policy, bridge, queue, exchange *resource }

func newResources() resources {
	return resources{
		vhost: newResource(func(c *call) (vhostVersion, bool) {
			name := c.path("vhost") + c.path("name") // a route has one of them
			return vhostVersion{c.opts.Catalog.VhostMetadata(name), c.opts.Catalog.DefaultQueueType(name), limitsJSON(c.opts.Catalog.Quotas().Vhosts[name])}, c.broker.HasVhost(name)
		}),
		user: newResource(func(c *call) (userVersion, bool) {
			u, found := first(c.opts.Catalog.Users(), func(u catalog.User) bool { return u.Name == c.path("user") })
			return userVersion{u.PasswordHash, u.Tags, u.LoopbackOnly}, found
		}),
		permission: newResource(func(c *call) ([]api.Permission, bool) {
			list := c.permissions()
			return list, len(list) > 0
		}),
		policy: newResource(func(c *call) (api.Policy, bool) {
			return first(c.policies(), func(p api.Policy) bool { return p.Name == c.path("policy") })
		}),
		bridge: newResource(func(c *call) (bridgeVersion, bool) {
			s, err := c.opts.Bridges.Get(c.path("name"))
			return bridgeVersion{s.Definition, s.Spec.Started}, err == nil
		}),
		queue: newResource(func(c *call) (string, bool) {
			_, err := c.findQueue(c.path("queue"))
			return c.path("queue"), err == nil
		}),
		exchange: newResource(func(c *call) (string, bool) {
			_, err := c.findExchange(c.path("exchange"))
			return c.path("exchange"), err == nil
		}),
	}
}

type vhostVersion struct {
	Metadata  catalog.VhostMetadata
	QueueType string
	Limits    api.Limits
}

type userVersion struct {
	PasswordHash string
	Tags         []string
	LoopbackOnly bool
}

type bridgeVersion struct {
	Definition json.RawMessage
	Started    bool
}
