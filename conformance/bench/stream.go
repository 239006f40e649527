package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	streamName    = "perf.log.0" // as `cairn perf --label=log` names it
	streamReaders = 10
	streamSeeks   = 20
)

func streamScenarios() []scenario {
	flags := []string{"--queue-type=stream", "--label=log"}
	return []scenario{
		{"stream", true, against(rabbitMQ, "RabbitMQ stream", flags...), replayedStream},
		{"stream-tenfold", true, []side{{cairn, "Cairn", flags}}, scaled(10, longStream)},
	}
}

// replayedStream writes a stream, and then has several readers replay all of it at once.
func replayedStream(ctx context.Context, t *trial) (figures, error) {
	fill, err := t.perf(ctx, "backlog", t.countFlag(), "--phase=fill")
	if err = errors.Join(err, t.awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	var readers sync.WaitGroup
	failures, began := make([]error, streamReaders), time.Now()
	used, err := watchUsage(t.broker.PID(), func() error {
		for i := range failures {
			readers.Go(func() { _, failures[i] = t.perfNow(ctx, "backlog", t.countFlag(), "--phase=drain", "--keep") })
		}
		readers.Wait()
		return errors.Join(failures...)
	})
	if err != nil {
		return nil, err
	}
	deliveries, took := float64(streamReaders*t.count), time.Since(began)
	peak, err := peakRSS(t.broker.PID())
	return figures{
		{"write rate", "/s", fill.Rate},
		{"replay rate of ten readers together", "/s", deliveries / took.Seconds()},
		{"CPU per replayed message", "µs", micros(used[len(used)-1].cpu-used[0].cpu) / deliveries},
		{"peak RSS", "MiB", mebibytes(peak)},
	}, err
}

// longStream writes a stream, seeks in it, reads all of it, and lets it expire.
func longStream(ctx context.Context, t *trial) (figures, error) {
	fill, err := t.perf(ctx, "backlog", t.countFlag(), "--phase=fill")
	if err = errors.Join(err, t.awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	full := folderMiB(t.broker.DataDir)
	seeks, err := t.seekByTime(fill.Started, fill.Finished)
	if err != nil {
		return nil, err
	}
	read, err := t.perf(ctx, "backlog", t.countFlag(), "--phase=drain", "--keep")
	if err == nil {
		_, err = t.request(ctx, http.MethodPut, "/api/policies/%2F/expire", `{"pattern": ".", "definition": {"max-age": "1s"}}`)
	}
	if err != nil {
		return nil, err
	}
	left, took, err := t.awaitReclaim(ctx)
	peak, rssErr := peakRSS(t.broker.PID())
	return figures{
		{"write rate", "/s", fill.Rate},
		{"disk use when full", "MiB", full},
		{"seek by time, median", "ms", millis(seeks[len(seeks)/2])},
		{"seek by time, slowest", "ms", millis(seeks[len(seeks)-1])},
		{"replay rate of one reader", "/s", read.Rate},
		{"disk use after retention", "MiB", left},
		{"time until then", "s", took.Seconds()},
		{"peak RSS", "MiB", mebibytes(peak)},
	}, errors.Join(err, rssErr)
}

// seekByTime gives, in ascending order, how long consumers that start at times between
// from and to wait for their first message.
func (t *trial) seekByTime(from, to time.Time) (waits []time.Duration, err error) {
	conn, err := amqp.Dial(t.broker.AMQPURL())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for i := range streamSeeks {
		ch, err := conn.Channel()
		if err == nil {
			err = ch.Qos(1, 0, false)
		}
		if err != nil {
			return nil, err
		}
		at, began := from.Add(to.Sub(from)*time.Duration(i)/streamSeeks), time.Now()
		deliveries, err := ch.Consume(streamName, "", false, false, false, false, amqp.Table{"x-stream-offset": at})
		if err != nil {
			return nil, err
		}
		if _, ok := <-deliveries; !ok {
			return nil, errConnectionLost
		}
		waits = append(waits, time.Since(began))
	}
	slices.Sort(waits)
	return waits, nil
}
