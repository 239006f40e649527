package admin

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// streamJSON gives nil for a queue.
func streamJSON(s *core.StreamStats) *api.Stream {
	if s == nil {
		return nil
	}
	out := &api.Stream{FirstOffset: s.First, NextOffset: s.Next, Readers: make([]api.StreamReader, len(s.Readers))}
	for i, r := range s.Readers {
		out.Readers[i] = api.StreamReader{Name: r.Name, NextOffset: r.Next, Lag: r.Lag, Unacked: r.Unacked, Consumers: r.Consumers}
	}
	return out
}

func (c *call) listReaders() error {
	q, err := c.findQueue(c.path("queue"))
	if err != nil {
		return err
	}
	if q.Stream == nil {
		return badRequest("the queue %q is no stream, so it has no readers", q.Name)
	}
	return c.answer(streamJSON(q.Stream).Readers)
}

func (c *call) deleteReader() error {
	return c.change(false, func(client *core.Client) error { return client.DeleteStreamReader(c.path("queue"), c.path("reader")) })
}

var (
	nextOffset     = describe("stream_next_offset", "The offset that a stream's next message will have.", "vhost", "queue")
	readerLag      = describe("stream_reader_lag", "Messages of a stream that a named reader has neither acked nor passed over.", "vhost", "queue", "reader")
	readersOmitted = describe("stream_readers_omitted", "Named readers that have no series of their own, because of max-queue-metrics.")
)

// collectReaders shows the limit readers that lag the most.
func collectReaders(out chan<- prometheus.Metric, queues []core.QueueStats, limit int) {
	type reader struct {
		*core.StreamReader
		of *core.QueueStats
	}
	var readers []reader
	for i := range queues {
		if s := queues[i].Stream; s != nil {
			for j := range s.Readers {
				readers = append(readers, reader{&s.Readers[j], &queues[i]})
			}
		}
	}
	slices.SortStableFunc(readers, func(a, b reader) int { return cmp.Compare(b.Lag, a.Lag) })
	shown := readers[:min(limit, len(readers))]
	out <- prometheus.MustNewConstMetric(readersOmitted, prometheus.GaugeValue, float64(len(readers)-len(shown)))
	for _, r := range shown {
		out <- prometheus.MustNewConstMetric(readerLag, prometheus.GaugeValue, float64(r.Lag), labelValue(r.of.Vhost), labelValue(r.of.Name), labelValue(r.Name))
	}
}
