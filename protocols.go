package cairn

import (
	"slices"

	"github.com/cairnmq/cairn/amqp/v091"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp"
)

// wireProtocol is a protocol, and the ports that take it. On the HTTP port that
// means over WebSocket.
type wireProtocol struct {
	protocol.Protocol
	services []service
}

// protocols has a row for each wire protocol. A port tells its protocols apart by
// a client's first bytes, and gives its first row the clients that match no other.
func (p *plan) protocols() []wireProtocol {
	return []wireProtocol{
		{v091.Protocol(v091.Options{Version: Version}), []service{amqpService}},
		{stomp.Protocol(stomp.Options{Version: Version, Dialect: p.dialect}), []service{stompService, httpService}},
	}
}

// port serves from b the protocols that s takes.
func (p *plan) port(b *core.Broker, s service) *protocol.Port {
	var taken []protocol.Protocol
	for _, row := range p.protocols() {
		if slices.Contains(row.services, s) {
			taken = append(taken, row.Protocol)
		}
	}
	return protocol.NewPort(b, taken...)
}
