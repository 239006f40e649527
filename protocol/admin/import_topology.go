package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// A client's declaration waits for the sync of its last one. So each entry gets a
// client of its own, and this many are waited for together.
const declarationsPerSync = 256

// survey finds the places to which the policies and the file's queues and exchanges
// send messages. It puts error queues first in the file, so that each gets its own
// arguments before a queue that names it creates it with none.
func (im *importer) survey(policies []catalog.Policy) {
	im.forwardedTo, im.hasAlternates = map[[2]string]bool{}, map[string]bool{}
	errorQueues := map[[2]string]bool{}
	note := func(vhost string, t props.Table) {
		errorQueues[[2]string{vhost, settings.Resolve("", settings.Layers{Policy: t}).ErrorQueue}] = true
		for _, key := range []string{"x-dead-letter-exchange", "x-alternate-exchange", "alternate-exchange"} {
			if value, ok := t.Get(key); ok {
				im.forwardedTo[[2]string{vhost, value.String()}] = true
			}
		}
	}
	for _, p := range policies {
		note(p.Vhost, p.Definition)
	}
	for _, e := range im.file.sections["policies"] {
		var spec api.Policy
		if decode(e.raw, &spec) == nil {
			p, _ := im.policyOf(&spec) // its import reports a fault
			note(e.Vhost, p.Definition)
			if spec.Definition["alternate-exchange"] != nil {
				im.hasAlternates[e.Vhost] = true
			}
		}
	}
	queues := im.file.sections["queues"]
	for _, e := range slices.Concat(queues, im.file.sections["exchanges"]) {
		var spec api.QueueSpec
		if decode(e.raw, &spec) == nil {
			args, _ := im.table("arguments", spec.Arguments) // the declaration reports a fault
			note(e.Vhost, args)
		}
	}
	rank := func(e *entry) int {
		if errorQueues[[2]string{e.Vhost, e.Name}] {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(queues, func(a, b *entry) int { return rank(a) - rank(b) })
}

// isForwardedTo is the risk of a skipped exchange. A publisher is told that one is
// missing, but a dead letter is dropped.
func (im *importer) isForwardedTo(e *entry) bool { return im.forwardedTo[[2]string{e.Vhost, e.Name}] }

// isNamed is the risk of a skipped queue: what is sent to its name is dropped.
func isNamed(e *entry) bool { return e.Vhost != "" && e.Name != "" }

// in decodes an entry into spec, and then acts in its vhost with every permission.
func (im *importer) in(e *entry, spec any, do func(*core.Client) error) error {
	if err := decode(e.raw, spec); err != nil {
		return err
	}
	if len(im.clients) == declarationsPerSync {
		im.closeClients()
	}
	client, err := im.target.ConnectAsBroker(e.Vhost)
	if err != nil {
		return notFound("there is no vhost %q", e.Vhost)
	}
	im.clients = append(im.clients, client)
	return do(client)
}

// closeClients returns once what they declared is durable, or the store has failed.
func (im *importer) closeClients() {
	for _, client := range im.clients {
		client.Close()
	}
	im.clients = nil
}

func (im *importer) exchange(e *entry) error {
	spec := api.ExchangeSpec{Durable: true}
	return im.in(e, &spec, func(client *core.Client) error { return im.declareExchange(client, spec) })
}

func (im *importer) queue(e *entry) error {
	spec := struct {
		api.QueueSpec
		Type string `json:"type"`
	}{QueueSpec: api.QueueSpec{Durable: true, Arguments: api.Table{}}}
	return im.in(e, &spec, func(client *core.Client) error {
		if spec.Type != "" && spec.Arguments["x-queue-type"] == nil {
			kind, _ := json.Marshal(spec.Type)
			args := api.Table{"x-queue-type": kind}
			maps.Copy(args, spec.Arguments)
			spec.Arguments = args
		}
		return im.declareQueue(client, spec.QueueSpec)
	})
}

func (im *importer) binding(e *entry) error {
	b := api.Binding{DestinationType: toQueue}
	return im.in(e, &b, func(client *core.Client) error {
		if b.DestinationType != toQueue && b.DestinationType != toExchange {
			return fmt.Errorf("destination_type is %.32q, and must be queue or exchange", b.DestinationType)
		}
		if b.Source == "" && b.DestinationType == toQueue && b.RoutingKey == b.Destination {
			return errNoted // every queue has this one, and GET /api/bindings lists it
		}
		spec := core.BindingSpec{Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == toExchange}
		if err := im.completeBinding(&spec, &b); err != nil {
			return err
		}
		return client.Bind(spec)
	})
}
