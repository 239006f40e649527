package core

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
)

// auditRig has a user on a connection, two queues, a message in q, and an exchange that is bound to it.
func auditRig(t *testing.T) *rig {
	users := auth.NewRegistry(nil)
	r := newRig(t, Options{Auth: users})
	r.must(users.Replace([]auth.UserSpec{auth.Guest()}))
	r.declare("q", nil)
	r.declare("other", nil)
	r.must(r.client.DeclareExchange(ExchangeSpec{Name: "x", Type: "direct", Durable: true}))
	r.must(r.client.Bind(BindingSpec{Source: "x", Destination: "q"}))
	r.publish(r.client.NewSession(), persistent("q", "m", nil))
	r.client.Close()
	from := auth.Origin{Addr: "127.0.0.1:1", Protocol: "test", Loopback: true}
	user, err := users.LoginAnonymous(t.Context(), from)
	r.must(err)
	r.client, err = r.broker.ConnectFrom(user, DefaultVhost, from)
	r.must(err)
	r.must(r.client.Announce(Endpoint{}))
	return r
}

func (r *rig) trail(action audit.Action) []audit.Entry {
	entries, _, err := r.broker.audit.Find(audit.Query{Action: string(action)}, 10_000)
	r.must(err)
	return entries
}

func second[T any](_ T, err error) error { return err }

