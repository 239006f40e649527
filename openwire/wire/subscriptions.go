package wire

// ActiveMQ lists its durable subscriptions only for a network connector, from version 12.
// Only a client sends or reads these two commands, so a Decoder has neither.

// TypeBrokerSubscriptionInfo is the type of that list.
const TypeBrokerSubscriptionInfo Type = 92

// SubscriptionQuery is the BrokerInfo of a network connector that asks for all durable
// subscriptions. It is not duplex, so the broker forwards nothing to it.
type SubscriptionQuery struct {
	Header
	Name Text
}

// Type implements Command.
func (*SubscriptionQuery) Type() Type { return TypeBrokerInfo }

func (q *SubscriptionQuery) fields(c *codec) {
	properties := Text("syncDurableSubs=true\ndynamicallyIncludedDestinations=[topic://>]\n")
	q.Header.fields(c)
	c.id(TypeBrokerID, &q.Name)
	c.text(new(Text)) // its URL
	c.array(0)        // its peers
	c.text(&q.Name)
	for range 4 { // slave, master, fault tolerant, duplex
		c.present(false)
	}
	c.present(true)     // network
	c.int64(new(int64)) // a connection's id
	c.text(new(Text))   // the URL for uploads
	c.text(&properties)
}

// BrokerSubscriptionInfo answers a SubscriptionQuery, with online and offline ones alike.
type BrokerSubscriptionInfo struct {
	Header
	Subscriptions []*ConsumerInfo
}

// Type implements Command.
func (*BrokerSubscriptionInfo) Type() Type { return TypeBrokerSubscriptionInfo }

// fields only reads.
func (i *BrokerSubscriptionInfo) fields(c *codec) {
	i.Header.fields(c)
	c.id(TypeBrokerID, new(Text))
	c.text(new(Text)) // the broker's name
	for n := c.array(0); n > 0 && c.err == nil; n-- {
		var item Command
		c.command(&item)
		if info, ok := item.(*ConsumerInfo); ok {
			i.Subscriptions = append(i.Subscriptions, info)
		}
	}
}

// DecodeBrokerSubscriptionInfo reads a frame of that type, prefix included.
func DecodeBrokerSubscriptionInfo(frame []byte) (*BrokerSubscriptionInfo, error) {
	c, info := codec{buf: frame, reads: true}, new(BrokerSubscriptionInfo)
	c.take(PrefixSize + 1)
	info.fields(&c)
	return info, c.finish()
}
