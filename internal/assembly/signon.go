package assembly

import "github.com/cairnmq/cairn/core/auth/oidc"

// startSignOn does not wait for the provider. A follower fetches the keys too, so it
// has them if it must lead while the provider is down.
func (b *Broker) startSignOn() {
	if p := b.plan.SignOn; p != nil {
		b.signOn = new(p.Rules)
		b.signOn.Provider = oidc.Start(p.Provider, b.log)
	}
}

func (b *Broker) stopSignOn() {
	if b.signOn != nil {
		b.signOn.Provider.Close()
	}
}
