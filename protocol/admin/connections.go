package admin

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func splitAddress(addr string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(addr)
	port, _ = strconv.Atoi(digits)
	return host, port
}

// connectionDetails reads a connection's name, which starts with its peer.
func connectionDetails(name string) api.ConnectionDetails {
	peer, _, _ := strings.Cut(name, " ")
	host, port := splitAddress(peer)
	return api.ConnectionDetails{Name: name, PeerHost: host, PeerPort: port}
}

func channelName(connection string, number int) string {
	return fmt.Sprintf("%s (%d)", connection, number)
}

// connections gives those that the user may see and the path selects.
func (c *call) connections() []core.ConnectionInfo {
	all := c.is(monitoring)
	return keep(c.broker.Connections(), func(k core.ConnectionInfo) bool {
		return (all || k.User == c.user.Name()) && c.selects("vhost", k.Vhost) && c.selects("connection", k.Name) && c.selects("user", k.User)
	})
}

func (c *call) findConnection() (*core.ConnectionInfo, error) {
	if found := c.connections(); len(found) > 0 {
		return &found[0], nil
	}
	return nil, notFound("there is no connection %q", c.path("connection"))
}

func (s *service) connectionJSON(k *core.ConnectionInfo) api.Connection {
	out := api.Connection{
		Name: k.Name, Vhost: k.Vhost, User: k.User, Node: s.node, Protocol: k.Protocol, State: "running", Type: "network", SSL: k.TLS,
		ConnectedAt: k.ConnectedAt, Channels: len(k.Channels), ClientProperties: tableJSON(k.Properties),
		Received: k.Transport.Received(), Sent: k.Transport.Sent(),
		Heartbeat: k.HeartbeatSeconds, FrameMax: k.FrameMax, ChannelMax: k.ChannelMax, ClientID: k.ClientID,
	}
	owner, since := fmt.Sprint(k.ConnectedAt, " ", k.Name), time.UnixMilli(k.ConnectedAt) // a name may be used again
	out.ReceivedDetails = s.readings.counterRate(figure{"recv_oct", owner}, since, out.Received)
	out.SentDetails = s.readings.counterRate(figure{"send_oct", owner}, since, out.Sent)
	if strings.Contains(k.Protocol, "AMQP 1") {
		out.ContainerID = k.ClientID
	}
	out.PeerHost, out.PeerPort = splitAddress(k.Peer)
	out.Host, out.Port = splitAddress(k.Local)
	if out.UserProvidedName, out.Unacked = k.GivenName(), k.Unacked(); k.Transport.Blocked() {
		out.State = "blocked"
	}
	return out
}

func (c *call) checkMayClose(k *core.ConnectionInfo) error {
	if k.User != c.user.Name() && !c.is(administrator) {
		return forbidden("only an administrator may close another user's connection")
	}
	return nil
}

func (c *call) listConnections() error {
	var list []api.Connection
	for _, k := range c.connections() {
		list = append(list, c.connectionJSON(&k))
	}
	return answerList(c, list, func(k *api.Connection) (string, string) { return k.Vhost, k.Name })
}

func (c *call) getConnection() error {
	k, err := c.findConnection()
	if err != nil {
		return err
	}
	return c.answer(c.columnsOf(c.connectionJSON(k)))
}

func (c *call) closeConnections() error {
	selected := c.connections()
	if len(selected) == 0 && c.path("connection") != "" {
		return notFound("there is no connection %q", c.path("connection"))
	}
	reason := cmp.Or(c.r.Header.Get("X-Reason"), "closed through the HTTP API")
	for _, k := range selected {
		if err := c.checkMayClose(&k); err != nil {
			return err
		}
		k.Transport.ForceClose(fmt.Sprintf("%.200s", reason))
		c.event.Count++
	}
	return c.done(false)
}

func (c *call) channels() (list []api.Channel) {
	for _, k := range c.connections() {
		for _, ch := range k.Channels {
			list = append(list, api.Channel{
				Name: channelName(k.Name, ch.Number), Number: ch.Number, Vhost: k.Vhost, User: k.User, Node: c.node, State: "running",
				Confirm: ch.Confirm, Transactional: ch.Transactional, PrefetchCount: ch.Prefetch, GlobalPrefetch: ch.SharedPrefetch,
				ConsumerCount: ch.Consumers, Unacked: ch.Unacked, ConnectionDetails: connectionDetails(k.Name),
			})
		}
	}
	return list
}

func (c *call) listChannels() error {
	if c.path("connection") != "" {
		if _, err := c.findConnection(); err != nil {
			return err
		}
	}
	return answerList(c, c.channels(), func(ch *api.Channel) (string, string) { return ch.Vhost, ch.Name })
}

func (c *call) getChannel() error {
	name := c.path("channel")
	return answerOne(c, c.channels(), func(ch api.Channel) bool { return ch.Name == name }, notFound("there is no channel %q", name))
}

// consumersOf lists a queue's consumers, or the vhost's if queue is "". Who may not see
// another user's connections does not see its consumers either.
func (c *call) consumersOf(vhost, queue string) []api.Consumer {
	list := []api.Consumer{}
	for _, k := range c.broker.Consumers(vhost, queue) {
		if !c.is(monitoring) && k.User != c.user.Name() {
			continue
		}
		out := api.Consumer{
			ConsumerTag: cmp.Or(k.Name, k.Bridge), Queue: api.QueueName{Name: k.Queue, Vhost: vhost},
			AckRequired: k.Ack != core.AckAuto, Exclusive: k.Exclusive, Active: k.Active, ActivityStatus: "up",
			PrefetchCount: k.Prefetch, Unacked: k.Unacked, Selector: k.Selector,
		}
		if !k.Active {
			out.ActivityStatus = "waiting"
		}
		if peer := connectionDetails(k.Connection); k.Connection != "" {
			out.ChannelDetails = api.ChannelDetails{
				Name: channelName(k.Connection, k.Channel), Number: k.Channel, ConnectionName: k.Connection,
				Node: c.node, User: k.User, ClientName: k.ClientName, PeerHost: peer.PeerHost, PeerPort: peer.PeerPort,
			}
		}
		list = append(list, out)
	}
	return list
}

func (c *call) listConsumers() error {
	var list []api.Consumer
	for _, vhost := range c.vhosts() {
		list = append(list, c.consumersOf(vhost, "")...)
	}
	return answerList(c, list, func(k *api.Consumer) (string, string) { return k.Queue.Vhost, k.Queue.Name })
}
