package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const alivenessQueue = "aliveness-test"

// verdict answers a health check, which has passed if failure is nil.
func (c *call) verdict(failure error) error {
	if failure == nil {
		return c.answer(api.Status{Status: "ok"})
	}
	writeJSON(c.w, http.StatusServiceUnavailable, api.Status{Status: "failed", Reason: failure.Error()})
	return nil
}

func (c *call) checkAlarms() error { return c.verdict(c.checkAlarm()) }

func (c *call) checkServing() error {
	if !c.opts.Ready() {
		return c.verdict(errors.New("the broker is starting or stopping"))
	}
	return c.verdict(c.broker.Err())
}

func (c *call) checkListener(what string, matches func(api.Listener) bool) error {
	if !slices.ContainsFunc(c.listeners(), matches) {
		return c.verdict(fmt.Errorf("nothing listens for %q", what))
	}
	return c.verdict(nil)
}

func (c *call) checkPort() error {
	port := c.path("port")
	return c.checkListener(port, func(l api.Listener) bool { return strconv.Itoa(l.Port) == port })
}

func (c *call) checkProtocol() error {
	asked := strings.ToLower(c.path("protocol"))
	return c.checkListener(asked, func(l api.Listener) bool { return l.Protocol == cmp.Or(listenerNames[asked], asked) })
}

// aliveness passes a message through a queue. Tests that run at once may take
// each other's, and there is one for each.
func (c *call) aliveness() error {
	if err := c.checkAlarm(); err != nil {
		return c.verdict(err)
	}
	var failure error
	err := c.as(c.path("vhost"), func(client *core.Client) error {
		f := newFetcher(client)
		defer f.close()
		if _, err := client.EnsureQueue(core.QueueSpec{Name: alivenessQueue}); err != nil {
			return err
		}
		if _, _, err := client.Browse(alivenessQueue, "", "", 1); err != nil { // a refused get would leave the message behind
			return err
		}
		probe := &core.Publishing{RoutingKey: alivenessQueue, Props: new(props.View).AppendTo(nil), Body: []byte("test_message")}
		if _, err := f.session.Publish(probe, nil); err != nil {
			return err
		}
		d, err := f.next(c.r.Context(), alivenessQueue)
		if d == nil {
			failure = cmp.Or(err, errors.New("the test message did not come back"))
			return nil
		}
		return f.session.Settle(core.One(d.Tag), core.Accepted, "", nil)
	})
	if err != nil {
		return err
	}
	return c.verdict(failure)
}
