package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/peers"
)

const (
	bridgeLabel   = "bridge"
	bridgeQueue   = "perf." + bridgeLabel + ".0"
	bridgeShare   = 5 // it moves this fraction of -count
	bridgeTimeout = 20 * time.Minute
)

// bridgeScenarios compare each batch size with the shovel at its defaults.
func bridgeScenarios() (all []scenario) {
	sides := against(rabbitMQ, "RabbitMQ shovel, quorum", "--queue-type=quorum")
	for _, size := range []int{10, 100, 1000} {
		all = append(all, scenario{fmt.Sprint("bridge-", size), true, sides, bridged(size)})
	}
	return all
}

// bridged times the move of a backlog to a second broker of the same product,
// and then checks by sequence number that each message is there once.
func bridged(batchSize int) func(context.Context, *trial) (figures, error) {
	return func(ctx context.Context, t *trial) (f figures, err error) {
		count := max(t.count/bridgeShare, 1)
		flags := []string{fmt.Sprint("--count=", count), "--label=" + bridgeLabel}
		far := *t
		if far.broker, err = t.startTwin(ctx); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, far.broker.Kill(), os.RemoveAll(far.broker.DataDir)) }()
		if _, err := t.perf(ctx, "backlog", append(flags, "--phase=fill")...); err != nil {
			return nil, err
		}
		if err := t.awaitQuiet(ctx); err != nil {
			return nil, err
		}
		if f, err = timeCrossing(ctx, t.broker, far.broker, batchSize, count); err != nil {
			return nil, err
		}
		_, err = far.perfNow(ctx, "backlog", append(flags, "--phase=drain")...)
		return f, err
	}
}

func (t *trial) startTwin(ctx context.Context) (*peers.Broker, error) {
	dir, err := os.MkdirTemp(t.dir, "broker-")
	if err != nil {
		return nil, err
	}
	o := peers.Options{Dir: dir}
	if t.port != 0 {
		o.Port = t.port + firstPort[activeMQ] // which is not running
	}
	if t.product == rabbitMQ {
		return peers.StartRabbitMQ(ctx, o)
	}
	return peers.StartCairn(ctx, t.binaryOf(t.product), o)
}

// timeCrossing starts its clock when the target is first seen to hold a message,
// so that neither product's time to connect counts.
func timeCrossing(ctx context.Context, from, to *peers.Broker, batchSize, count int) (figures, error) {
	ctx, cancel := context.WithTimeout(ctx, bridgeTimeout)
	defer cancel()
	conn, err := amqp.Dial(to.AMQPURL())
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	ch, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	if _, err := ch.QueueDeclare(bridgeQueue, true, false, false, false, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		return nil, err
	}
	if err := startMover(ctx, from, to, batchSize); err != nil {
		return nil, err
	}
	var marks [2]struct {
		at       time.Time
		messages int
		cpu      time.Duration
	}
	for i, least := range []int{1, count} {
		m := &marks[i]
		if m.messages, err = awaitMessages(ctx, ch, least); err != nil {
			return nil, err
		}
		m.at = time.Now()
		for _, b := range []*peers.Broker{from, to} {
			s, err := takeSample(b.PID())
			if err != nil {
				return nil, err
			}
			m.cpu += s.cpu
		}
	}
	moved := float64(marks[1].messages - marks[0].messages)
	if moved == 0 {
		return nil, errors.New("the messages crossed too quickly to be timed: raise -count")
	}
	return figures{{rateFigure, "/s", moved / marks[1].at.Sub(marks[0].at).Seconds()}, {cpuFigure, "µs", micros(marks[1].cpu-marks[0].cpu) / moved}}, nil
}

func awaitMessages(ctx context.Context, ch *amqp.Channel, least int) (int, error) {
	for {
		q, err := ch.QueueDeclarePassive(bridgeQueue, true, false, false, false, nil)
		if err != nil || q.Messages >= least {
			return q.Messages, err
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return 0, fmt.Errorf("%d of %d messages have crossed: %w", q.Messages, least, err)
		}
	}
}

// startMover makes a bridge, or a shovel, in the source broker.
func startMover(ctx context.Context, from, to *peers.Broker, batchSize int) error {
	type object = map[string]any
	path, definition := "/api/bridges/bench", object{
		"source": object{"destination": bridgeQueue}, "target": object{"url": to.AMQPURL(), "destination": bridgeQueue},
		"qos": "exactly-once", "batch-size": batchSize,
	}
	if from.Name == "RabbitMQ" {
		path, definition = "/api/parameters/shovel/%2F/bench", object{"value": object{
			"src-uri": "amqp://", "src-queue": bridgeQueue, "src-prefetch-count": 1000,
			"dest-uri": "amqp://guest:guest@" + to.AMQPAddr, "dest-queue": bridgeQueue, "ack-mode": "on-confirm",
		}}
	}
	body, err := json.Marshal(definition)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://guest:guest@"+from.HTTPAddr+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("PUT %s: %s: %s", path, response.Status, answer)
	}
	return nil
}
