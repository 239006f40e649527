package core

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/persist/codec"
)

// The target's side of an exactly-once bridge. A session names its bridge with
// the verb bridge.open. From then on the id in a message's message.BridgeMessageID header
// is stored in the same batch as the message, and a repeat is dropped. The verb
// bridge.forget ends that, which the bridge sends once its source's ack is durable.
// Without it, an id lasts for bridgedIDLifetime.
const (
	// BridgeHeader names the bridge in bridge.open, and in the arguments of a
	// bridge's consumer.
	BridgeHeader = "x-bridge"
	// BridgeMandatory, in bridge.open, makes all the session's messages
	// mandatory, which STOMP cannot say otherwise.
	BridgeMandatory = "x-bridge-mandatory"
	// BridgeOrigins is a property that the broker gives a client as it connects,
	// and a header of bridge.open. With the value "true" in both, the session's
	// messages may have the next two headers. In any other session those are
	// ordinary headers, since an older bridge passes on whatever a sender wrote.
	BridgeOrigins = "x-bridge-origins"
	// BridgeExchange and BridgeRoutingKey are what a message was published with
	// at the bridge's source. It is routed as it is sent, and then stored with
	// these. The target does not deliver the headers.
	BridgeExchange   = "x-bridge-exchange"
	BridgeRoutingKey = "x-bridge-routing-key"
	// IDProperty is the name under which a client is told Broker.ID as it
	// connects. A bridge knows a Cairn by it.
	IDProperty = "x-cairn-id"
)

// ID tells this broker from every other. It is made with the data folder, and
// is the same after a restart.
func (b *Broker) ID() string { return b.id }

func (b *Broker) loadID() error {
	stored, err := b.Documents(documentID)
	if b.id = string(stored[""]); b.id != "" || err != nil {
		return err
	}
	b.id = rand.Text()
	return b.SaveDocument(documentID, "", []byte(b.id))
}

// bridgeTarget is one bridge's way into a vhost. Only the session that opened it last
// may commit: a batch that lingered on a dead connection could otherwise arrive
// after its ids have been forgotten.
type bridgeTarget struct {
	name   string
	prefix string // of its ids in the store
	users  int    // bridgeTargets.mu guards it

	mu        sync.Mutex // locked from the check of owner until the commit is submitted
	owner     *Session
	mandatory bool // the owner asked for BridgeMandatory
}

type bridgeTargets struct {
	mu     sync.Mutex
	byName map[string]*bridgeTarget
}

func (s *Session) openBridge(a *message.Accepted) error {
	name, err := nameHeader(a, BridgeHeader)
	if err != nil {
		return err
	}
	if s.bridge != nil {
		return fault.New(fault.WrongState, "this session has already opened bridge %q", s.bridge.name)
	}
	s.client.record(audit.Topology, audit.BridgeOpen, name, "", 0)
	v := s.client.vhost
	s.client.bridgeName = name
	v.bridges.mu.Lock()
	if s.bridge = v.bridges.byName[name]; s.bridge == nil {
		s.bridge = &bridgeTarget{name: name, prefix: string(codec.Bytes(codec.Bytes([]byte{idBridged}, v.name), name))}
		if v.bridges.byName == nil {
			v.bridges.byName = map[string]*bridgeTarget{}
		}
		v.bridges.byName[name] = s.bridge
	}
	s.bridge.users++
	v.bridges.mu.Unlock()

	s.bridge.mu.Lock()
	defer s.bridge.mu.Unlock()
	mandatory, _ := a.Headers.Get(BridgeMandatory)
	s.bridge.owner, s.bridge.mandatory = s, mandatory.IsTrue()
	origins, _ := a.Headers.Get(BridgeOrigins)
	s.keepsOrigins = origins.IsTrue()
	return nil
}

// restoreOrigin gives a routed message the exchange and routing key that it had
// at the bridge's source. The key decides where the message goes if it becomes a
// dead letter, so the client needs the right to publish with both. The exchange
// need not exist.
func (c *Client) restoreOrigin(a *message.Accepted) error {
	m := a.Message
	exchangeValue, hasExchange := a.Headers.Get(BridgeExchange)
	keyValue, hasKey := a.Headers.Get(BridgeRoutingKey)
	if !hasExchange && !hasKey {
		a.Message = m.Bridged()
		return nil
	}
	exchange, _ := exchangeValue.Str()
	key, keyIsText := keyValue.Str()
	switch {
	case m.Exchange != "":
		return fault.New(fault.InvalidMessage, "the header '%s' works only on a message that is sent straight to a queue", BridgeExchange)
	case exchange == "" || exchange == ControlExchange || !keyIsText || max(len(exchange), len(key)) > message.MaxName:
		return fault.New(fault.InvalidMessage, "the headers '%s' and '%s' go together, and hold the name of an exchange and a key of at most %d bytes each",
			BridgeExchange, BridgeRoutingKey, message.MaxName)
	}
	m = m.Bridged(BridgeExchange, BridgeRoutingKey)
	m.Exchange, m.RoutingKey = exchange, key
	if err := c.checkOrigin(m); err != nil {
		return fault.New(fault.AccessRefused, "a bridged message cannot keep the exchange and routing key that it was published with: %v", err)
	}
	a.Message = m
	return nil
}