// An adapter can act only through these methods, so one that is new has to be put in one of the two lists.
func TestEachMethodThatDestroysOrRevealsLeavesAnEntry(t *testing.T) {
	q, fresh, bound := "q", QueueSpec{Name: "new", Durable: true}, BindingSpec{Source: "x", Destination: "q"}
	audited := map[string]struct {
		action audit.Action
		do     func(*Client) error
	}{
		"DeclareQueue":       {audit.QueueDeclare, func(c *Client) error { return second(c.DeclareQueue(fresh)) }},
		"EnsureQueue":        {audit.QueueDeclare, func(c *Client) error { return second(c.EnsureQueue(fresh)) }},
		"EnsureDestination":  {audit.QueueDeclare, func(c *Client) error { return c.EnsureDestination(fresh) }},
		"DeclareExchange":    {audit.ExchangeDeclare, func(c *Client) error { return c.DeclareExchange(ExchangeSpec{Name: "new", Type: "topic"}) }},
		"Bind":               {audit.BindingAdd, func(c *Client) error { return c.Bind(BindingSpec{Source: "x", Destination: "other"}) }},
		"Unbind":             {audit.BindingDelete, func(c *Client) error { return c.Unbind(bound) }},
		"DeleteExchange":     {audit.ExchangeDelete, func(c *Client) error { return c.DeleteExchange("x", false) }},
		"DeleteQueue":        {audit.QueueDelete, func(c *Client) error { return second(c.DeleteQueue(q, false, false)) }},
		"DeleteSubscription": {audit.QueueDelete, func(c *Client) error { return c.DeleteSubscription(q, false) }},
		"PurgeQueue":         {audit.QueuePurge, func(c *Client) error { return second(c.PurgeQueue(q)) }},
		"PurgeMatching":      {audit.QueuePurge, func(c *Client) error { return second(c.PurgeMatching(q, "a IS NULL")) }},
		"Replay":             {audit.QueueReplay, func(c *Client) error { return second(c.Replay(q, "", "other")) }},
		"DeliverNow":         {audit.QueueDeliverNow, func(c *Client) error { return second(c.DeliverNow(q, "")) }},
		"Get":                {audit.QueueGet, func(c *Client) error { return second(c.NewSession().Get(q, false, &inbox{})) }},
		"Subscribe":          {audit.QueueConsume, func(c *Client) error { return second(c.NewSession().Subscribe(ConsumerSpec{Queue: q, Sink: &inbox{}})) }},
		"Browse":             {audit.QueueBrowse, func(c *Client) error { _, _, err := c.Browse(q, "", "", 1); return err }},
		"Walk":               {audit.QueueBrowse, func(c *Client) error { return c.Walk(t.Context(), q, "", 1, func(Browsed) bool { return true }) }},
		"CountMatching":      {audit.QueueBrowse, func(c *Client) error { return second(c.CountMatching(t.Context(), q, "a IS NULL")) }},
		"PreviewPurge":       {audit.QueueBrowse, func(c *Client) error { return second(c.PreviewPurge(t.Context(), q, "a IS NULL")) }},
		"PreviewDeliverNow":  {audit.QueueBrowse, func(c *Client) error { return second(c.PreviewDeliverNow(t.Context(), q, "a IS NULL")) }},
		"PreviewReplay":      {audit.QueueBrowse, func(c *Client) error { return second(c.PreviewReplay(t.Context(), q, "", "other")) }},
		"Trace":              {audit.TraceRead, func(c *Client) error { _, _, err := c.Trace("id"); return err }},
		"EnsureSubscription": {audit.QueueDelete, func(c *Client) error {
			return second(c.EnsureSubscription(SubscriptionSpec{Queue: QueueSpec{Name: q, Durable: true}, Exchange: "x", Key: "changed", OnChange: StartAfresh}))
		}},
		"DeleteTemporary": {audit.ExchangeDelete, func(c *Client) error {
			topic, _ := c.CreateTemporary(Temporary{Topic: true})
			return c.DeleteTemporary(topic, false)
		}},
	}
	others := strings.Fields(
		// These are recorded too, and the walk of the API's routes covers them.
		"DeleteStreamReader Resolve " +
			// The flow of messages and transactions. A consumer was recorded as it began.
			"Publish NewProducer Settle Recover Remark Begin EnterBranch PrepareBranch CommitBranch Pause SetPrefetch Migrate " +
			// The client's own connection, and what ends with that.
			"Announce AwaitsSync BeginShutdown Close Describe Disconnect Flush HoldInput Leave NewSession OpenChannel Pump Reconnect ReleaseQuota Reply ReplyNow " +
			"RenewToken SetClientID Sync TakeOver Wait CreateTemporary DeclareReplyQueue WatchTemporaries StopWatchingTemporaries " +
			// Questions whose answers hold no message.
			"BranchState CheckBinding CheckPublish CheckUserID Client ClientID CountUnsettled FindTag HasQueue HasTemporary InspectExchange InspectQueue " +
			"IsStream OpenSinks Prepared Subscription TagOf User Vhost WasRefused Copies PreviewDeleteExchange PreviewDeleteQueue PreviewDeleteStreamReader PreviewResolve")
	for _, of := range []reflect.Type{reflect.TypeFor[*Client](), reflect.TypeFor[*Session]()} {
		for method := range of.Methods() {
			if _, ok := audited[method.Name]; !ok && !slices.Contains(others, method.Name) {
				t.Errorf("%v.%s is in neither list: does it destroy or reveal something?", of, method.Name)
			}
		}
	}
	for name, method := range audited {
		t.Run(name, func(t *testing.T) {
			r := auditRig(t)
			r.must(method.do(r.client))
			r.must(r.client.Sync())
			if verb := method.action; verb.Is("delete") && name != "DeleteTemporary" || verb.Is("purge") || verb.Is("replay") {
				r.losePower()
			}
			if got := r.trail(method.action); len(got) != 1 || got[0].Actor != (audit.Actor{User: "guest", From: "127.0.0.1:1", Protocol: "test"}) || got[0].Unfinished {
				t.Errorf("it has left %+v", got)
			}
		})
	}
}

func TestShortLivedQueuesAreKeptApartFromALoss(t *testing.T) {
	r := auditRig(t)
	for _, spec := range []QueueSpec{{Name: "exclusive", Exclusive: true}, {Name: "young", Durable: true}} {
		r.must(second(r.client.DeclareQueue(spec)))
		r.publish(r.client.NewSession(), persistent(spec.Name, "m", nil))
		r.must(second(r.client.DeleteQueue(spec.Name, false, false)))
	}
	r.must(second(r.client.DeleteQueue("q", false, false)))
	r.declare("expiring", props.Table(nil).With("x-expires", props.Int64(1000)))
	r.pass(youth.Milliseconds())
	r.must(second(r.client.DeleteQueue("other", false, false)))
	var got []audit.Class
	for _, e := range r.trail(audit.QueueDelete) {
		got = append(got, e.Class)
	}
	if want := []audit.Class{audit.Destruction, audit.Topology, audit.Destruction, audit.ShortLived, audit.Topology}; !slices.Equal(got, want) {
		t.Errorf("the classes are %v, newest first", got)
	}
}
