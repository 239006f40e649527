package replica

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/cairnmq/cairn/persist"
)

// inspect runs look under a node's lock until it is true.
func (c *cluster) inspect(name, what string, look func(*member) bool) {
	c.t.Helper()
	c.eventually(what, func() (done bool) {
		if m := c.nodes[name].current.Load(); m != nil {
			m.drive(func() { done = look(m) })
		}
		return done
	})
}

func steady(config *Config) { config.ElectionTimeout = 3 * time.Second }

// startSteadyCluster gives one whose leader does not change on a busy machine.
func startSteadyCluster(t *testing.T) *cluster {
	c := newCluster(t, "a", "b", "c")
	c.edit = steady
	c.start("a", "b", "c")
	c.write(3, 10)
	c.awaitVoters("a", "b", "c")
	return c
}

// Followers talk only in an election, which a lost message makes a timeout longer.
func TestTheFirstMessageToARestartedNodeArrives(t *testing.T) {
	c := startSteadyCluster(t)
	from, to := c.identity("b").ID, c.identity("c").ID
	for range 2 {
		c.inspect("c", "c to run", func(*member) bool { return true })
		c.inspect("b", "b to send", func(m *member) bool {
			m.send(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: &from, To: &to})
			return true
		})
		c.inspect("c", "c to hear from b", func(m *member) bool { return !m.heard[from].IsZero() })
		c.stop("c")
		c.start("c")
	}
}

func TestALeaderDoesNotWaitForNodesThatHaveStopped(t *testing.T) {
	for name, stopped := range map[string]int{"its transferee": 1, "its majority": 2} {
		t.Run(name, func(t *testing.T) {
			c := startSteadyCluster(t)
			leader, followers := c.verify(), c.followers()
			m := c.nodes[leader].current.Load()
			c.stop(followers[:stopped]...)
			transferee := raft.None
			c.inspect(leader, "the leader to give up on a handover", func(m *member) bool {
				if _, up := m.countVoters(m.id); up > len(followers)-stopped {
					return false
				}
				if !m.continueTransfer(&transferee) || transferee != raft.None {
					t.Error("it hands over to a node that could not serve")
				}
				return true
			})
			c.stop(leader)
			if !errors.Is(m.cause(), context.Canceled) {
				t.Errorf("it ended with %v", m.cause())
			}
		})
	}
}

func TestALeaderThatStopsHandsOver(t *testing.T) {
	c := startSteadyCluster(t)
	leader := c.verify()
	m := c.nodes[leader].current.Load()
	c.stop(leader)
	if m.leader == m.id {
		t.Error("it was still the leader when it stopped")
	}
	c.verify()
}

func TestAllNodesStopAtOnceAndLoseNothing(t *testing.T) {
	c := startCluster(t)
	var stopping sync.WaitGroup
	for _, n := range c.nodes {
		stopping.Go(func() {
			if err := n.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	stopping.Wait()
	c.start("a", "b", "c")
	c.verify()
}

func TestALeaderThatIsBehindANodeDoesNotTurnItAway(t *testing.T) {
	c := startCluster(t)
	c.eventually("a verdict", func() bool {
		m := c.nodes[c.verify()].current.Load()
		if got := m.considerJoin(&greeting{From: "d", ID: 1, Applied: 1 << 40}); got != verdictNone {
			t.Fatalf("a node that knows more than the leader was told %q", got)
		}
		return m.considerJoin(&greeting{From: "d", ID: 1, Applied: 1}) == verdictUnknown
	})
}

func TestABrokerWhoseNodeStepsDownAsItStartsDoesNotStopTheNode(t *testing.T) {
	c := newCluster(t, "a")
	starting := make(chan struct{})
	first := true
	c.edit = func(config *Config) {
		lead := config.Lead
		config.Lead = func(ctx context.Context, leadership *persist.Leadership) error {
			if !first {
				return lead(ctx, leadership)
			}
			first = false
			close(starting)
			<-ctx.Done()
			return errors.New("cannot declare a queue")
		}
	}
	c.start("a")
	<-starting
	c.inspect("a", "the leadership to end", func(m *member) bool {
		m.leading.stepDown()
		return true
	})
	c.write(1, 10)
}
