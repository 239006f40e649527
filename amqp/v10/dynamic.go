package v10

import (
	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/jms"
)

// deleteOnClose is the lifetime of every dynamic node: that of the link which made it.
var deleteOnClose = wire.Map(wire.Symbol("lifetime-policy"), wire.Described(wire.DescDeleteOnClose, wire.List()))

// createDynamic makes a temporary queue or topic, and puts its address in the terminus.
func (c *connection) createDynamic(terminus *wire.Terminus) (*core.Temporary, error) {
	kind := address.KindOf(terminus.Capabilities)
	t, err := c.client.CreateTemporary(core.Temporary{Topic: kind == address.TemporaryTopic || kind == address.Topic})
	if err != nil {
		return nil, err
	}
	terminus.Durable, terminus.ExpiryPolicy, terminus.DynamicNodeProperties = wire.DurableNone, wire.ExpireWithLink, deleteOnClose
	if terminus.Address, _ = address.ForJMS(jms.OfTemporary(t)); kind == address.Unspecified {
		terminus.Address = address.ForRabbitMQ(jms.OfTemporary(t))
	}
	return &t, nil
}

func (c *connection) deleteDynamic(t *core.Temporary) {
	if t != nil {
		_ = c.client.DeleteTemporary(*t, false) // at worst it lasts as long as the connection
	}
}

// resolve reads an address. One such as /temp-queue/t is created at its first use, and is
// private to the connection.
func (c *connection) resolve(text string, kind address.Kind) (address.Address, error) {
	a, err := address.Parse(text, kind)
	for i := 0; i < len(a.To) && err == nil; i++ {
		if d := &a.To[i]; d.Kind.Temporary() {
			*d, err = c.namedTemporary(d)
		}
	}
	return a, err
}

func (c *connection) namedTemporary(d *jms.Destination) (_ jms.Destination, err error) {
	t, exists := c.temporaries[d.Key]
	if exists {
		return jms.OfTemporary(t), nil
	}
	if limit := c.limits.MaxConsumers; len(c.temporaries) >= limit {
		return *d, refuse(wire.ResourceLimitExceeded, "this connection has named the limit of %d temporary destinations (max-consumers)", limit)
	}
	if t, err = c.client.CreateTemporary(core.Temporary{Topic: d.Kind == jms.TempTopic}); err != nil {
		return *d, err
	}
	if c.temporaries == nil {
		c.temporaries = map[string]core.Temporary{}
	}
	c.temporaries[d.Key] = t
	return jms.OfTemporary(t), nil
}
