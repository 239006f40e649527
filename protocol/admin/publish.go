package admin

import (
	"cmp"
	"encoding/base64"
	"net/http"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/jms"
)

func (s *service) checkAlarm() error {
	if reason, _ := s.broker.Alarm(); reason != "" {
		return refuse(http.StatusServiceUnavailable, "unavailable", "publishers are held back: %s", reason)
	}
	return nil
}

func (c *call) readPublishing() (*core.Publishing, error) {
	limits := c.broker.Limits()
	data, err := c.body(int64(base64.StdEncoding.EncodedLen(int(limits.MaxBody))+limits.MaxHeaders) + maxBody)
	if err != nil {
		return nil, err
	}
	var body api.Publish
	if err := decode(data, &body); err != nil {
		return nil, err
	}
	if body.Payload == (api.Payload{}) {
		return nil, badRequest(`there is no payload: for an empty message, give "payload_encoding": "string"`)
	}
	payload, err := body.Bytes()
	if err != nil {
		return nil, badRequest("payload: %v", err)
	}
	block, err := c.propertyBlock(&body.Properties)
	p := &core.Publishing{Exchange: exchangeName(c.path("exchange")), RoutingKey: body.RoutingKey, Props: block, Body: payload}
	return p, cmp.Or(err, checkRoutingKey(body.RoutingKey))
}

func (c *call) publish() error {
	if c.path("exchange") != core.ControlExchange {
		if err := c.checkAlarm(); err != nil {
			return err
		}
	}
	var (
		out       api.Published
		publisher *core.Client
	)
	err := c.as(c.path("vhost"), func(client *core.Client) error {
		p, err := c.readPublishing()
		if err != nil {
			return err
		}
		publisher = client
		jms.RouteReply(client, p)
		out.Routed, err = client.NewSession().Publish(p, nil)
		return err
	})
	if err != nil {
		return err
	}
	if routed, duplicate, full := publisher.Copies(); duplicate+full > 0 {
		out.LeftOut = &api.LeftOut{Queues: routed, Duplicate: duplicate, Full: full}
	}
	return c.answer(out)
}
