package client

import "github.com/cairnmq/cairn/openwire/wire"

// Failover is an OpenWire producer behind the Java client's failover: transport. It
// outlives its connections, and each new one repeats what the last left unanswered.
type Failover struct {
	producer   *openWireProducer
	conn       *openWireConn // nil until it has connected
	unanswered []wire.Command
}

// NewFailover makes a producer that has no connection yet.
func NewFailover() *Failover { return &Failover{producer: newOpenWireProducer()} }

// Connect opens a connection under the same ids as the last, and gives what closes it.
// That may be called from any goroutine.
func (f *Failover) Connect(e Endpoint) (abandon func(), err error) {
	conn, err := f.producer.connect(e, &wire.ConnectionInfo{FaultTolerant: true, Reconnect: f.conn != nil})
	if err != nil {
		return nil, err
	}
	if f.conn != nil {
		conn.commands = max(conn.commands, f.conn.commands)
	}
	f.conn = conn
	return conn.abandon, nil
}

// Send sends persistent messages, after those that are still unanswered. It gives how
// many of them all, from the oldest, the broker has now answered.
func (f *Failover) Send(to Destination, messages ...Message) (answered int, err error) {
	for _, m := range messages {
		m.Mode = Persistent
		f.unanswered = append(f.unanswered, f.producer.message(to, m, wire.TransactionID{}))
	}
	_, answered, err = f.conn.exchange(f.unanswered...)
	f.unanswered = f.unanswered[answered:]
	return answered, err
}
