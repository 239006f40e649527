package catalog

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/persist"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStoredPolicyHoldsForWhatExpiredWhileTheBrokerWasDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := core.Options{Dir: "data", FS: vfs.NewMem(), Definitions: core.Definitions{
			Vhosts: []string{"v"},
			Queues: []core.QueueDefinition{{Vhost: "v", Name: "q", Durable: true}},
		}}
		b, c, err := Open(opts, nil)
		check(t, err)
		check(t, c.Change(func(ch *Change) error {
			_, err := ch.PutPolicy(core.Policy{Vhost: "v", Name: "p", Definition: props.Table{}.Append("x-error-queue", props.String("errors"))})
			return err
		}))
		client, err := b.ConnectAsBroker("v")
		check(t, err)
		view := props.View{Flags: props.HasDeliveryMode | props.HasExpiration, DeliveryMode: 2, Expiration: []byte("60000")}
		_, err = client.NewSession().Publish(&core.Publishing{RoutingKey: "q", Props: view.AppendTo(nil)}, nil)
		check(t, err)
		client.Close()
		check(t, b.Close())

		time.Sleep(time.Hour)
		b, _, err = Open(opts, nil)
		check(t, err)
		time.Sleep(time.Second)
		if ready := b.Queues("v", "errors")[0].Ready; ready != 1 {
			t.Errorf("the error queue has %d messages", ready)
		}
		check(t, b.Close())
	})
}

func TestAFaultyConfigurationChangesNothing(t *testing.T) {
	b, c, err := Open(core.Options{Dir: "data", FS: vfs.NewMem()}, []auth.UserSpec{{Name: "ada"}})
	check(t, err)
	defer b.Close()
	if c.Reconfigure([]auth.UserSpec{{Name: "bob"}}, []core.Policy{{Name: "p", Pattern: "("}}) == nil {
		t.Error("a bad pattern was accepted")
	}
	if users := c.Users(); len(users) != 1 || users[0].Name != "ada" || len(c.Policies()) > 0 {
		t.Errorf("got %v and %v", users, c.Policies())
	}
}

// newerEdits are those that store what an older node would misread.
var newerEdits = map[string]func(*Change) (bool, error){
	"topic permission": func(ch *Change) (bool, error) {
		return ch.PutTopicPermission("guest", auth.TopicGrant{Vhost: "/", Exchange: "x"})
	},
	"lookaround permission": func(ch *Change) (bool, error) {
		return ch.PutPermission("guest", auth.Grant{Vhost: "/", Read: "^(?!a)"})
	},
	"MD5": func(ch *Change) (bool, error) {
		return ch.PutUser(UserEdit{Name: "old", PasswordHash: new("AQIDBC/8rfzhp26hOEA9OGSs1+Y=")})
	},
	"default queue type": func(ch *Change) (bool, error) { return ch.PutVhost("v", "guest", Quorum) },
	"author":             func(ch *Change) (bool, error) { return ch.PutPolicy(core.Policy{Vhost: "/", Name: "a", Author: "pm"}) },
	"lookaround policy": func(ch *Change) (bool, error) {
		return ch.PutPolicy(core.Policy{Vhost: "/", Name: "b", Pattern: "^(?!a)"})
	},
	"tuning key": func(ch *Change) (bool, error) {
		return ch.PutPolicy(core.Policy{Vhost: "/", Name: "c", Definition: props.Table{}.Append("x-queue-mode", props.String("lazy"))})
	},
}

func TestWhatAnOlderNodeWouldMisreadWaitsForFormat2AndThenLasts(t *testing.T) {
	opts := core.Options{Dir: "data", FS: vfs.NewMem()}
	b, c, err := Open(opts, nil)
	check(t, err)
	contents := func() string {
		return fmt.Sprint(b.Vhosts(), c.Users(), c.Policies(), c.TopicPermissions(), c.DefaultQueueType("v"))
	}
	errMixed := errors.New("the cluster is mixed")
	for name, edit := range newerEdits {
		change := func(ch *Change) error {
			_, err := edit(ch)
			return err
		}
		before := contents()
		c.requireFormat = func(persist.Format, string) error { return errMixed }
		rehearsed := c.Rehearse(func(_ *core.Broker, trial *Catalog) error { return trial.Change(change) })
		if err := c.Change(change); !errors.Is(err, errMixed) || !errors.Is(rehearsed, errMixed) || contents() != before {
			t.Errorf("%s: got %v and %v, and %s", name, err, rehearsed, contents())
		}
		c.requireFormat = b.RequireFormat
		if check(t, c.Change(change)); contents() == before {
			t.Errorf("%s changed nothing", name)
		}
	}
	stored := contents()
	check(t, b.Close())
	b, c, err = Open(opts, nil)
	check(t, err)
	defer b.Close()
	if contents() != stored {
		t.Errorf("after a restart:\n got %s\nwant %s", contents(), stored)
	}
}
