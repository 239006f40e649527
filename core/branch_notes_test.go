package core

import (
	"testing"

	"github.com/cairnmq/cairn/core/fault"
)

// repeatIn connects a client that repeats its work, and sends a message in a part of testXID.
func (r *rig) repeatIn(connectionID string) (c *Client, again bool) {
	r.t.Helper()
	c = r.another()
	r.must(c.TakeOver(connectionID))
	part, again, err := c.NewSession().EnterBranch(testXID, true)
	r.must(err)
	_, _ = part.session.Publish(persistent("out", connectionID, nil), part) // a part that is to roll back may refuse it
	r.must(part.EndBranch(false))
	r.must(c.Wait())
	return c, again
}

func TestAClientIsToldThatItRepeatsItsBranch(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("out", nil)
	if _, again := r.repeatIn("a"); again {
		t.Error("a new branch counts as repeated")
	}
	r.losePower()
	c, again := r.repeatIn("a")
	if !again {
		t.Error("a repeated branch counts as new")
	}
	r.must(c.CommitBranch(testXID))
	r.must(c.Sync())
	r.drain("out", "a")
	if note, err := r.broker.store.Kept(c.branchNoteKey(testXID)); err != nil || len(note) > 0 {
		t.Errorf("a finished branch still has the note %q (error: %v)", note, err)
	}
}

func TestABranchThatLostAnotherConnectionsWorkInACrashRollsBack(t *testing.T) {
	for name, test := range map[string]struct {
		before []string
		after  string
	}{
		"the first comes back alone":  {[]string{"a", "b"}, "a"},
		"the second comes back alone": {[]string{"a", "b"}, "b"},
		"another joins afterwards":    {[]string{"a"}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			r.declare("out", nil)
			for _, id := range test.before {
				r.repeatIn(id)
			}
			for range 2 { // the refusal may be lost too
				r.losePower()
				c, _ := r.repeatIn(test.after)
				_, err := c.PrepareBranch(testXID)
				r.refused(err, fault.RolledBack, "was lost")
				r.must(c.Sync())
			}
			r.drain("out")
		})
	}
}
