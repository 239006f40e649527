package settings

import (
	"errors"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// Validate checks the arguments of a declaration that creates a queue.
// Arguments that are not settings pass.
func Validate(queue, vhost string, args props.Table) error {
	if v, ok := args.Get(deadLetterExchange); ok && v.Type() != props.TypeString {
		return fault.New(fault.Invalid, "invalid type '%s' for arg '%s' in queue '%s' in vhost '%s'",
			v.Type(), deadLetterExchange, queue, vhost)
	}
	for i := range vocabulary {
		s := &vocabulary[i]
		raw, ok := args.Get(s.name)
		if !ok {
			continue
		}
		v, err := s.kind.read(raw)
		if err == nil {
			err = s.checkInContext(v, queue, args)
		}
		if err != nil {
			return errInvalid(s.name, queue, vhost, err)
		}
	}
	return nil
}

// ValidateConfigured checks the settings of a queue's entry in the
// configuration. Unknown keys are refused, and any value may be text.
func ValidateConfigured(queue, vhost string, def props.Table) error {
	for name, raw := range def.All() {
		s := byName[string(name)]
		if s == nil {
			return errUnknown(string(name))
		}
		v, err := s.kind.readLoosely(raw)
		if err == nil {
			err = s.checkInContext(v, queue, def)
		}
		if err != nil {
			return errInvalid(s.name, queue, vhost, err)
		}
	}
	return nil
}

// checkInContext refuses a well-formed value that could have no effect.
func (s *setting) checkInContext(v value, queue string, siblings props.Table) error {
	if err := s.checkSuits(DeclaresStream(siblings)); err != nil {
		return err
	}
	switch s.name {
	case deadLetterKey:
		if _, ok := siblings.Get(deadLetterExchange); !ok {
			return errors.New("routing_key_but_no_dlx_defined")
		}
	case errorQueue:
		if v.text != "" && v.text == queue {
			return errors.New("a queue cannot be its own error queue: name another")
		}
	}
	return nil
}

func errInvalid(name, queue, vhost string, cause error) error {
	return fault.New(fault.Invalid, "invalid arg '%s' for queue '%s' in vhost '%s': %v", name, queue, vhost, cause)
}

func errUnknown(name string) error {
	known := Names()
	for i := range known {
		known[i] = bare(known[i])
	}
	return fault.New(fault.Invalid, "unknown setting '%s': the queue settings are %s",
		clip(bare(name)), strings.Join(known, ", "))
}

// bare spells a name as a policy or the configuration does.
func bare(name string) string { return strings.TrimPrefix(name, "x-") }
