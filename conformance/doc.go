// Package conformance holds Cairn's black-box scenarios. Each is a test named
// for the promise it checks, written once and run over real sockets for pairs
// of protocols. The package has no code of its own and is not offered as
// Go API.
//
// By default the scenarios run against an embedded broker:
//
//	go test ./conformance
//
// Given addresses, they run against any broker, and end with a table of results:
//
//	go test ./conformance -amqp 127.0.0.1:5672 -stomp 127.0.0.1:61613 -patience 2s
//
// docs/conformance.md has the options, and how to write a scenario.
package conformance
