package core

import (
	"fmt"

	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/queue"
	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// A prepared transaction is two records: what it holds, which is read at start,
// and its sends, which are read when it commits. They name queues with their
// ids. A queue that does not survive a restart takes its part with it.

func xaKey(kind byte, vhostName, xid string) []byte {
	return append(codec.Bytes([]byte{kind}, vhostName), xid...)
}

func appendQueueRef(b []byte, q *queueHost) []byte {
	return codec.Uint(codec.Bytes(b, q.name), q.store.ID())
}

// parseQueueRef gives nil for a queue that is gone.
func (v *vhost) parseQueueRef(r *codec.Reader) *queueHost {
	q, id := v.queue(r.Text()), r.Uint()
	if q == nil || q.store.ID() != id {
		return nil
	}
	return q
}

func (p *prepared) append(b []byte) []byte {
	b = codec.Uint(codec.Int(codec.Bytes(b, p.user), p.preparedAt), uint64(p.sendCount))
	b = codec.Uint(b, uint64(len(p.exchanges)))
	for _, name := range p.exchanges {
		b = codec.Bytes(b, name)
	}
	b = codec.Uint(b, uint64(len(p.pins)))
	for q, r := range p.pins {
		b = codec.Int(codec.Int(appendQueueRef(b, q), r.Count), r.Bytes)
	}
	for _, v := range p.settlements {
		if e := v.entry; e.Ref.Durable {
			if v.position != nil { // a stream has no error queue, so its reader's name takes that place
				v.fallback = v.position.Name()
			}
			b = codec.Uint(codec.Int(codec.Int(e.Ref.Append(appendQueueRef(b, v.queue)), e.At), e.Expires), e.Group)
			b = codec.Bool(codec.Uint(b, uint64(e.Failures)), e.Preserve)
			b = codec.Bytes(codec.Bytes(codec.Uint(b, uint64(v.outcome)), v.errorName), v.fallback)
		}
	}
	return b
}

func (b *Broker) recoverPrepared(key, value []byte) error {
	k, r := codec.NewReader(key), codec.NewReader(value)
	v := b.ensureVhost(k.Text())
	p := &prepared{xid: string(k.Rest()), user: r.Text(), preparedAt: r.Int(), sendCount: int(r.Uint()), pins: map[*queueHost]queue.Amount{}}
	for range r.Count() {
		p.exchanges = append(p.exchanges, r.Text())
	}
	for range r.Count() {
		if q, reserved := v.parseQueueRef(&r), (queue.Amount{Count: r.Int(), Bytes: r.Int()}); q != nil {
			p.pin(q, reserved)
			q.addReserved(reserved)
		}
	}
	for len(r.Rest()) > 0 {
		q := v.parseQueueRef(&r)
		facts := queue.Facts{Ref: persist.ParseRef(&r), At: r.Int(), Expires: r.Int(), Group: r.Uint(), Failures: uint32(r.Uint()), Preserve: r.Bool()}
		held := preparedSettlement{queued: queued{queue: q}, outcome: Outcome(r.Uint()), errorName: r.Text(), fallback: r.Text()}
		if q != nil && r.Err() == nil && held.recover(facts) {
			p.settlements = append(p.settlements, held)
		}
	}
	v.xa.Recover(p.xid, p, p.weight(len(p.settlements)))
	return r.Err()
}

// recover makes the delivery unsettled again. It is false if a salvage has lost its reader.
func (held *preparedSettlement) recover(facts queue.Facts) bool {
	q := held.queue
	q.update(func() {
		if q.stream == nil {
			held.entry = q.state.RecoverTaken(facts)
		} else {
			held.entry, held.position = &queue.Entry{Facts: facts}, q.stream.RecoverTaken(held.fallback, facts.Ref.Seq)
		}
	})
	return q.stream == nil || held.position != nil
}

func (c *Client) appendSends(b []byte, sends []txSend) []byte {
	for i := range sends {
		send := &sends[i]
		b = codec.Bytes(codec.Bytes(b, c.broker.storable(send.Message).AppendHead(nil)), send.Message.Body)
		b = codec.Uint(codec.Bytes(codec.Int(b, send.Due), send.DedupID), uint64(len(send.queues)))
		for j, q := range send.queues {
			b = codec.Uint(appendQueueRef(b, q), uint64(send.answers[j]))
		}
	}
	return b
}

func (c *Client) loadSends(p *prepared) (sends []txSend, err error) {
	found, err := c.broker.store.Meta(xaKey(recordSends, c.vhost.name, p.xid), func(value []byte) error {
		r := codec.NewReader(value)
		for len(r.Rest()) > 0 {
			var head Message
			if err := head.ParseHead(r.Bytes()); err != nil {
				return err
			}
			sends = append(sends, txSend{Accepted: message.Accepted{Message: head.WithBody(r.Bytes(), persist.BodyRef{}), Due: r.Int(), DedupID: r.Text()}})
			c.vhost.parseTargets(&r, &sends[len(sends)-1])
		}
		return r.Err()
	})
	if err == nil && !found {
		c.broker.store.Fail(fmt.Errorf("the messages of prepared transaction %q are missing", p.xid))
	}
	return sends, c.broker.store.Err()
}

// parseTargets gives a send the queues that are still there. One that has been
// made again under the same name takes the message without a reservation.
func (v *vhost) parseTargets(r *codec.Reader, send *txSend) {
	for range r.Count() {
		q, id, answer := v.queue(r.Text()), r.Uint(), admission(r.Uint())
		if q == nil {
			v.broker.queues.Dropped[queue.DropQueueDeleted].Add(1)
			continue
		}
		if q.store.ID() != id {
			answer = admitted
		}
		send.queues, send.answers = append(send.queues, q), append(send.answers, answer)
	}
}
