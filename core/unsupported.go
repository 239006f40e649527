package core

import (
	"errors"
	"strings"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// What another broker acts on and this one lacks is refused by name, on every
// protocol, so that no client takes it to be working.

// CheckConsumerOption refuses a consumer's argument or header that only a stream
// could honour. The error is the reason alone: the caller names the option.
func CheckConsumerOption(name string) error {
	switch name {
	case "x-stream-offset", "x-stream-filter", "x-stream-match-unfiltered", "x-stream-consumer":
		return errors.New("this broker has no streams: consume without it")
	}
	return nil
}

// refuseSchedule refuses one of ActiveMQ's or Artemis's scheduling headers, unless
// it asks for nothing, as a repeat count of 0 beside a delay does.
func refuseSchedule(name string, value props.Value) error {
	n, isNumber := wholeNumber(value)
	if isNumber && n == 0 || value.Type() == props.TypeVoid || strings.TrimSpace(value.String()) == "" {
		return nil
	}
	return fault.New(fault.Precondition, "invalid header '%s': this broker keeps no schedules: delay each message with x-delay or x-deliver-at", name)
}
