// Package differential sends the same random sequences of AMQP 0-9-1 methods to
// Cairn and to a real RabbitMQ, and compares all that comes back. It holds only
// tests, behind the build tag "differential", and is not offered as Go API.
//
//	make differential                             # 1,000 sequences
//	make differential ARGS='-seed 17 -sequences 1'
//
// A sequence is made up while it runs against RabbitMQ, so that most steps make
// sense, and is then replayed against Cairn. After each step the broker is
// brought to rest by round trips, and every queue's counts are recorded.
//
// Steps whose outcome in RabbitMQ is a race are left out (races_test.go). Should
// RabbitMQ still answer one sequence in two ways, Cairn must match one of them.
// The only differences allowed are named in allowed_test.go and in
// docs/differences.md.
//
// Another test sends the requests of testdata/management.txt to both management
// APIs. What may differ there is listed in docs/rabbitmq-tools.md.
//
//	make differential ARGS='-run Management'
package differential
