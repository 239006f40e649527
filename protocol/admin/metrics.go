package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cairnmq/cairn/core"
)

const defaultMaxQueueMetrics = 1000

func (s *service) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{s}, bridgeCollector{s.opts.Bridges}, clusterCollector{s})
	prometheus.WrapRegistererWithPrefix("cairn_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return exposition(registry)
}

func exposition(registry *prometheus.Registry) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8})
}

// series is a metric whose value is read from a T.
type series[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*T) float64
}

type number interface{ int | int64 | uint64 | float64 }

func gauge[T any, N number](name, help string, value func(*T) N, labels ...string) series[T] {
	return series[T]{describe(name, help, labels...), prometheus.GaugeValue, func(t *T) float64 { return float64(value(t)) }}
}

func counter[T any, N number](name, help string, value func(*T) N, labels ...string) series[T] {
	s := gauge(name+"_total", help, value, labels...)
	s.kind = prometheus.CounterValue
	return s
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("cairn_"+name, help, labels, nil)
}

var brokerSeries = []series[core.Stats]{
	gauge("connections", "Clients that are logged in.", func(s *core.Stats) int { return s.Connections }),
	gauge("consumers", "Consumers.", func(s *core.Stats) int { return s.Consumers }),
	gauge("queues", "Queues.", func(s *core.Stats) int { return len(s.Queues) }),
	gauge("memory_used_bytes", "Bytes of messages in RAM.", func(s *core.Stats) int64 { return s.MemoryUsed }),
	gauge("in_flight_bytes", "Open transactions and partly read messages of all connections.", func(s *core.Stats) int64 { return s.InFlightBytes }),
	gauge("in_flight_limit_bytes", "The limit on those: max-in-flight-bytes.", func(s *core.Stats) int64 { return s.InFlightLimit }),
	gauge("memory_budget_bytes", "The budget for messages in RAM.", func(s *core.Stats) int64 { return s.MemoryBudget }),
	gauge("disk_used_bytes", "Bytes that the store takes on disk.", func(s *core.Stats) int64 { return s.DiskBytes }),
	gauge("alarm", "1 while an alarm holds publishers back.", func(s *core.Stats) int { return min(len(s.Alarm), 1) }),
	gauge("disk_free_limit_bytes", "The free space below which the alarm is raised.", func(s *core.Stats) int64 { return s.DiskFreeLimit }),
	gauge("prepared_transactions", "Transactions that are prepared and not resolved.", func(s *core.Stats) int { return s.Prepared }),
	gauge("oldest_message_age_seconds", "Age of the oldest ready or unacked message in any queue.", oldestAge),
	counter("published", "Messages that entered any queue.", func(s *core.Stats) uint64 { return s.Published }),
	counter("delivered", "Deliveries from any queue.", func(s *core.Stats) uint64 { return s.Delivered }),
	counter("acked", "Deliveries that were acknowledged.", func(s *core.Stats) uint64 { return s.Acked }),
	counter("redelivered", "Deliveries that were not the first.", func(s *core.Stats) uint64 { return s.Redelivered }),
	counter("store_commits", "Batches written to the store.", func(s *core.Stats) uint64 { return s.Commits }),
	counter("transactions", "Transactions committed.", func(s *core.Stats) uint64 { return s.Transactions }),
	counter("rollbacks", "Transactions rolled back.", func(s *core.Stats) uint64 { return s.Rollbacks }),
	counter("unroutable", "Messages that matched no queue.", func(s *core.Stats) uint64 { return s.Unroutable }),
}

func oldestAge(s *core.Stats) (seconds float64) {
	for i := range s.Queues {
		seconds = max(seconds, queueAge(&s.Queues[i]))
	}
	return seconds
}

func queueAge(q *core.QueueStats) float64 { return ageOf(q.OldestAt).Seconds() }

// states are the ways that a queue holds a message.
var states = []struct {
	name  string
	count func(*core.QueueStats) int64
}{
	{"ready", func(q *core.QueueStats) int64 { return q.Ready }},
	{"unacked", func(q *core.QueueStats) int64 { return q.Unacked }},
	{"delayed", func(q *core.QueueStats) int64 { return q.Delayed }},
	{"stuck", func(q *core.QueueStats) int64 { return q.Stuck }},
}

var queueSeries = []series[core.QueueStats]{
	gauge("queue_consumers", "Consumers of a queue.", func(q *core.QueueStats) int { return q.Consumers }, "vhost", "queue"),
	gauge("queue_ready_bytes", "Bytes in the bodies of a queue's ready messages.", func(q *core.QueueStats) int64 { return q.ReadyBytes }, "vhost", "queue"),
	gauge("queue_oldest_message_age_seconds", "Age of a queue's oldest ready or unacked message.", queueAge, "vhost", "queue"),
	counter("queue_published", "Messages that entered a queue.", func(q *core.QueueStats) uint64 { return q.Published }, "vhost", "queue"),
	counter("queue_delivered", "Deliveries from a queue.", func(q *core.QueueStats) uint64 { return q.Delivered }, "vhost", "queue"),
	counter("queue_acked", "Deliveries that were acknowledged.", func(q *core.QueueStats) uint64 { return q.Acked }, "vhost", "queue"),
	counter("queue_redelivered", "Deliveries that were not the first.", func(q *core.QueueStats) uint64 { return q.Redelivered }, "vhost", "queue"),
}

