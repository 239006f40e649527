package assembly

import (
	"slices"

	v091 "github.com/cairnmq/cairn/amqp/v091"
	v10 "github.com/cairnmq/cairn/amqp/v10"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/internal/config"
	"github.com/cairnmq/cairn/openwire"
	"github.com/cairnmq/cairn/protocol"
	"github.com/cairnmq/cairn/stomp"
)

// wireProtocol is a protocol, and the ports that take it. On the HTTP port that
// means over WebSocket.
type wireProtocol struct {
	protocol.Protocol
	services []config.Service
}

// protocols has a row for each wire protocol. A port tells its protocols apart by
// a client's first bytes, and gives its first row the clients that match no other.
func (b *Broker) protocols() []wireProtocol {
	return []wireProtocol{
		{v091.Protocol(v091.Options{Version: b.version}), []config.Service{config.AMQPService}},
		{stomp.Protocol(stomp.Options{Version: b.version, Dialect: b.plan.Dialect}), []config.Service{config.STOMPService, config.HTTPService}},
		{openwire.Protocol(openwire.Options{Version: b.version}), []config.Service{config.STOMPService, config.OpenWireService}},
		{v10.Protocol(v10.Options{Version: b.version, Node: b.config.Node}), []config.Service{config.AMQPService, config.HTTPService}},
	}
}

// newPort serves from queues the protocols that s takes.
func (b *Broker) newPort(queues *core.Broker, s config.Service) *protocol.Port {
	var taken []protocol.Protocol
	for _, row := range b.protocols() {
		if slices.Contains(row.services, s) {
			taken = append(taken, row.Protocol)
		}
	}
	return protocol.NewPort(queues, taken...)
}
