package workload

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cairnmq/cairn/conformance/crash/internal/ledger"
	"github.com/cairnmq/cairn/conformance/internal/client"
)

// ordersLimit is the length past which "orders" would push its oldest message out.
const ordersLimit = 6

// replayer rejects orders into their error queue, publishes new ones, and has the
// broker replay the error queue, which mostly holds more than there is room for.
// A load has one at most, and nobody else uses these queues.
var replayer = Role{name: "replayer", prepare: func(a *actor) (func() error, error) {
	ch, err := a.openChannel()
	var waiting []ledger.Copy // the new orders
	rejectAndRefill := func() error {
		found, err := a.emptyOrders(ch)
		if err != nil {
			return err
		}
		for _, c := range waiting {
			if !slices.Contains(found, c) {
				a.w.Report(ledger.PushedOut, c, "was waiting before a replay, and not after it")
			}
		}
		waiting, err = a.publishOrders()
		return err
	}
	for i := 0; i < 3 && err == nil; i++ { // so that the first step has something to replay
		err = rejectAndRefill()
	}
	return func() error {
		if err := a.replay("parked"); err != nil {
			return err
		}
		return rejectAndRefill()
	}, err
}}

func (a *actor) publishOrders() (sent []ledger.Copy, err error) {
	orders := a.plainOnes(2 + a.random.IntN(ordersLimit-2))
	for i := range orders {
		orders[i].traits.Replayable, orders[i].traits.Unordered = true, true
		sent = append(sent, ledger.Copy{Queue: "orders", ID: orders[i].traits.ID})
	}
	key := pick(a.random, "order.created", "order.paid")
	return sent, a.publish(route{client.Topic(key), []string{"orders"}}, orders...)
}

// emptyOrders rejects most of the orders, acks the others, and gives them all.
func (a *actor) emptyOrders(ch *amqp.Channel) (found []ledger.Copy, err error) {
	q, err := ch.QueueDeclarePassive("orders", true, false, false, false, nil)
	if err != nil {
		return nil, client.AsRefusal(err)
	}
	from, err := a.subscribe("orders", client.Options{})
	if err != nil {
		return nil, err
	}
	for range q.Messages {
		d, c, err := from.receive()
		if err != nil {
			return nil, err
		}
		found = append(found, c)
		if strings.HasPrefix(d.Body, markerPrefix) || a.oneIn(4) {
			a.w.Request(a.name).Ack(c)
			err = a.TryAck(d)
		} else {
			err = a.TryReject(d)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, from.TryLeave()
}

func (a *actor) replay(queue string) error {
	url := "http://" + a.endpoint.HTTP + "/api/queues/%2F/" + queue + "/replay"
	request, err := http.NewRequestWithContext(a.ended, http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		return err
	}
	request.Close = true
	request.SetBasicAuth(a.endpoint.User, a.endpoint.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusOK:
		var answer struct{ Moved int64 }
		err := json.NewDecoder(response.Body).Decode(&answer)
		a.w.replayed.Add(answer.Moved)
		return err
	case response.StatusCode < http.StatusInternalServerError:
		return &client.Refusal{Code: client.Precondition, Text: "a replay got " + response.Status}
	}
	return fmt.Errorf("a replay got %s", response.Status)
}
