package perf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
)

// Phase picks one half of a backlog run, so that something can happen between the two.
type Phase string

// The phases.
const (
	Whole Phase = ""
	Fill  Phase = "fill"  // leaves the queues and their messages behind
	Drain Phase = "drain" // expects what a Fill with the same Label, Count and Size left
)

// Config describes a run.
type Config struct {
	Workload
	URL        string // empty: the workload's protocol on this machine's standard port
	ConsumeURL string // if consumers are to connect elsewhere, or by another protocol
	CAFile     string // the authorities to trust over TLS; empty is the system's
	Label      string // the part of the queues' names after "perf."; empty picks a random one
	Phase      Phase
	Keep       bool // leave the emptied queues on the broker
	QueueArgs  []Field
	Headers    []Field // SequenceMark in a value becomes a text that is unique to the message
	Selector   string
	Timeout    time.Duration  // the run fails after this long without progress
	Progress   func(Progress) // if set, called once a second
}

func (c *Config) exchangeName() string { return "perf." + c.Label }

// Field is a queue argument or a message header.
type Field struct{ Name, Text string }

// ParseField reads NAME=VALUE.
func ParseField(text string) (Field, error) {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" || len(name) > wire.MaxShortString {
		return Field{}, fmt.Errorf("%q is not NAME=VALUE with a name of 1 to %d bytes", text, wire.MaxShortString)
	}
	return Field{name, value}, nil
}

// value gives the field its AMQP type: an integer or a boolean if it reads as one, else a string.
func (f Field) value() props.Value {
	if n, err := strconv.ParseInt(f.Text, 10, 64); err == nil {
		return props.Int64(n)
	}
	if f.Text == "true" || f.Text == "false" {
		return props.Bool(f.Text == "true")
	}
	return props.String(f.Text)
}

const (
	maxSize     = 128 << 20
	maxInFlight = 10_000 // a publisher reads only when its window is full, so the confirms must fit the socket
)

var validLabel = regexp.MustCompile(`^[\w-]{0,64}$`)

func (c *Config) validate(e, consumeAt endpoint) error {
	for _, r := range []struct {
		what           string
		value, low, up int
	}{
		{"the size", c.Size, stampSize, maxSize},
		{"the number of queues", c.Queues, 1, 10_000},
		{"the number of publishers", c.Publishers, 1, 10_000},
		{"the number of consumers", c.Consumers, 1, 1_000_000},
		{"the number of messages in flight", c.InFlight, 0, maxInFlight},
		{"the size of a batch", c.Batch, 0, maxLead / max(c.Publishers, 1)},
		{"the prefetch", c.Prefetch, 0, math.MaxUint16},
		{"the number of priorities", c.Priorities, 0, 10},
		{"the number of bindings", c.Bindings, 0, 1_000_000},
		{"the rate", c.Rate, 0, 100_000_000},
	} {
		if r.value < r.low || r.value > r.up {
			return fmt.Errorf("%s is %d: give a number from %d to %d", r.what, r.value, r.low, r.up)
		}
	}
	switch {
	case c.Duration < 0 || c.Duration == 0 && c.Count == 0:
		return errors.New("the run has no end: give a positive duration or count")
	case c.Timeout <= 0:
		return errors.New("the timeout must be positive")
	case !validLabel.MatchString(c.Label):
		return fmt.Errorf("the label %q must be at most 64 letters, digits, dashes and underscores", c.Label)
	case c.Rate > 0 && c.InFlight == 0:
		return errors.New("a paced run times its confirms: allow at least 1 message in flight")
	case c.STOMP && e.protocol != stomp12:
		return fmt.Errorf("the workload %s needs a stomp:// URL", c.Name)
	case c.Shape != Stream && (c.Bindings > 0 || c.ConsumeURL != "" || c.Multiplex):
		return fmt.Errorf("the workload %s takes no bindings, multiplexing or URL for consumers", c.Name)
	case c.Multiplex && (e.protocol != amqp091 || c.ConsumeURL != ""):
		return errors.New("multiplexing needs one amqp:// URL")
	case c.Bindings > 0 && e.protocol != amqp091:
		return errors.New("bindings need an amqp:// URL")
	case c.Shape != Stream && e.protocol != amqp091:
		return fmt.Errorf("the workload %s needs an amqp:// URL", c.Name)
	case c.Batch > 0 && (c.Rate > 0 || e.protocol != amqp091 && e.protocol != openWire):
		return errors.New("batches need an amqp:// or openwire:// URL, and cannot be paced")
	case len(c.QueueArgs) > 0 && e.protocol == openWire:
		return errors.New("OpenWire cannot give a queue arguments: use a policy for perf.*")
	case e.protocol == nats || consumeAt.protocol == nats:
		return cmp.Or(c.validateNATS(e, consumeAt), c.validateShape())
	}
	return c.validateShape()
}

func (c *Config) validateShape() error {
	switch {
	case c.senders() > maxSenders:
		return fmt.Errorf("%d connections would publish: the most is %d", c.senders(), maxSenders)
	case c.Shape == Transaction && (c.Prefetch == 0 || c.Rate > 0):
		return errors.New("transactions need a prefetch of at least 1, and cannot be paced")
	case c.Shape == Backlog && c.InFlight == 0:
		return errors.New("only confirms show that a backlog is stored: allow at least 1 message in flight")
	case c.Shape == Idle && c.Count == 0:
		return errors.New("idle connections are checked with messages: give a positive count")
	case c.Phase == Whole:
		return nil
	case c.Shape != Backlog || c.Phase != Fill && c.Phase != Drain:
		return fmt.Errorf("there is no phase %q of %s: only backlog has phases, fill and drain", c.Phase, c.Name)
	case c.Label == "" || c.Duration != 0 || c.Publishers != 1:
		return errors.New("a drain must know what its fill left: give both a label and a count, one publisher and no duration")
	}
	return nil
}
