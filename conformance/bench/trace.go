package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func traceScenarios() []scenario {
	return []scenario{
		{"traced", true, []side{{cairn, "Cairn", []string{"--arg=x-trace-window=1h"}}, {cairn, "Cairn, untraced", nil}}, throughput("durable")},
		{"trace-search", true, []side{{cairn, "Cairn", nil}}, traceSearch},
	}
}

// traceSearch passes messages that each have a sender's id and a correlation id through a
// traced queue, until that has ten times t.count events, and then looks some up.
func traceSearch(ctx context.Context, t *trial) (figures, error) {
	const eventsEach, atOnce, searches = 3, 1000, 50 // routed, delivered and acked
	r := newRig(ctx, t, time.Hour)
	defer r.close()
	c, err := r.withQueue(amqp.Table{"x-trace-window": "1h"})
	if err == nil {
		err = c.addConsumers(1, atOnce, nil)
	}
	sent, began := 0, time.Now()
	step := r.exchanging(c, atOnce, func(int) amqp.Publishing {
		m := r.message(16)
		sent++
		m.MessageId, m.CorrelationId = fmt.Sprint("message-", sent), fmt.Sprint("order-", sent)
		return m
	}, ack)
	for err == nil && sent*eventsEach < 10*t.count {
		err = step()
	}
	took := time.Since(began)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.socket.flush(), t.awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	waits := make([]time.Duration, searches)
	for i := range waits {
		began := time.Now()
		answer, err := t.request(ctx, http.MethodGet, fmt.Sprint("/api/trace/%2F?id=order-", 1+r.random.IntN(sent)), "")
		if waits[i] = time.Since(began); err != nil || !strings.Contains(answer, `"acked"`) {
			return nil, errors.Join(err, fmt.Errorf("a search gave %.200s", answer))
		}
	}
	slices.Sort(waits)
	peak, err := peakRSS(t.broker.PID())
	return figures{
		{"events", "", float64(sent * eventsEach)},
		{rateFigure, "/s", float64(sent) / took.Seconds()},
		{"search, median", "ms", millis(waits[searches/2])},
		{"search, slowest", "ms", millis(waits[searches-1])},
		{"disk use", "MiB", folderMiB(t.broker.DataDir)},
		{"peak RSS", "MiB", mebibytes(peak)},
	}, err
}
