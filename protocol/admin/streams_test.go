package admin_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn"
)

func TestAStreamShowsItsOffsetsAndEachNamedReadersLag(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`
		PUT /api/queues/%2F/s {"arguments": {"x-queue-type": "stream", "x-max-age": "7D"}} => 201
		PUT /api/queues/%2F/q => 201`)
	_, ch := s.channel("/")
	must(ch.Consume("s", "tag", false, false, false, false, amqp.Table{"x-stream-consumer": "a/b"}))
	s.run(`DELETE /api/queues/%2F/s/readers/a%2Fb => 400 has a consumer`)
	equal(t, ch.Cancel("tag", false), nil)
	s.run(`
		POST /api/exchanges/%2F/amq.default/publish {"routing_key": "s", "payload": "m"} => 200 true
		GET /api/queues/%2F/s?columns=type,messages => 200 {"messages":1,"type":"stream"}
		GET /api/queues/%2F/s => 200 "stream":{"first_offset":0,"next_offset":1,"readers":[{"name":"a/b","next_offset":0,"lag":1,
		GET /api/queues/%2F/s/messages => 200 "x-stream-offset":0
		GET /metrics => 200 cairn_stream_reader_lag{queue="s",reader="a/b",vhost="/"} 1
		GET /metrics => 200 cairn_stream_next_offset{queue="s",vhost="/"} 1
		DELETE /api/queues/%2F/s/contents => 400 not supported by stream
		POST /api/queues/%2F/s/get {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"} => 400 not supported by stream
		GET /api/queues/%2F/q/readers => 400 no stream
		DELETE /api/queues/%2F/s/readers/a%2Fb => 204
		DELETE /api/queues/%2F/s/readers/a%2Fb => 404
		GET /api/queues/%2F/s/readers => 200 []`)
}
