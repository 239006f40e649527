package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// These scenarios ask whether Cairn's cost grows faster than its work. Where
// they have a reference, it is Cairn on a smaller task.
func scaleScenarios() []scenario {
	pair := func(label string, ours, theirs []string) []side {
		return []side{{cairn, "Cairn", ours}, {cairn, "Cairn, " + label, theirs}}
	}
	alone := func(flags ...string) []side { return []side{{cairn, "Cairn", flags}} }
	durable := throughput("durable")
	return []scenario{
		{"many-queues", false, pair("one queue", []string{"--queues=1000", "--multiplex"}, nil), durable},
		{"many-bindings", false, pair("100 bindings", []string{"--bindings=100000"}, []string{"--bindings=100"}), durable},
		{"amqp-to-stomp", false, pair("AMQP alone", []string{"--consume-url=" + stompURL}, nil), durable},
		{"stomp-to-amqp", false, pair("AMQP alone", []string{"--url=" + stompURL, "--consume-url=" + amqpURL}, nil), durable},
		{"large", false, alone("--size=1048576", "--in-flight=16", "--prefetch=16"), durable},
		{"backlog-tenfold", true, alone(), scaled(10, backlog(true))},
		{"backlog-one-by-one", true, pair("1,000 in flight", []string{"--in-flight=1"}, nil), scaled(0.1, backlog(true))},
		{"stalled", true, alone(), stalled},
		{"idle-queues", true, alone(), idleQueues},
		{"empty", true, alone(), empty},
	}
}

func scaled(factor float64, run func(context.Context, *trial) (figures, error)) func(context.Context, *trial) (figures, error) {
	return func(ctx context.Context, t *trial) (figures, error) {
		t.count = max(1, int(factor*float64(t.count)))
		return run(ctx, t)
	}
}

// stalled has a queue that nobody consumes take a trickle of messages beside a
// busy one, so that its few messages lie in all of the store's files.
func stalled(ctx context.Context, t *trial) (figures, error) {
	const perSecond = 200
	t.duration *= 4
	count := max(1, int(perSecond*t.duration.Seconds()))
	trickled := make(chan error, 1)
	go func() {
		_, err := t.perfNow(ctx, "backlog", "--label=stalled", "--phase=fill", "--rate="+strconv.Itoa(perSecond), "--count="+strconv.Itoa(count))
		trickled <- err
	}()
	busy, err := t.perfNow(ctx, "durable", "--keep", "--duration="+t.duration.String())
	if err := errors.Join(err, <-trickled); err != nil {
		return nil, err
	}
	left, took, err := t.awaitReclaim(ctx)
	return figures{
		{"rate of the busy queue", "/s", busy.Rate},
		{"peak RSS", "MiB", mebibytes(busy.peakRSS)},
		{"passed through", "MiB", mebibytes(int64(busy.Verified) << 10)},
		{"disk use at the end", "MiB", left},
		{"time until then", "s", took.Seconds()},
	}, err
}

// awaitReclaim waits for up to a minute for the data folder to be about as small
// as an idle store's, and says how large it is.
func (t *trial) awaitReclaim(ctx context.Context) (mib float64, took time.Duration, err error) {
	const small = 256
	began := time.Now()
	for mib = folderMiB(t.broker.DataDir); mib > small && time.Since(began) < time.Minute && err == nil; mib = folderMiB(t.broker.DataDir) {
		err = pause(ctx, 250*time.Millisecond)
	}
	return mib, time.Since(began), err
}

func idleQueues(ctx context.Context, t *trial) (figures, error) {
	conn, err := amqp.Dial(t.broker.AMQPURL())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	count := max(1, t.count/10)
	for i := 1; i <= count && err == nil; i++ {
		_, err = ch.QueueDeclare(fmt.Sprint("idle.", i), true, false, false, i < count, nil)
	}
	if err = errors.Join(err, t.awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	peak, err := peakRSS(t.broker.PID())
	return figures{{"queues", "", float64(count)}, {"peak RSS", "MiB", mebibytes(peak)}}, err
}

func empty(ctx context.Context, t *trial) (figures, error) {
	ready, err := t.broker.TimeFirstStart(ctx)
	if err = errors.Join(err, pause(ctx, time.Second)); err != nil {
		return nil, err
	}
	used, err := watchUsage(t.broker.PID(), func() error { return pause(ctx, 2*t.duration) })
	if err != nil {
		return nil, err
	}
	first, last := used[0], used[len(used)-1]
	return figures{
		{"from its first start to the AMQP port", "ms", millis(ready)},
		{"RSS", "MiB", mebibytes(last.rss)},
		{fmt.Sprint("CPU time in ", 2*t.duration), "ms", millis(last.cpu - first.cpu)},
	}, nil
}
