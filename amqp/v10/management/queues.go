package management

import (
	"net/http"

	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
)

// getQueue describes another connection's exclusive queue too, as RabbitMQ does.
func (n Node) getQueue(r request) (response, error) {
	if _, err := n.Client.InspectQueue(r.name); err != nil && fault.KindOf(err) != fault.Locked {
		return done, err
	}
	return n.describeQueue(http.StatusOK, r.name)
}

func (n Node) putQueue(r request) (response, error) {
	spec, status := core.QueueSpec{Name: r.name, Durable: true}, http.StatusCreated
	f := fields{flags: map[string]*bool{"durable": &spec.Durable, "exclusive": &spec.Exclusive, "auto_delete": &spec.AutoDelete}, arguments: &spec.Args}
	if err := f.read(r.body); err != nil {
		return done, err
	}
	if n.Client.HasQueue(r.name) {
		status = http.StatusOK
	}
	if _, err := n.Client.DeclareQueue(spec); err != nil {
		return done, err
	}
	return n.describeQueue(status, r.name)
}

func (n Node) describeQueue(status int, name string) (response, error) {
	found := n.Broker.Queues(n.Client.Vhost(), name)
	if len(found) == 0 {
		return done, fault.New(fault.NotFound, "the queue '%s' has been deleted", name)
	}
	q, kind := found[0], "classic"
	if q.Settings.Quorum {
		kind = "quorum"
	} else if q.Settings.Stream {
		kind = "stream"
	}
	return response{status, wire.Map(
		wire.String("name"), wire.String(q.Name), wire.String("vhost"), wire.String(q.Vhost), wire.String("type"), wire.String(kind),
		wire.String("durable"), wire.Bool(q.Durable), wire.String("auto_delete"), wire.Bool(q.AutoDelete), wire.String("exclusive"), wire.Bool(q.Exclusive),
		wire.String("arguments"), content.Map(q.Args), wire.String("leader"), wire.String(n.Name), wire.String("replicas"), wire.Strings(n.Name),
		wire.String("message_count"), wire.Ulong(uint64(q.Ready)), wire.String("consumer_count"), wire.Uint(uint32(q.Consumers)),
	)}, nil
}

func (n Node) deleteQueue(r request) (response, error) {
	return counted(n.Client.DeleteQueue(r.name, false, false))
}

func (n Node) purgeQueue(r request) (response, error) { return counted(n.Client.PurgeQueue(r.name)) }

func counted(messages int64, err error) (response, error) {
	return response{http.StatusOK, wire.Map(wire.String("message_count"), wire.Ulong(uint64(messages)))}, err
}
