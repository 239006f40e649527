package assembly

import (
	"crypto/sha256"
	"fmt"
	"os"
	"time"
)

// renewalInterval is how often the files of certificates and secrets are read. Their
// contents count, and not their times: Kubernetes swaps a link in a folder above them.
const renewalInterval = 2 * time.Second

type digest [sha256.Size]byte

func digestOf(files []string) digest {
	sum := sha256.New()
	for _, name := range files {
		data, _ := os.ReadFile(name) // one that is missing is an empty one, and fails when it is used
		_, _ = fmt.Fprintf(sum, "%d:%s", len(data), data)
	}
	return digest(sum.Sum(nil))
}

func (b *Broker) keepRenewing(stop <-chan struct{}) {
	for {
		select {
		case <-time.After(renewalInterval):
			b.renewIfChanged()
		case <-stop:
			return
		}
	}
}

// renewIfChanged applies the certificates and secrets if their files have changed. It reads
// no configuration file, which somebody may be editing. A failure is tried again at the
// next call: a certificate and its key are seldom written at the same instant.
func (b *Broker) renewIfChanged() {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	files := digestOf(b.given.WatchedFiles())
	if files == b.files {
		b.failedFiles.Store(nil)
		return
	}
	if err := b.renew(); err == nil {
		b.files = files
		b.failedFiles.Store(nil)
		b.log.Info("renewed the certificates and secrets")
	} else if last := b.failedFiles.Swap(&files); last == nil || *last != files {
		b.log.Error("a certificate or secret has changed and cannot be used; the old ones stay", "error", err)
	}
}

func (b *Broker) renew() error {
	c, err := b.given.WithSecrets()
	if err != nil {
		return err
	}
	p, err := c.Compile()
	if err != nil {
		return err
	}
	p.Core.Definitions = b.plan.Core.Definitions // which are a fallback's, if the given ones were refused
	return b.apply(&c, p)
}
