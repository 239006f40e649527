package wire

// ConsumerInfo opens a consumer.
type ConsumerInfo struct {
	Header
	Consumer                                 ConsumerID
	Destination                              Destination
	Prefetch, MaxPending                     int32
	Selector, ClientID, SubscriptionName     Text
	Browser, NoLocal, Exclusive, Retroactive bool
	DispatchAsync, Network, OptimizedAck     bool
	Priority                                 uint8 // a signed byte
}

// Type implements Command.
func (*ConsumerInfo) Type() Type { return TypeConsumerInfo }

func (i *ConsumerInfo) fields(c *codec) {
	i.Header.fields(c)
	i.Consumer.code(c)
	c.bool(&i.Browser)
	i.Destination.code(c)
	c.int32(&i.Prefetch)
	c.int32(&i.MaxPending)
	c.bool(&i.DispatchAsync)
	c.text(&i.Selector)
	c.text(&i.ClientID)
	c.text(&i.SubscriptionName)
	c.bool(&i.NoLocal)
	c.bool(&i.Exclusive)
	c.bool(&i.Retroactive)
	c.byte(&i.Priority)
	c.brokerPath()
	if c.present(false) {
		c.fail("its consumer has a predicate, as only those of a network of brokers have")
	}
	c.bool(&i.Network)
	c.bool(&i.OptimizedAck)
	c.present(false) // no range acks
	for n := c.array(0); n > 0 && c.err == nil; n-- {
		new(ConsumerID).code(c) // its path through a network
	}
}

// ConsumerControl changes a consumer's prefetch, or from the broker closes it.
type ConsumerControl struct {
	Header
	Destination Destination
	Consumer    ConsumerID
	Close       bool
	Prefetch    int32
}

// Type implements Command.
func (*ConsumerControl) Type() Type { return TypeConsumerControl }

func (k *ConsumerControl) fields(c *codec) {
	k.Header.fields(c)
	k.Destination.code(c)
	c.bool(&k.Close)
	k.Consumer.code(c)
	c.int32(&k.Prefetch)
	for range 3 { // flush, start, stop
		c.present(false)
	}
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	ConnectionID, Name, ClientID Text
}

// Type implements Command.
func (*RemoveSubscriptionInfo) Type() Type { return TypeRemoveSubscriptionInfo }

func (i *RemoveSubscriptionInfo) fields(c *codec) {
	i.Header.fields(c)
	c.id(TypeConnectionID, &i.ConnectionID)
	c.text(&i.Name)
	c.text(&i.ClientID)
}

// ProducerInfo opens a producer. One with a window wants a ProducerAck for each send
// that asks for no response.
type ProducerInfo struct {
	Header
	Producer    ProducerID
	Destination Destination
	WindowSize  int32
}

// Type implements Command.
func (*ProducerInfo) Type() Type { return TypeProducerInfo }

func (i *ProducerInfo) fields(c *codec) {
	i.Header.fields(c)
	i.Producer.code(c)
	i.Destination.code(c)
	c.brokerPath()
	c.present(false) // dispatch async
	c.int32(&i.WindowSize)
}

// ProducerAck gives a producer back some of its window.
type ProducerAck struct {
	Header
	Producer ProducerID
	Size     int32
}

// Type implements Command.
func (*ProducerAck) Type() Type { return TypeProducerAck }

func (a *ProducerAck) fields(c *codec) {
	a.Header.fields(c)
	a.Producer.code(c)
	c.int32(&a.Size)
}

// DestinationInfo creates or deletes a destination. In an advisory it says that this
// has been done.
type DestinationInfo struct {
	Header
	ConnectionID Text
	Destination  Destination
	Remove       bool
}

// Type implements Command.
func (*DestinationInfo) Type() Type { return TypeDestinationInfo }

func (i *DestinationInfo) fields(c *codec) {
	i.Header.fields(c)
	c.id(TypeConnectionID, &i.ConnectionID)
	i.Destination.code(c)
	c.bool(&i.Remove)
	c.int64(new(int64)) // timeout
	c.brokerPath()
}

// Operation is what a TransactionInfo asks for.
type Operation uint8

// The operations.
const (
	Begin Operation = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// The answers to Prepare.
const (
	XAOK       = 0
	XAReadOnly = 3
)

// TransactionInfo is a step of a transaction.
type TransactionInfo struct {
	Header
	ConnectionID Text
	Transaction  TransactionID
	Operation    Operation
}

// Type implements Command.
func (*TransactionInfo) Type() Type { return TypeTransactionInfo }

func (i *TransactionInfo) fields(c *codec) {
	i.Header.fields(c)
	c.id(TypeConnectionID, &i.ConnectionID)
	i.Transaction.code(c)
	c.byte((*uint8)(&i.Operation))
}

// MessagePull asks for one message, for a consumer with a prefetch of 0.
type MessagePull struct {
	Header
	Consumer    ConsumerID
	Destination Destination
	Timeout     int64 // in milliseconds; 0 is for ever, and -1 is no waiting
}

// Type implements Command.
func (*MessagePull) Type() Type { return TypeMessagePull }

func (p *MessagePull) fields(c *codec) {
	p.Header.fields(c)
	p.Consumer.code(c)
	p.Destination.code(c)
	c.int64(&p.Timeout)
	c.text(new(Text)) // a correlation id, and a message's, which no client sets
	new(MessageID).code(c)
}

// AckKind is what a MessageAck says.
type AckKind uint8

// The kinds.
const (
	AckDelivered   AckKind = iota // the application has the messages, which frees their prefetch
	AckPoison                     // the client has given up on them
	AckConsumed                   // they are done with
	AckRedelivered                // the client delivers them again by itself
	AckIndividual                 // the last one is done with
	AckUnmatched                  // they are done with, unseen: only networks of brokers send it
	AckExpired                    // the client found them expired
)

// MessageAck is about the Count deliveries to a consumer from First, or from its oldest
// if that is null, to Last.
type MessageAck struct {
	Header
	Destination Destination
	Transaction TransactionID
	Consumer    ConsumerID
	Kind        AckKind
	First, Last MessageID
	Count       int32
	Cause       Exception // of AckPoison
}

// Type implements Command.
func (*MessageAck) Type() Type { return TypeMessageAck }

func (a *MessageAck) fields(c *codec) {
	a.Header.fields(c)
	a.Destination.code(c)
	a.Transaction.code(c)
	a.Consumer.code(c)
	c.byte((*uint8)(&a.Kind))
	a.First.code(c)
	a.Last.code(c)
	c.int32(&a.Count)
	a.Cause.code(c)
}
