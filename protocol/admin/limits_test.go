package admin_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/cockroachdb/pebble/v2/vfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/openwire/wire"
)

// A dialer logs in to the default vhost with a protocol, and opens a channel if that has them.
type dialer func(site) error

var dialers = map[string]dialer{
	"AMQP 0-9-1": func(s site) error {
		conn, err := amqp.Dial("amqp://" + s.user + ":" + s.password + "@" + s.broker.AMQPAddr())
		if err == nil {
			s.t.Cleanup(func() { _ = conn.Close() })
			_, err = conn.Channel()
		}
		return err
	},
	"AMQP 1.0": func(s site) error {
		conn, err := amqp10.Dial(s.t.Context(), "amqp://"+s.user+":"+s.password+"@"+s.broker.AMQPAddr(), nil)
		if err == nil {
			s.t.Cleanup(func() { _ = conn.Close() })
			_, err = conn.NewSession(s.t.Context(), nil)
		}
		return err
	},
	"STOMP": func(s site) error {
		return s.greet(fmt.Appendf(nil, "CONNECT\nlogin:%s\npasscode:%s\n\n\x00", s.user, s.password), []byte("CONNECTED"))
	},
	"OpenWire": func(s site) error {
		frames := wire.Append(nil, wire.LooseFormat(wire.NewestVersion, 0, 0))
		return s.greet(wire.Append(frames, &wire.ConnectionInfo{
			Header: wire.Header{ResponseRequired: true}, ConnectionID: wire.Text(fmt.Sprint("ID:", time.Now().UnixNano())),
			User: wire.Text(s.user), Password: wire.Text(s.password),
		}), wire.AppendResponse(nil, 0))
	},
}

// greet writes to the STOMP port, and gives what it has read as an error unless welcome comes.
func (s site) greet(greeting, welcome []byte) error {
	conn := must(net.Dial("tcp", s.broker.STOMPAddr()))
	s.t.Cleanup(func() { _ = conn.Close() })
	must(conn.Write(greeting))
	var got []byte
	for in := bufio.NewReader(conn); !bytes.HasSuffix(got, welcome); {
		b, err := in.ReadByte()
		if got = append(got, b); err != nil || bytes.HasSuffix(got, []byte("'s max-c")) {
			return fmt.Errorf("refused with %q", got)
		}
	}
	return nil
}

func TestAQuotaHoldsOnEveryProtocol(t *testing.T) {
	t.Parallel()
	for name, dial := range dialers {
		for _, limit := range []string{"vhost-limits/%2F/max-connections", "user-limits/a/max-connections", "user-limits/a/max-channels"} {
			t.Run(name+" "+limit, func(t *testing.T) {
				t.Parallel()
				s := start(t, cairn.Config{Users: []cairn.User{user("a", ".*", "administrator"), user("b", ".*")}}).as("a", "a")
				s.run(`PUT /api/` + limit + ` {"value": 2} => 204`)
				equal(t, dial(s), nil)
				equal(t, dial(s), nil)
				if dial(s) == nil {
					t.Fatal("a third one is admitted")
				}
				equal(t, dial(s.as("b", "b")) == nil, limit[0] == 'u')
				s.run(`PUT /api/` + limit + ` {"value": -1} => 204`)
				equal(t, dial(s), nil)
			})
		}
	}
}

func TestAClosedConnectionOrChannelFreesItsPlaceAtOnce(t *testing.T) {
	t.Parallel()
	one := user("a", ".*")
	one.MaxConnections, one.MaxChannels = new(int64(1)), new(int64(1))
	s := start(t, cairn.Config{Users: []cairn.User{one}, Vhosts: []cairn.Vhost{{Name: "/", MaxConnections: new(int64(1))}}}).as("a", "a")
	for range 50 {
		conn, ch := s.channel("/")
		equal(t, ch.Close(), nil)
		must(conn.Channel())
		equal(t, conn.Close(), nil)
	}
	conn, _ := s.channel("/")
	_, err := conn.Channel()
	contains(t, fmt.Sprint(err), "(530)")
}

