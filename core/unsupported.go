package core

import "errors"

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
