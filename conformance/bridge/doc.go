// Package bridge holds the black-box tests of bridges: between brokers in the
// test's process, between cairn processes that are killed while the network is cut,
// and, with the build tag peers, with RabbitMQ and ActiveMQ. It is not offered as
// Go API.
//
// The flags -messages, -faults and -seed size the kill tests.
package bridge
