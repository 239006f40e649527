package wire

// The capabilities of a Coordinator.
const (
	LocalTransactions       = "amqp:local-transactions"
	DistributedTransactions = "amqp:distributed-transactions"
	MultiTxnsPerSession     = "amqp:multi-txns-per-ssn"
	MultiSessionsPerTxn     = "amqp:multi-ssns-per-txn"
)

// Coordinator is the target of a link whose messages begin and end transactions. The
// body of each is an amqp-value section with a Declare or a Discharge.
type Coordinator struct{ Capabilities []string }

func (*Coordinator) descriptor() Descriptor { return DescCoordinator }
func (c *Coordinator) fields(f *fields)     { f.symbols(&c.Capabilities) }

// Declare begins a transaction. The answer is the state Declared.
type Declare struct{ GlobalID Value }

func (*Declare) descriptor() Descriptor { return DescDeclare }
func (d *Declare) fields(f *fields)     { f.value(&d.GlobalID) }

// Parse reads the value of a message to a Coordinator.
func (d *Declare) Parse(v Value) error { return parseComposite(v, d) }

// Value encodes d.
func (d *Declare) Value() Value { return appendComposite(nil, d) }

// Discharge commits a transaction or, with Fail, rolls it back.
type Discharge struct {
	TxnID []byte
	Fail  bool
}

func (*Discharge) descriptor() Descriptor { return DescDischarge }

func (d *Discharge) fields(f *fields) {
	f.bytes(codeBinary8, &d.TxnID)
	f.require(d.TxnID != nil)
	f.flag(&d.Fail)
}

// Parse reads the value of a message to a Coordinator.
func (d *Discharge) Parse(v Value) error { return parseComposite(v, d) }

// Value encodes d.
func (d *Discharge) Value() Value { return appendComposite(nil, d) }