// checkOrigin refuses an exchange and key that the client could not publish with.
// Dead letters may have come through an internal exchange, which is open to
// whoever could declare it afresh as an ordinary one.
func (c *Client) checkOrigin(m *Message) error {
	if err := cmp.Or(c.checkExchange(auth.Write, m.Exchange), c.checkTopics(m)); err != nil {
		return err
	}
	if x := c.vhost.exchange(m.Exchange); x != nil && x.Internal {
		return c.checkExchange(auth.Configure, m.Exchange)
	}
	return nil
}

func (s *Session) closeBridge() {
	if s.bridge == nil {
		return
	}
	s.bridge.mu.Lock()
	if s.bridge.owner == s {
		s.bridge.owner = nil
	}
	s.bridge.mu.Unlock()
	all := &s.client.vhost.bridges
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.bridge.users--; s.bridge.users == 0 {
		delete(all.byName, s.bridge.name)
	}
}

// commit is Tx.Commit on a bridge's session. Once a commit has failed, the
// session cannot commit again: batches that were sent behind that one must not
// overtake it.
func (b *bridgeTarget) commit(t *Tx) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.owner != t.session {
		return errCommit(fault.Locked, fmt.Errorf("another connection has opened bridge %q since, or an earlier commit failed", b.name))
	}
	err := b.check(t)
	if err == nil {
		t.keepMigratedQueue()
		t.dropKnownRepeats()
		err = t.alone().apply()
	}
	if err != nil {
		b.owner = nil
	}
	t.session.client.submit()
	return err
}

// check fails the whole batch for a mandatory message that no queue takes.
func (b *bridgeTarget) check(t *Tx) error {
	if t.xid != "" {
		return fault.New(fault.WrongState, "a bridge's transaction cannot be prepared")
	}
	for i := range t.sends {
		send := &t.sends[i]
		had := len(send.queues)
		send.queues = t.session.client.vhost.current(send.queues)
		if send.returned || len(send.queues) == 0 && (had > 0 || b.mandatory) {
			return errCommit(fault.NotFound, fmt.Errorf("no queue takes messages for %s", send.Message.AppendDestination(nil)))
		}
		if send.key != nil && strings.Contains(send.key.ID[len(b.prefix):], "\n") {
			return errCommit(fault.InvalidMessage, fmt.Errorf("a '%s' has a line break, and could never be forgotten", message.BridgeMessageID))
		}
	}
	return nil
}

// dropKnownRepeats spares a repeat the check for room, which its own original
// may have taken. All other repeats are found as they are stored.
func (t *Tx) dropKnownRepeats() {
	c := t.session.client
	t.sends = slices.DeleteFunc(t.sends, func(send txSend) bool {
		if send.key == nil || !slices.ContainsFunc(send.queues, c.needsRoom) {
			return false
		}
		known, _ := c.broker.store.Knows(send.key.ID, 0) // an error has failed the store
		if known {
			for _, q := range send.queues {
				c.work().place(q, send.Message, 0, &placement{}, refusedAsDuplicate)
			}
		}
		return known
	})
}

// forgetBridged takes the ids from the verb's body, one to a line.
func (s *Session) forgetBridged(a *message.Accepted) error {
	if s.bridge == nil {
		return fault.New(fault.WrongState, "bridge.forget works only after the verb bridge.open")
	}
	const maxForgetBytes = 4 << 20
	if len(a.Message.Body) > maxForgetBytes {
		return fault.New(fault.Limit, "bridge.forget takes at most %d bytes of ids at once", maxForgetBytes)
	}
	var ids []string
	for id := range strings.SplitSeq(string(a.Message.Body), "\n") {
		if id == "" {
			continue
		}
		if ids = append(ids, s.bridge.prefix+id); len(ids) == 1024 {
			s.client.work().batch.Forget(ids)
			if ids = nil; s.client.flushIfLarge() != nil {
				break
			}
		}
	}
	u := s.client.work()
	u.batch.Forget(ids)
	u.unsynced = true
	// A batch forgets only after its puts, which would drop a new use of an id.
	return s.client.Flush()
}
