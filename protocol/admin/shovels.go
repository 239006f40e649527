package admin

import (
	"cmp"
	"encoding/json"
	"net/url"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
	"github.com/cairnmq/cairn/protocol/admin/shovel"
)

// shovelBridge is a shovel that is ready to be stored.
type shovelBridge struct {
	origin     bridge.Shovel
	definition []byte
	notes      string
}

// prepareShovel checks a shovel, and declares in b the queues to which it gives arguments.
func (s *service) prepareShovel(b *core.Broker, p *api.Parameter) (*shovelBridge, error) {
	translated, err := shovel.Translate(p.Value)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	prepared := &shovelBridge{origin: bridge.Shovel{Vhost: p.Vhost, Name: p.Name, Value: p.Value}, notes: translated.Notes}
	prepared.definition, _ = json.Marshal(translated) // it has only strings and numbers
	if err := s.opts.Bridges.CheckShovel(prepared.origin, prepared.definition); err != nil {
		return nil, err
	}
	return prepared, cmp.Or(s.declareShovelQueue(b, &translated.Source), s.declareShovelQueue(b, &translated.Target))
}

func (s *service) declareShovelQueue(b *core.Broker, end *shovel.End) error {
	if end.Queue == "" {
		return nil
	}
	args, err := s.table("the queue's arguments", end.QueueArgs)
	if err != nil {
		return err
	}
	client, err := b.ConnectAsBroker(end.Vhost)
	if err != nil {
		return badRequest("there is no vhost %q for the queue %q", end.Vhost, end.Queue)
	}
	defer client.Close()
	_, err = client.EnsureQueue(core.QueueSpec{Name: end.Queue, Durable: true, Args: args})
	return err
}

func (c *call) putShovel(p *api.Parameter) error {
	prepared, err := c.prepareShovel(c.broker, p)
	if err != nil {
		return err
	}
	name, created, err := c.opts.Bridges.PutShovel(prepared.origin, prepared.definition, true)
	if err != nil {
		return err
	}
	c.describeBridge(name)
	return c.done(created)
}

// changeShovel acts on the bridge of the path's shovel.
func (c *call) changeShovel(change func(bridge string) error) error {
	b, err := c.opts.Bridges.FindShovel(c.path("vhost"), c.path("name"))
	if err != nil {
		return err
	}
	return c.changedBridge(change(b.Spec.Name))
}

func (c *call) deleteShovel() error { return c.changeShovel(c.opts.Bridges.Delete) }

func (c *call) restartShovel() error {
	return c.changeShovel(func(name string) error {
		return cmp.Or(c.opts.Bridges.SetStarted(name, false), c.opts.Bridges.SetStarted(name, true))
	})
}

func (c *call) getShovel() error {
	c.r.SetPathValue("component", api.ComponentShovel)
	return c.getParameter()
}

func (s *service) deleteShovelsOf(vhost string) (err error) {
	for _, b := range s.opts.Bridges.Shovels() {
		if b.Shovel.Vhost == vhost {
			err = cmp.Or(err, s.opts.Bridges.Delete(b.Spec.Name))
		}
	}
	return err
}

var shovelStates = map[bridge.State]string{bridge.Running: "running", bridge.Reconnecting: "starting"}

func (s *service) shovelJSON(b *bridge.Status) api.Shovel {
	out := api.Shovel{
		Name: b.Shovel.Name, Vhost: b.Shovel.Vhost, Node: s.node, Type: "dynamic", Bridge: b.Spec.Name,
		State: cmp.Or(shovelStates[b.State], "terminated"), Reason: b.Error, Forwarded: b.Forwarded,
		SourceProtocol: "amqp091", TargetProtocol: "amqp091",
	}
	if b.State == bridge.Stopped {
		out.Reason = "its bridge is stopped"
	}
	describe := func(e bridge.End) (uri, queue, exchange, key string) {
		uri = cmp.Or(e.Address.String(), "amqp:///"+url.PathEscape(e.Address.Vhost))
		if e.Destination.IsQueue() {
			return uri, e.Destination.Key, "", ""
		}
		return uri, "", e.Destination.Exchange, e.Destination.Key
	}
	out.SourceURI, out.SourceQueue, out.SourceExchange, out.SourceExchangeKey = describe(b.Spec.Source)
	out.TargetURI, out.TargetQueue, out.TargetExchange, out.TargetExchangeKey = describe(b.Spec.Target)
	return out
}

func (c *call) listShovels() error {
	var list []api.Shovel
	for _, b := range c.opts.Bridges.Shovels() {
		if c.inScope(b.Shovel.Vhost) {
			list = append(list, c.shovelJSON(&b))
		}
	}
	return answerList(c, list, func(s *api.Shovel) (string, string) { return s.Vhost, s.Name })
}
