package admin

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	defaultBrowseLimit = 50
	maxBrowseLimit     = 1000
)

// bodyStyle is how an answer shows bodies.
type bodyStyle struct {
	truncate int // bytes; math.MaxInt keeps all
	base64   bool
}

func (s bodyStyle) content(m *core.Message, v *props.View, redelivered bool) api.Content {
	body := m.Body
	if len(body) > s.truncate {
		end := s.truncate
		if !s.base64 && utf8.Valid(body) { // text stays text
			for end > 0 && !utf8.RuneStart(body[end]) {
				end--
			}
		}
		body = body[:end]
	}
	encode := api.PayloadOf
	if s.base64 {
		encode = api.Base64Payload
	}
	return api.Content{
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: redelivered, Properties: propertiesJSON(v),
		Payload: encode(body), PayloadBytes: len(m.Body), Truncated: len(body) < len(m.Body),
	}
}

func viewOf(block props.Block) *props.View {
	var v props.View
	_ = v.Parse(block) // core has accepted it
	return &v
}

func (s bodyStyle) message(b core.Browsed) api.Message {
	m, v := b.Message, viewOf(b.Message.Props)
	id := string(m.AppendJMSMessageID(nil))
	out := api.Message{
		ID: id, CairnID: m.ID.String(), AcceptedAt: m.Timestamp, State: b.State.String(), DueAt: b.DueAt, DeliveryCount: b.Failures, FailedIn: m.FailedIn(),
		CopyID: string(m.AppendCopyID(nil)), Error: errorOf(v),
		Headers: api.Table{}, Content: s.content(m, v, b.Redelivered),
		JMS: api.JMS{
			MessageID: id, Timestamp: m.Timestamp, Destination: string(m.AppendDestination(nil)),
			DeliveryMode: "NON_PERSISTENT", Priority: m.JMSPriority(), Expiration: m.Expires, Redelivered: b.Redelivered,
			CorrelationID: string(v.CorrelationID), ReplyTo: string(v.ReplyTo), Type: string(v.Type),
		},
	}
	maps.Copy(out.Headers, out.Properties.Headers)
	out.Properties.Headers = nil
	if m.HasAssignedID() {
		out.JMS.Timestamp = m.SentAt
	}
	if m.IsSchedule() {
		out.Schedule = new(api.Schedule(m.Repetition()))
	}
	if m.Persistent {
		out.JMS.DeliveryMode = "PERSISTENT"
	}
	if b.State == core.MessageUnacked {
		out.DeliveryCount++
	}
	return out
}

func (c *call) browse() error {
	limit, limitErr := c.number("limit", defaultBrowseLimit, 1, math.MaxInt32)
	truncate, truncateErr := c.number("truncate", math.MaxInt, 0, math.MaxInt)
	scheduled, flagErr := c.flag("scheduled")
	if err := cmp.Or(limitErr, truncateErr, flagErr); err != nil {
		return err
	}
	after := c.query.Get("after")
	if scheduled {
		after = cmp.Or(after, core.AtScheduled)
	}
	return c.as(c.path("vhost"), func(client *core.Client) error {
		page, next, err := client.Browse(c.path("queue"), c.query.Get("selector"), after, min(limit, maxBrowseLimit))
		if err != nil {
			return err
		}
		if stuck := slices.IndexFunc(page, func(b core.Browsed) bool { return b.State == core.MessageStuck }); scheduled && stuck >= 0 {
			page, next = page[:stuck], ""
		}
		out := api.Messages{Messages: make([]api.Message, len(page)), Next: next, Stream: client.IsStream(c.path("queue"))}
		for i, b := range page {
			out.Messages[i] = bodyStyle{truncate: truncate}.message(b)
		}
		return c.answer(out)
	})
}

func (c *call) countMessages() error {
	return c.as(c.path("vhost"), func(client *core.Client) error {
		n, err := client.CountMatching(c.r.Context(), c.path("queue"), c.query.Get("selector"))
		if err != nil {
			return err
		}
		return c.answer(depthOf(&core.QueueStats{
			Ready: n[core.MessageReady], Unacked: n[core.MessageUnacked], Delayed: n[core.MessageDelayed], Stuck: n[core.MessageStuck],
		}))
	})
}

func (c *call) replay() error {
	var body api.Replay
	if err := cmp.Or(c.onlyParameters(), c.readOnly(&body)); err != nil {
		return err
	}
	return c.as(c.path("vhost"), func(client *core.Client) error {
		done, err := client.Replay(c.path("queue"), body.Selector, body.To)
		if err != nil && done.Moved > 0 {
			r := refusalOf(err)
			return refuse(r.status, r.body.Code, "%v; %d messages were moved before that", err, done.Moved)
		} else if err != nil {
			return err
		}
		return c.answer(api.Replayed(done))
	})
}

// purge refuses a selector anywhere but in its place: one that went unseen would
// take every message.
func (c *call) purge(parameters ...string) (purged int64, err error) {
	if err := cmp.Or(c.onlyParameters(parameters...), c.readOnly(&purgeBody{})); err != nil {
		return 0, err
	}
	err = c.as(c.path("vhost"), func(client *core.Client) (err error) {
		purged, err = client.PurgeMatching(c.path("queue"), c.query.Get("selector"))
		return err
	})
	return purged, err
}

// purgeBody is what RabbitMQ's tools send with a purge. It repeats the path.
type purgeBody struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Mode  string `json:"mode"`
}

func (c *call) deleteMessages() error {
	purged, err := c.purge("selector")
	if err != nil {
		return err
	}
	return c.answer(api.Purged{Deleted: purged})
}

func (c *call) purgeQueue() error {
	if _, err := c.purge(); err != nil {
		return err
	}
	return c.done(false)
}
