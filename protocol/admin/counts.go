package admin

import (
	"math"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// addCounts adds a queue's messages, counters and rates to those of others.
func addCounts(sum, q *core.QueueStats) {
	sum.Ready += q.Ready
	sum.Unacked += q.Unacked
	sum.Delayed += q.Delayed
	sum.Stuck += q.Stuck
	sum.Add(q.Flow)
	sum.Rates.Add(q.Rates)
	for reason, n := range q.Dropped {
		sum.Dropped[reason] += n
	}
}

func depthOf(q *core.QueueStats) api.Depth {
	return api.Depth{Messages: q.Messages(), Ready: q.Ready, Unacked: q.Unacked, Delayed: q.Delayed, Stuck: q.Stuck}
}

// rateOf keeps one decimal, as RabbitMQ does.
func rateOf(perSecond float64) api.Rate {
	return api.Rate{Rate: float64(int64(math.Round(perSecond*10))) / 10} // an integer has no -0
}

func queueTotals(q *core.QueueStats) api.QueueTotals {
	return api.QueueTotals{
		Depth: depthOf(q), MessagesDetails: rateOf(q.Rates.Messages), ReadyDetails: rateOf(q.Rates.Ready), UnackedDetails: rateOf(q.Rates.Unacked),
	}
}

func messageStats(q *core.QueueStats) api.MessageStats {
	stats := api.MessageStats{
		Publish: q.Published, DeliverGet: q.Delivered, Ack: q.Acked, Redeliver: q.Redelivered, Dropped: map[string]uint64{},
		PublishDetails: rateOf(q.Rates.Published), DeliverGetDetails: rateOf(q.Rates.Delivered),
		AckDetails: rateOf(q.Rates.Acked), RedeliverDetails: rateOf(q.Rates.Redelivered),
	}
	for reason, n := range q.Dropped {
		if n > 0 {
			stats.Dropped[core.DropReason(reason).String()] = n
		}
	}
	return stats
}
