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

const statusOK = "ok"

// statusOf describes a health check, which has passed if failure is nil.
func statusOf(failure error) api.Status {
	if failure == nil {
		return api.Status{Status: statusOK}
	}
	return api.Status{Status: "failed", Reason: failure.Error()}
}

// answerCheck answers a health check with a body that holds its status.
func answerCheck[T api.Status | api.AlarmStatus | api.PortStatus | api.ProtocolStatus](c *call, failure error, body T) error {
	if failure == nil {
		return c.answer(body)
	}
	writeJSON(c.w, http.StatusServiceUnavailable, body)
	return nil
}

func (c *call) verdict(failure error) error { return answerCheck(c, failure, statusOf(failure)) }

func (c *call) checkAlarms() error {
	failure := c.checkAlarm()
	body := api.AlarmStatus{Status: statusOf(failure)}
	if failure != nil {
		body.Alarms = []api.Alarm{{Node: c.node, Resource: "disk"}}
	}
	return answerCheck(c, failure, body)
}

// checkServing also stands for the checks of parts that serve or fail with the broker.
func (c *call) checkServing() error {
	if !c.opts.Ready() {
		return c.verdict(errors.New("the broker is starting or stopping"))
	}
	return c.verdict(c.broker.Err())
}

func errNoListener(what string) error { return fmt.Errorf("nothing listens for %q", what) }

func (c *call) checkPort() error {
	asked, err := strconv.Atoi(c.path("port"))
	if err != nil && c.speaksRabbitMQ(c.r) {
		return badRequest("the port must be a number")
	}
	var open []int
	for _, l := range c.listeners() {
		open = append(open, l.Port)
	}
	if slices.Contains(open, asked) {
		return c.answer(api.PortStatus{Status: statusOf(nil), Port: asked})
	}
	failure := errNoListener(c.path("port"))
	return answerCheck(c, failure, api.PortStatus{Status: statusOf(failure), Missing: asked, Ports: open})
}

// checkProtocol takes one name, or several between commas.
func (c *call) checkProtocol() error {
	var (
		body    api.ProtocolStatus
		failure error
	)
	for _, l := range c.listeners() {
		body.Protocols = append(body.Protocols, l.Protocol)
	}
	for asked := range strings.SplitSeq(strings.ToLower(c.path("protocol")), ",") {
		if !slices.Contains(body.Protocols, cmp.Or(listenerNames[asked], asked)) {
			body.Missing, failure = append(body.Missing, asked), errNoListener(asked)
		}
	}
	body.Status = statusOf(failure)
	return answerCheck(c, failure, body)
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
