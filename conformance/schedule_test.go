package conformance_test

import (
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/internal/client"
	"github.com/cairnmq/cairn/conformance/internal/suite"
)

func repeating(body string, periodMS, repeat int) message {
	return message{Body: body, Headers: table{"AMQ_SCHEDULED_PERIOD": periodMS, "AMQ_SCHEDULED_REPEAT": repeat}}
}

func TestARepeatingScheduleFiresAsNewMessages(t *testing.T) {
	suite.Crossings.Run(t, func(w *world) {
		q, start, m := w.Queue("q", nil), time.Now(), repeating("m", momentMS/4, 1)
		m.TTL = time.Hour
		w.Publish(q, m, message{Body: "not in this test", Headers: table{"AMQ_SCHEDULED_CRON": "0 0 29 2 *"}})
		got := w.Holds(q, "m", "m")
		w.NotBefore(got[1], start, moment/2)
		if got[0].ID == got[1].ID || got[0].Headers["scheduledJobId"] == "" {
			w.Errorf("the firings are %+v", got)
		}
		w.HasHeaders(got[1], headers{"AMQ_SCHEDULED_REPEAT": "", "x-original-AMQ_SCHEDULED_REPEAT": "1", "scheduledJobId": got[0].Headers["scheduledJobId"]})
	})
}

func TestAScheduleForATopicReachesALaterSubscriber(t *testing.T) {
	suite.EachJMS.Private().Run(t, func(w *world) {
		topic := client.Topic(w.Name("t"))
		w.Publish(topic, repeating("tick", momentMS/4, -1))
		w.Consume(topic, options{}).ExpectAll("tick", "tick")
	})
}
