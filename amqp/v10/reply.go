package v10

import "github.com/cairnmq/cairn/amqp/v10/wire"

// These are the core.Replies, which run on the writer goroutine.

// small gives the Size of a reply that holds no bytes of its own.
type small struct{}

func (small) Size() int { return 64 }

// frameReply is a frame that needs nothing of the writer's.
type frameReply struct {
	out   *output
	frame []byte
}

func (r *frameReply) Size() int    { return small{}.Size() + len(r.frame) }
func (r *frameReply) Write() error { return r.out.conn.WriteFrames(r.frame) }

type acceptedReply struct {
	small
	out *sessionOutput
	run acceptedRun
}

func (r *acceptedReply) Write() error {
	d := wire.Disposition{
		Role: wire.Receiver, First: r.run.first, Last: r.run.first + r.run.count - 1, Settled: r.run.settled,
		State: wire.State{Kind: wire.Accepted, TxnID: r.run.txnID},
	}
	return r.out.conn.Filled(d.Append(r.out.conn.Space(), r.out.channel))
}

type flowReply struct {
	small
	out  *sessionOutput
	link linkState
}

func (r *flowReply) Write() error { return r.out.writeFlow(r.link) }

// stateReply tells an outbound link's state.
type stateReply struct {
	small
	link   *linkOutput
	unused int64
}

func (r *stateReply) Write() error { return r.link.tell(r.unused) }

// resumeReply says that the client's window has changed.
type resumeReply struct {
	small
	out *sessionOutput
}

func (r *resumeReply) Write() error { return r.out.resume() }

// dropReply goes before the detach of an outbound link or, without a link, before an end.
type dropReply struct {
	small
	out  *sessionOutput
	link *linkOutput
}

func (r *dropReply) Write() error {
	r.out.drop(r.link)
	return nil
}

// responseReply is an answer of the management node.
type responseReply struct {
	link    *linkOutput
	message []byte
}

func (r *responseReply) Size() int { return small{}.Size() + len(r.message) }

func (r *responseReply) Write() error {
	if r.link.session.heldResponses >= maxUnreadResponses {
		return errUnreadResponses
	}
	return r.link.session.send(&departure{link: r.link, body: r.message}, nil)
}