var (
	buildInfo     = describe("build_info", "Always 1.", "version")
	refused       = describe("connections_refused_total", "Connections turned away at max-connections.")
	messages      = describe("messages", "Messages in all queues.", "state")
	dropped       = describe("dropped_total", "Messages that left any queue without an ack, or were not let in.", "reason")
	vhostBytes    = describe("vhost_bytes", "What counts against a vhost's max-bytes.", "vhost")
	diskFree      = describe("disk_free_bytes", "Free space on the store's disk.")
	commitLatency = describe("store_commit_duration_seconds", "Time from the start of a commit to the end of its sync.")
	preparedAge   = describe("oldest_prepared_age_seconds", "Age of the oldest prepared transaction.")
	failed        = describe("failed_messages", "Messages in all error queues.")
	queueFailed   = describe("queue_failed_messages", "Messages in an error queue.", "vhost", "queue")
	omitted       = describe("queues_omitted", "Queues that have no series of their own, because of max-queue-metrics.")
	queueMessages = describe("queue_messages", "Messages in a queue.", "vhost", "queue", "state")
	queueDropped  = describe("queue_dropped_total", "Messages that left a queue without an ack, or were not let in.", "vhost", "queue", "reason")
)

// collector reads the broker once for each scrape.
type collector struct{ *service }

// Describe sends nothing, which lets Collect's series come and go.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.broker.Stats()
	for _, s := range brokerSeries {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value(&stats))
	}
	out <- prometheus.MustNewConstMetric(buildInfo, prometheus.GaugeValue, 1, c.opts.Version)
	out <- prometheus.MustNewConstMetric(refused, prometheus.CounterValue, float64(c.opts.Refused()))
	for _, state := range states {
		var total int64
		for i := range stats.Queues {
			total += state.count(&stats.Queues[i])
		}
		out <- prometheus.MustNewConstMetric(messages, prometheus.GaugeValue, float64(total), state.name)
	}
	for reason, n := range stats.Dropped {
		out <- prometheus.MustNewConstMetric(dropped, prometheus.CounterValue, float64(n), core.DropReason(reason).String())
	}
	collectStore(out, &stats)
	for _, vhost := range c.broker.Vhosts() {
		out <- prometheus.MustNewConstMetric(vhostBytes, prometheus.GaugeValue, float64(c.broker.VhostBytes(vhost)), labelValue(vhost))
	}
	out <- prometheus.MustNewConstMetric(preparedAge, prometheus.GaugeValue, c.oldestPrepared().Seconds())
	limit := cmp.Or(c.opts.MaxQueueMetrics, defaultMaxQueueMetrics)
	c.collectFailed(out, limit)
	collectReaders(out, stats.Queues, limit)
	shown := fullest(stats.Queues, limit)
	out <- prometheus.MustNewConstMetric(omitted, prometheus.GaugeValue, float64(len(stats.Queues)-len(shown)))
	for i := range shown {
		collectQueue(out, &shown[i])
	}
}

func collectStore(out chan<- prometheus.Metric, stats *core.Stats) {
	if stats.DiskFree >= 0 {
		out <- prometheus.MustNewConstMetric(diskFree, prometheus.GaugeValue, float64(stats.DiskFree))
	}
	latency, buckets := &stats.CommitLatency, map[float64]uint64{}
	for i, bound := range core.LatencyBounds {
		buckets[bound.Seconds()] = latency.AtMost[i]
	}
	out <- prometheus.MustNewConstHistogram(commitLatency, latency.Count, latency.Sum.Seconds(), buckets)
}

func (c *collector) oldestPrepared() (age time.Duration) {
	for _, vhost := range c.broker.Vhosts() {
		if list := c.preparedIn(vhost); len(list) > 0 {
			age = max(age, ageOf(list[0].PreparedAt))
		}
	}
	return age
}

// collectFailed has a limit of its own, so that one failed message is not hidden
// by queues that are merely busy.
func (c *collector) collectFailed(out chan<- prometheus.Metric, limit int) {
	var (
		queues []core.QueueStats
		total  int64
	)
	for _, vhost := range c.broker.Vhosts() {
		all := c.broker.Queues(vhost, "")
		holdsFailures := c.errorQueues(vhost, all)
		for i := range all {
			if holdsFailures(&all[i]) {
				queues = append(queues, all[i].QueueStats)
				total += depthOf(&all[i].QueueStats).Messages
			}
		}
	}
	out <- prometheus.MustNewConstMetric(failed, prometheus.GaugeValue, float64(total))
	for _, q := range fullest(queues, limit) {
		out <- prometheus.MustNewConstMetric(queueFailed, prometheus.GaugeValue, float64(depthOf(&q).Messages), labelValue(q.Vhost), labelValue(q.Name))
	}
}

func collectQueue(out chan<- prometheus.Metric, q *core.QueueStats) {
	vhost, name := labelValue(q.Vhost), labelValue(q.Name)
	for _, s := range queueSeries {
		out <- prometheus.MustNewConstMetric(s.desc, s.kind, s.value(q), vhost, name)
	}
	for _, state := range states {
		out <- prometheus.MustNewConstMetric(queueMessages, prometheus.GaugeValue, float64(state.count(q)), vhost, name, state.name)
	}
	if q.Stream != nil {
		out <- prometheus.MustNewConstMetric(nextOffset, prometheus.GaugeValue, float64(q.Stream.Next), vhost, name)
	}
	for reason, n := range q.Dropped {
		out <- prometheus.MustNewConstMetric(queueDropped, prometheus.CounterValue, float64(n), vhost, name, core.DropReason(reason).String())
	}
}

// fullest gives the limit queues that hold the most messages. It reorders queues.
func fullest(queues []core.QueueStats, limit int) []core.QueueStats {
	if len(queues) <= limit {
		return queues
	}
	slices.SortFunc(queues, func(a, b core.QueueStats) int {
		return cmp.Or(
			cmp.Compare(depthOf(&b).Messages, depthOf(&a).Messages),
			cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return queues[:limit]
}

// labelValue quotes a name that is not UTF-8, which a label has to be.
func labelValue(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