func TestAVhostsQueueLimitRefusesOnlyItsClientsNewQueues(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{Vhosts: []cairn.Vhost{{Name: "other"}}})
	_, ch := s.channel("/")
	must(ch.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil))
	s.run(`
		PUT /api/vhost-limits/%2F/max-queues {"value": "1"} => 204
		PUT /api/queues/%2F/work => 201
		PUT /api/queues/%2F/work => 204
		PUT /api/queues/%2F/second => 400 max-queues
		PUT /api/queues/other/second => 201
		PUT /api/policies/%2F/p {"pattern": "work", "definition": {"error-queue": "failed"}} => 201
		GET /api/queues/%2F/failed => 200`)
	_, err := ch.QueueDeclare("", false, true, true, false, nil)
	contains(t, fmt.Sprint(err), "(406)")
	refused := s.greet([]byte("CONNECT\n\n\x00SEND\ndestination:/queue/auto\nreceipt:1\n\n\x00"), []byte("RECEIPT"))
	contains(t, fmt.Sprint(refused), "max-queues")
	s.run(`
		DELETE /api/vhost-limits/%2F/max-queues => 204
		PUT /api/queues/%2F/second => 201`)
}

func TestQuotasAndMetadataLastAndYieldToTheFile(t *testing.T) {
	t.Parallel()
	config := cairn.Config{FS: vfs.NewMem(), DataDir: "data", Vhosts: []cairn.Vhost{{Name: "file", MaxQueues: new(int64(0))}}}
	s := start(t, config)
	s.run(`
		PUT /api/vhost-limits/file/max-queues {"value": 5} => 400 configuration
		DELETE /api/vhost-limits/file/max-queues => 400 configuration
		PUT /api/vhost-limits/file/max-connections {"value": 5} => 204
		PUT /api/vhost-limits/file/max-channels {"value": 5} => 400 max-channels
		PUT /api/vhosts/v {"description": "Shop", "tags": "eu,prod", "tracing": false} => 201
		PUT /api/vhosts/v {"tracing": true} => 204
		GET /api/vhosts/v => 200 "tracing":true
		PUT /api/vhosts/v {"default_queue_type": "quorum"} => 204
		POST /api/vhosts/v/deletion/protection => 204
		PUT /api/vhost-limits/v/max-queues {"value": 0} => 204
		PUT /api/users/u {"password": "u", "tags": "management"} => 201
		PUT /api/user-limits/u/max-channels {"value": 7} => 204
		PUT /api/user-limits/guest/max-channels {"value": 8} => 204
		PUT /api/users/u {"password": "u"} => 204
		PUT /api/global-parameters/owner {"value": {"team": "a"}} => 201
		PUT /api/global-parameters/owner {"value": ["b"]} => 204
		PUT /api/cluster-name {"name": "prod"} => 204`)
	exported := oneLine(s.do("GET /api/definitions").body)
	equal(t, s.broker.Close(), nil)
	imported := start(t, cairn.Config{})
	imported.run(`POST /api/definitions ` + exported + ` => 200 "skipped":[]`)
	for _, s := range []site{start(t, config), imported} {
		s.run(`
			GET /api/vhost-limits => 200 [{"vhost":"file","value":{"max-connections":5,"max-queues":0}},{"vhost":"v","value":{"max-queues":0}}]
			@u GET /api/user-limits => 200 [{"user":"u","value":{"max-channels":7}}]
			@u GET /api/user-limits/guest => 404
			GET /api/vhosts/v => 200 "description":"Shop","tags":["eu","prod"],"default_queue_type":"quorum"
			GET /api/global-parameters/owner => 200 "value":["b"]
			GET /api/overview => 200 "cluster_name":"prod"
			PUT /api/queues/v/q => 400 max-queues
			DELETE /api/vhosts/v => 412 protected
			DELETE /api/vhosts/v/deletion/protection => 204
			DELETE /api/vhosts/v => 204
			PUT /api/vhosts/v => 201
			PUT /api/queues/v/q => 201
			GET /api/vhosts/v => 200 "description":"","tags":[]`)
	}
}
