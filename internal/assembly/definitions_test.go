package assembly_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"
)

func TestAQueueTakesANewConsumerTimeoutAndKeepsIt(t *testing.T) {
	t.Parallel()
	config := isolated(load(t, ""))
	b := start(t, config)
	ch := must(openChannel(t, "amqp://"+b.AMQPAddr()))
	for _, args := range []amqp.Table{nil, {"x-consumer-timeout": 1800000.0}, {"x-consumer-timeout": 60000}, nil} {
		_, err := ch.QueueDeclare("q", true, false, false, false, args)
		check(t, err)
	}
	for range 2 {
		_, body := get(t, &http.Transport{}, "http://guest:guest@"+b.HTTPAddr()+"/api/queues/%2F/q?columns=effective_settings")
		if !strings.Contains(body, `"consumer-timeout":60000`) {
			t.Errorf("got %s", body)
		}
		check(t, b.Close())
		b = start(t, config)
	}
}

func TestTheFileTakesLookaroundsTopicPermissionsAndADefaultQueueType(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent()) // the patterns' clock ends with the broker
	b := start(t, isolated(load(t, `
		[[vhost]]
		name = "v"
		default-queue-type = "quorum"
		[[queue]]
		vhost = "v"
		name = "classic"
		queue-type = "classic"
		[[policy]]
		vhost = "v"
		name = "p"
		pattern = '^(?!classic)'
		definition = { max-length = 5, queue-version = 2 }
		[[user]]
		name = "u"
		password = "p"
		tags = ["administrator"]
		topic-permissions = [{ vhost = "v", write = '^{username}\.(?!secret)' }]`)))
	ch := must(openChannel(t, "amqp://u:p@"+b.AMQPAddr()+"/v"))
	must(ch.QueueDeclare("plain", true, false, false, false, nil))
	_, body := get(t, &http.Transport{}, "http://u:p@"+b.HTTPAddr()+"/api/queues/v?columns=type,policy")
	if want := `[{"type":"classic"},{"policy":"p","type":"quorum"}]`; !strings.Contains(body, want) {
		t.Errorf("got %s, want %s", body, want)
	}
	if !publish(ch, "amq.topic", "u.open", amqp.Publishing{}) || publish(ch, "amq.topic", "u.secret", amqp.Publishing{}) {
		t.Error("the topic permission does not hold")
	}
	check(t, b.Close())
}
