package v10

import (
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/cairnmq/cairn/amqp/v10/wire"
)

func TestADurableMessageIsAcceptedOnlyAfterItsSync(t *testing.T) {
	var hold atomic.Bool
	syncing, resume := make(chan struct{}, 1), make(chan struct{})
	b := startBroker(t, func(b *testBroker) {
		b.options.FS = errorfs.Wrap(b.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && hold.Load() {
				select {
				case syncing <- struct{}{}:
				default:
				}
				<-resume
			}
			return nil
		}))
	})
	c := b.connect()
	sender, marker := c.link(sending("q")), c.link(receiving("marker"))
	c.send(c.link(sending("marker")), data("transient"), data("transient"))
	c.take(marker, 1)
	func() {
		hold.Store(true)
		defer close(resume)
		c.writeRaw(c.transfer(sender, text("a"), nil))
		<-syncing
		c.take(marker, 1) // an outcome that had not waited would come first
	}()
	same(t, "the outcome", await[*wire.Disposition](c).State, accepted)
}
