package admin

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
)

// transferTimeout bounds the reading of a body and the writing of an answer. It
// does not bound the work between them: a replay may take long.
const transferTimeout = 5 * time.Minute

// call is one request of a user who has logged in.
type call struct {
	*service
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	user  *auth.User
	audited
}

// path gives the value of a route's {name}, or "" if it has none.
func (c *call) path(name string) string { return c.r.PathValue(name) }

// selects says whether the route has no {name}, or has this value there.
func (c *call) selects(name, value string) bool { return c.path(name) == "" || c.path(name) == value }

// answer sends value as JSON.
func (c *call) answer(value any) error {
	c.finishEntry()
	writeJSON(c.w, http.StatusOK, value)
	return nil
}

// done answers a change that has nothing to tell.
func (c *call) done(created bool) error {
	c.finishEntry()
	allowWriting(c.w)
	if created {
		c.w.WriteHeader(http.StatusCreated)
	} else {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

// as acts in a vhost with the user's permissions, and returns once what it did
// is durable.
func (c *call) as(vhost string, do func(*core.Client) error) error {
	client, err := c.broker.ConnectFrom(c.user, vhost, originOf(c.r))
	if err != nil {
		c.refusalRecorded = true
		return err
	}
	defer client.Close()
	if err := do(client); err != nil {
		c.refusalRecorded = client.WasRefused()
		return err
	}
	return client.Sync()
}

// change acts in the path's vhost, and answers.
func (c *call) change(creates bool, do func(*core.Client) error) error {
	if err := c.as(c.path("vhost"), do); err != nil {
		return err
	}
	return c.done(creates)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	allowWriting(w)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // only the connection can fail
}

func allowWriting(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
}

func allowReading(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTimeout))
}
