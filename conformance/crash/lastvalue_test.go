package crash

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cairnmq/cairn/conformance/internal/client"
)

var valueCuts = flag.Int("value-cuts", 12, "how many times to cut the power under a last-value queue; a cluster gets a sixth as many")

var latest = client.Queue("latest")

// valueWriter gives all of its keys the versions 1, 2 and so on.
type valueWriter struct {
	protocol        client.Protocol
	keys            []string
	transacted      bool
	sent, confirmed int
}

// values is a last-value queue that nobody acks, so each key always has one message.
type values struct {
	trial
	writers []*valueWriter
}

func newValues(t trial, e client.Endpoint) *values {
	v := &values{t, []*valueWriter{
		{protocol: client.AMQP, keys: []string{"a", "b", "c"}},
		{protocol: client.STOMP, keys: []string{"d"}},
		{protocol: client.AMQP, keys: []string{"e", "f"}, transacted: true},
	}}
	c := visit{t, e}.connect(client.AMQP)
	defer c.Abandon()
	t.must(c.TryDeclare(latest.Name(), client.Table{"x-last-value-key": "key"}))
	return v
}

// write sends the next version. Only the first need be persistent for all to be stored so.
func (w *valueWriter) write(c *client.Client) (err error) {
	w.sent++
	var messages []client.Message
	for _, key := range w.keys {
		m := client.Message{Body: fmt.Sprint(key, " ", w.sent), Headers: client.Table{"key": key}}
		if w.confirmed > 0 && w.sent%3 == 0 {
			m.Mode = client.Transient
		}
		messages = append(messages, m)
	}
	if w.transacted {
		err = c.TryBegin()
	}
	if err == nil {
		err = c.TryPublish(latest, messages...)
	}
	if err == nil && w.transacted {
		err = c.TryCommit()
	}
	if err == nil {
		w.confirmed = w.sent
	}
	return err
}

// loadUntil runs the writers, and a consumer that keeps some messages unsettled, into a trap on a disk.
func (v *values) loadUntil(e client.Endpoint, d *disk) {
	var running sync.WaitGroup
	defer running.Wait()
	holder := visit{v.trial, e}.connect(client.AMQP)
	defer holder.Abandon()
	holder.Subscribe(latest, client.Options{Prefetch: 1 + v.random.IntN(20)})
	for _, w := range v.writers {
		c := visit{v.trial, e}.connect(w.protocol)
		defer c.Abandon()
		running.Go(func() {
			for w.write(c) == nil {
				continue
			}
		})
	}
	select {
	case <-d.set(&trap{}, 1+v.random.IntN(loadOps)).sprung:
		time.Sleep(lastWords)
	case <-time.After(patience):
		v.Error("the load did not reach the disk")
	}
}

func (v *values) audit(e client.Endpoint) {
	c := visit{v.trial, e}.connect(client.AMQP)
	defer c.Abandon()
	end := fmt.Sprint(marker, v.random.Int())
	c.Publish(latest, client.Message{Body: end, Headers: client.Table{"key": marker}})
	found, sub := map[string][]int{}, c.Subscribe(latest, client.Options{})
	for d := sub.Next(); d.Body != end; d = sub.Next() {
		var key string
		var version int
		_, err := fmt.Sscan(d.Body, &key, &version)
		v.must(err)
		found[key] = append(found[key], version)
	}
	for _, w := range v.writers {
		for _, key := range w.keys {
			got := found[key]
			if len(got) == 0 && w.confirmed == 0 {
				continue
			}
			if len(got) != 1 || got[0] < w.confirmed || got[0] > w.sent || w.transacted && fmt.Sprint(got) != fmt.Sprint(found[w.keys[0]]) {
				v.must(fmt.Errorf("key %s should have one version from %d to %d, and the queue has %v", key, w.confirmed, w.sent, found))
			}
		}
	}
}

func TestPowerCutsLeaveEachKeyJustItsLastValue(t *testing.T) {
	t.Parallel()
	inSeries(t, *valueCuts, cutsPerSite, func(t trial, cuts int) {
		s := newSite(t)
		v := newValues(t, s.Endpoint())
		for range cuts {
			v.loadUntil(s.Endpoint(), s.disk)
			s.must(s.switchTo(s.disk.image(s.random)))
			s.must(s.start())
			v.audit(s.Endpoint())
		}
	})
}

func TestClusterPowerCutsLeaveEachKeyJustItsLastValue(t *testing.T) {
	t.Parallel()
	inSeries(t, *valueCuts/6, cutsPerSite, func(t trial, cuts int) {
		s := &simulated{trio: trio{trial: t}}
		for i := range s.disks {
			s.disks[i] = newDisk(vfs.NewCrashableMem())
		}
		s.start()
		t.Cleanup(func() { _ = s.running.Close() })
		v := newValues(t, s.Endpoint())
		for range cuts {
			v.loadUntil(s.Endpoint(), s.disks[s.random.IntN(len(s.disks))])
			s.cutPower()
			s.start()
			v.audit(s.Endpoint())
		}
	})
}
