package core

import (
	"strconv"
	"sync"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/txn"
)

var testXID = txn.XID{FormatID: 7, Global: []byte{0xff, 0}, Branch: []byte{0xfe}}.Name()

// workIn adds a part to the branch testXID that acks all that s holds and sends messages.
func (r *rig) workIn(s *Session, messages ...*Publishing) *Tx {
	r.t.Helper()
	part, _, err := s.EnterBranch(testXID, false)
	r.must(err)
	r.must(s.Settle(All(), Accepted, "", part))
	r.publishIn(part, messages...)
	return part
}

// twoParts gives a session whose part acks a delivery, and a client whose part has joined.
func (r *rig) twoParts() (*Session, *Client) {
	r.t.Helper()
	r.declare("in", nil)
	r.declare("out", nil)
	r.fill("in", 1)
	s, _ := r.take(ConsumerSpec{Queue: "in"})
	r.must(r.workIn(s, persistent("out", "a", nil)).EndBranch(false))
	other := r.another()
	r.must(r.workIn(other.NewSession(), persistent("out", "b", nil)).EndBranch(false))
	return s, other
}

func TestABranchOfTwoConnectionsIsFinishedByAThird(t *testing.T) {
	t.Run("in one phase", func(t *testing.T) {
		r := newRig(t, Options{})
		r.twoParts()
		r.count("messages before the commit", r.stats("out").Ready, 0)
		third := r.another()
		r.must(third.CommitBranch(testXID))
		r.must(third.Sync())
		r.count("bytes of open transactions", r.client.holding.tx, 0)
		r.losePower()
		r.drain("out", "a", "b")
		r.drain("in")
	})
	t.Run("in two, with a crash between", func(t *testing.T) {
		r := newRig(t, Options{})
		r.twoParts()
		if empty, err := r.another().PrepareBranch(testXID); err != nil || empty {
			t.Fatal(empty, err)
		}
		r.losePower()
		r.drain("out")
		r.drain("in")
		if xid, ok := txn.ParseName(r.client.Prepared()[0].Xid); !ok || xid.FormatID != 7 || string(xid.Global) != "\xff\x00" {
			t.Fatalf("recovered the xid %+v", xid)
		}
		r.must(r.client.Resolve(testXID, true))
		r.drain("out", "a", "b")
		r.drain("in")
	})
	t.Run("by a rollback, which leaves the delivery with its consumer", func(t *testing.T) {
		r := newRig(t, Options{})
		s, _ := r.twoParts()
		r.must(r.another().Resolve(testXID, false))
		r.same("redeliveries", bodies(r.quiesce()), nil)
		r.must(s.Settle(One(1), Accepted, "", nil))
		r.drain("out")
		r.drain("in")
	})
}

func TestABranchThatHasLostAPartSendsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		lose    func(r *rig, s *Session, other *Client)
		kind    fault.Kind
		mention string
	}{
		"a connection ends":         {func(_ *rig, _ *Session, other *Client) { other.Close() }, fault.UnknownXID, "no open"},
		"its delivery is withdrawn": {func(_ *rig, s *Session, _ *Client) { s.Close() }, fault.RolledBack, "withdrawn"},
		"a part fails": {func(r *rig, _ *Session, other *Client) {
			r.must(r.workIn(other.NewSession()).EndBranch(true))
		}, fault.RolledBack, "has failed"},
		"a session closes in its part": {func(r *rig, _ *Session, other *Client) {
			r.workIn(other.NewSession()).session.Close()
		}, fault.RolledBack, "has failed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			s, other := r.twoParts()
			test.lose(r, s, other)
			r.refused(r.client.CommitBranch(testXID), test.kind, test.mention)
			s.Close()
			r.drain("out")
			r.drain("in", "0")
			r.count("bytes of open transactions", r.client.holding.tx+other.holding.tx, 0)
		})
	}
}

func TestBranchCallsOutOfTurnAreRefused(t *testing.T) {
	r := newRig(t, Options{})
	s := r.client.NewSession()
	r.refused(r.client.CommitBranch(testXID), fault.UnknownXID, "no open")
	part := r.workIn(s)
	_, err := part.Commit()
	r.refused(err, fault.WrongState, "by its xid")
	r.refused(r.client.CommitBranch(testXID), fault.WrongState, "still works")

	stranger := r.another()
	stranger.user = "stranger"
	_, _, err = stranger.NewSession().EnterBranch(testXID, false)
	r.refused(err, fault.AccessRefused, "another user")
	r.refused(stranger.Resolve(testXID, false), fault.AccessRefused, "another user")

	r.must(part.EndBranch(false))
	if empty, err := r.client.PrepareBranch(testXID); err != nil || !empty || len(r.client.Prepared()) > 0 {
		t.Fatal(empty, err)
	}
	part = r.workIn(s)
	r.must(r.another().Resolve(testXID, false))
	r.refused(part.EndBranch(false), fault.RolledBack, "rolled back")
}

func TestACommitThatRacesItsWorkersEndMovesTheMessageOnce(t *testing.T) {
	for round := range 40 {
		t.Run(strconv.Itoa(round), func(t *testing.T) {
			r := newRig(t, Options{})
			s, _ := r.twoParts()
			third := r.another()
			var err error
			var racing sync.WaitGroup
			racing.Go(func() {
				err = third.CommitBranch(testXID)
				third.Close()
			})
			s.Close()
			if racing.Wait(); err == nil {
				r.drain("out", "a", "b")
				r.drain("in")
			} else {
				r.drain("out")
				r.drain("in", "0")
			}
		})
	}
}
