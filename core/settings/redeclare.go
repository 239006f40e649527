package settings

import (
	"fmt"
	"reflect"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// CheckRedeclare refuses a declaration of an existing queue unless it agrees
// with the queue. It refuses bad values too, so args need not have been through
// Validate; RabbitMQ also compares first.
//
// A re-declare changes only what Redeclared says. Any other setting that it names
// must be one that the queue already has, or one that would change nothing.
func CheckRedeclare(queue, vhost string, current Layers, args props.Table) error {
	r := redeclaration{queue: queue, vhost: vhost, current: current}
	for i := range vocabulary {
		s := &vocabulary[i]
		var err error
		if raw, named := args.Get(s.name); named {
			err = r.checkNamed(s, raw)
		} else {
			err = r.checkOmitted(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Redeclared gives a queue's arguments after a re-declare that CheckRedeclare has
// passed. RabbitMQ does not compare x-consumer-timeout, so programs change it
// between their versions, and the queue takes the new value.
func Redeclared(current Layers, args props.Table) (_ props.Table, changed bool) {
	s := byName[consumerTimeout]
	received, named := s.lookup(args)
	if held, ok := s.lookup(current.Args); !named || ok && held.equal(received) {
		return current.Args, false
	}
	raw, _ := args.Get(s.name)
	return current.Args.With(s.name, raw), true
}

// NamesType says whether a table has x-queue-type.
func NamesType(t props.Table) bool {
	_, named := t.Get(queueType)
	return named
}

// DeclaresQuorum says whether a table has x-queue-type=quorum.
func DeclaresQuorum(t props.Table) bool {
	v, _ := byName[queueType].lookup(t)
	return v.text == quorum
}

// QuorumUnlessTyped gives args with x-queue-type=quorum, unless they name a type.
func QuorumUnlessTyped(args props.Table) props.Table {
	if NamesType(args) {
		return args
	}
	return args.With(queueType, props.String(quorum))
}

type redeclaration struct {
	queue, vhost string
	current      Layers
}

func (r *redeclaration) checkOmitted(s *setting) error {
	held, ok := r.current.Args.Get(s.name)
	switch {
	case !ok || !s.is(rabbit):
		return nil
	case s.name == queueType:
		return r.checkNamed(s, props.String(classic))
	}
	return r.inequivalent(s, "none", describe(held))
}

func (r *redeclaration) checkNamed(s *setting, raw props.Value) error {
	received, err := s.kind.read(raw)
	if err != nil && !s.is(rabbit) {
		return errInvalid(s.name, r.queue, r.vhost, err)
	}
	if s.name == consumerTimeout {
		return nil
	}
	for _, t := range []props.Table{r.current.Args, r.current.Configured} {
		held, ok := t.Get(s.name)
		if !ok {
			continue
		}
		if want, _ := s.lookup(t); err == nil && received.equal(want) {
			return nil
		}
		return r.differs(s, raw, held)
	}
	if err == nil && r.mayAdd(s, raw, received) {
		return nil
	}
	if s.name == queueType {
		return r.differs(s, raw, props.String(classic))
	}
	return r.inequivalent(s, describe(raw), "none"+r.remedy(s))
}

// mayAdd reports whether a re-declare may name a setting that the queue was
// not given.
func (r *redeclaration) mayAdd(s *setting, raw props.Value, v value) bool {
	if s.name == queueType && v.text == classic {
		return true // the same as leaving it out
	}
	if s.is(rabbit) && s.name != queueType && r.current.Configured == nil {
		return false
	}
	changed := r.current
	changed.Args = changed.Args.With(s.name, raw)
	return reflect.DeepEqual(r.behaviour(r.current), r.behaviour(changed))
}

// behaviour resolves l and clears what cannot show.
func (r *redeclaration) behaviour(l Layers) Queue {
	q := Resolve(r.queue, l)
	if q.MaxLength == None && q.MaxLengthBytes == None {
		q.Overflow = DropHead
	}
	return q
}

// remedy is empty where the text is RabbitMQ's own.
func (r *redeclaration) remedy(s *setting) string {
	switch {
	case r.current.Configured != nil:
		return ": add it to the queue's entry in the configuration"
	case !s.is(rabbit):
		return ": set it with a policy, or delete the queue first"
	}
	return ""
}

// differs names the types only if they are what differs.
func (r *redeclaration) differs(s *setting, received, held props.Value) error {
	_, receivedInt := received.Int()
	_, heldInt := held.Int()
	if received.Type() == held.Type() || receivedInt && heldInt {
		return r.inequivalent(s, quote(received), quote(held))
	}
	return r.inequivalent(s, describe(received), describe(held))
}

func (r *redeclaration) inequivalent(s *setting, received, current string) error {
	return fault.New(fault.Conflict, "inequivalent arg '%s' for queue '%s' in vhost '%s': received %s but current is %s",
		s.name, r.queue, r.vhost, received, current)
}

func quote(v props.Value) string { return fmt.Sprintf("'%s'", clip(v.String())) }
