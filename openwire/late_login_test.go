package openwire

import (
	"strings"
	"testing"
	"time"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/openwire/wire"
	"github.com/cairnmq/cairn/protocol"
)

func TestAFewClientsThatAnswerProbesMayLogInLate(t *testing.T) {
	t.Parallel()
	b := startBrokerWith(t, core.Limits{}, protocol.Options{MaxConnections: 10, LoginTimeout: 2 * time.Second})
	greet := func(id string) *client {
		c := b.dial(id)
		c.write(wire.LooseFormat(wire.NewestVersion, 0, 0))
		next[*wire.WireFormatInfo](c)
		next[*wire.BrokerInfo](c)
		return c
	}
	// answer gives what has come in place of a probe, if anything.
	answer := func(c *client) wire.Command {
		for {
			switch command := next[wire.Command](c); {
			case command.Type() != wire.TypeKeepAliveInfo:
				return command
			case command.Head().ResponseRequired:
				_, _ = c.nc.Write(keepAlive) // its time may be up
				return nil
			}
		}
	}
	late := greet("ID:late")
	answer(late)
	next[*wire.KeepAliveInfo](late)

	surplus := greet("ID:surplus")
	var refusal wire.Command
	for refusal == nil {
		if command := answer(late); command != nil {
			t.Fatalf("the first client got %+v", command)
		}
		refusal = answer(surplus)
	}
	if e, _ := refusal.(*wire.ConnectionError); e == nil || !strings.Contains(e.Exception.Message.String(), "login-timeout") {
		t.Errorf("the client past the limit got %+v", refusal)
	}
	late.ok(&wire.ConnectionInfo{ConnectionID: late.id})
}
