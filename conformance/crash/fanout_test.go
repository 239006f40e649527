package crash

import (
	"crypto/rand"
	"flag"
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

var fanOutWidth = flag.Int("subscribers", 200, "how many queues the wide dead-letter fan-out has")

const (
	deadLetters    = 8
	deadLetterSize = 60_000
	fanOutCuts     = 4
	// copyOverhead is more than a queue needs to store about a body that it shares.
	copyOverhead = deadLetterSize / 10
)

func TestAWideDeadLetterFanOutReachesEachSubscriberOnceAndIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := newSite(newTrial(t, 0))
	subscribers := s.declareWideFanOut()
	before := s.storedBytes()

	var bodies []string
	for range fanOutCuts {
		bodies = append(bodies, s.cutWhileTheyExpire(deadLetters/fanOutCuts)...)
	}
	c := visit{s.trial, s.Endpoint()}.connect(client.AMQP)
	c.Subscribe(subscribers[0], client.Options{}).ExpectAll(bodies...)
	c.Abandon()
	if grown, most := s.storedBytes()-before, int64(deadLetters*(2*deadLetterSize+len(subscribers)*copyOverhead)); grown > most {
		t.Errorf("the store grew by %d bytes, want at most %d", grown, most)
	}

	c = visit{s.trial, s.Endpoint()}.connect(client.AMQP)
	c.Send(client.Exchange("wide", ""), marker)
	for _, queue := range subscribers {
		sub := c.Subscribe(queue, client.Options{})
		for _, d := range sub.ExpectAll(bodies...) {
			if d.Exchange != "wide" || d.RoutingKey != "waiting" {
				t.Fatalf("%s got a dead letter with the exchange %q and the key %q", queue, d.Exchange, d.RoutingKey)
			}
		}
		sub.Expect(marker)
	}
	c.Send(client.Queue("waiting"), marker)
	c.Subscribe(client.Queue("waiting"), client.Options{}).Expect(marker)
}

// cutWhileTheyExpire sends messages that soon expire, and cuts the power at one
// of the next disk operations, which are mostly those of their move.
func (s *site) cutWhileTheyExpire(count int) (bodies []string) {
	var messages []client.Message
	for range count {
		body := make([]byte, deadLetterSize)
		_, _ = rand.Read(body) // so that the store cannot compress it
		bodies, messages = append(bodies, string(body)), append(messages, client.Message{Body: string(body), TTL: 50 * time.Millisecond})
	}
	c := visit{s.trial, s.Endpoint()}.connect(client.AMQP)
	c.Publish(client.Queue("waiting"), messages...)
	c.Abandon()
	select {
	case <-s.disk.set(&trap{}, 1+s.random.IntN(3)).sprung:
	case <-time.After(lull):
	}
	s.must(s.switchTo(s.disk.image(s.random)))
	s.must(s.start())
	return bodies
}

func (s *site) declareWideFanOut() (subscribers []client.Destination) {
	conn, err := client.DialAMQP(s.Endpoint())
	s.must(err)
	defer conn.Abandon()
	ch, err := conn.Channel()
	s.must(err)
	s.must(ch.ExchangeDeclare("wide", "fanout", true, false, false, false, nil))
	for i := range *fanOutWidth {
		name := fmt.Sprint("wide-", i)
		_, err := ch.QueueDeclare(name, true, false, false, false, nil)
		s.must(err)
		s.must(ch.QueueBind(name, "", "wide", false, nil))
		subscribers = append(subscribers, client.Queue(name))
	}
	_, err = ch.QueueDeclare("waiting", true, false, false, false, client.Table{"x-dead-letter-exchange": "wide"})
	s.must(err)
	return subscribers
}

// storedBytes restarts the broker, and gives the size of its tables and blob
// files, to which a clean stop has moved all that was in its log.
func (s *site) storedBytes() (total int64) {
	s.must(s.switchTo(s.disk.memory))
	names, err := s.disk.memory.List(dataDir)
	s.must(err)
	for _, name := range names {
		if kind := path.Ext(name); kind == ".sst" || kind == ".blob" {
			info, err := s.disk.memory.Stat(path.Join(dataDir, name))
			s.must(err)
			total += info.Size()
		}
	}
	s.must(s.start())
	return total
}
