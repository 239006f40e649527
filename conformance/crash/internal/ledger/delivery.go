package ledger

import (
	"fmt"
	"slices"
)

// Delivered records a delivery.
func (l *Ledger) Delivered(d Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := l.byCopy[d.Copy]
	if records == nil {
		l.report(Unexpected, d.Copy, "was never sent")
	}
	for _, r := range records {
		seen := &r.home
		if d.Queue != r.queue {
			seen = &r.away
		}
		l.checkHistory(r, d, seen)
		l.checkContent(r, d)
		l.checkFailures(r, d)
		seen.fresh, seen.count = seen.fresh || !d.Redelivered, max(seen.count, d.Count)
		if seen.life == 0 {
			seen.life = l.life
		}
		if len(r.sentBy) == 1 {
			r.sentBy[0].evident = true
		}
		for _, deletion := range r.droppedBy {
			deletion.refuted = true
		}
	}
}

func (d Delivery) highestCount() int {
	if d.OrOneMore {
		return d.Count + 1
	}
	return d.Count
}

// checkHistory allows for two consumers that record one life's deliveries in
// either order.
func (l *Ledger) checkHistory(r *record, d Delivery, seen *sighting) {
	switch {
	case !slices.ContainsFunc(r.sentBy, (*Op).asked):
		l.report(Unexpected, d.Copy, "was sent in a transaction that did not commit")
	case l.now().Before(r.Due):
		l.report(Early, d.Copy, fmt.Sprint("came before it was due, by ", r.Due.Sub(l.now())))
	case r.Replayable: // a replay undoes all that the other cases rely on
	case d.Queue == r.queue && r.away.life != 0 && r.away.life < l.life:
		l.report(Doubled, d.Copy, "is back after it was moved")
	case !d.Redelivered && (seen.fresh || seen.life != 0 && seen.life < l.life):
		l.report(Unflagged, d.Copy, "came again with redelivered false")
	case d.highestCount() < seen.countBefore:
		l.report(Miscounted, d.Copy, fmt.Sprintf("came as delivery %d after delivery %d", d.Count, seen.countBefore))
	}
}

func (l *Ledger) checkContent(r *record, d Delivery) {
	address := r.Address
	if d.Queue != r.queue {
		address = l.forwards[r.queue].Address
	}
	if !d.NoAddress && d.Address != address {
		l.report(Changed, d.Copy, fmt.Sprintf("came with %s, not %s", d.Address, address))
	}
	if d.Properties != r.Properties {
		l.report(Changed, d.Copy, fmt.Sprintf("came with %s, not %s", d.Properties, r.Properties))
	}
	if d.BrokerID == "" {
		return
	}
	if owner, used := l.brokerIDs[d.BrokerID]; used && owner != d.ID {
		l.report(Misidentified, d.Copy, fmt.Sprintf("has the id %s, which %s had", d.BrokerID, owner))
	} else if r.brokerID != "" && r.brokerID != d.BrokerID {
		l.report(Misidentified, d.Copy, fmt.Sprintf("has the id %s, and had %s", d.BrokerID, r.brokerID))
	}
	r.brokerID, l.brokerIDs[d.BrokerID] = d.BrokerID, d.ID
}

func (l *Ledger) checkFailures(r *record, d Delivery) {
	switch {
	case r.MaxDeliveries == 0:
	case d.Queue != r.queue && r.failures < r.MaxDeliveries:
		l.report(Unprocessed, d.Copy, fmt.Sprintf("is there after at most %d failed deliveries of %d", r.failures, r.MaxDeliveries))
	case d.Queue == r.queue && d.Count > r.failures+1:
		l.report(Miscounted, d.Copy, fmt.Sprintf("came as delivery %d after at most %d had failed", d.Count, r.failures))
	}
}

// MayHaveFailed records something that may use up one delivery of a message.
func (l *Ledger) MayHaveFailed(c Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.byCopy[c] {
		r.failures++
	}
}

// ConsumerLost is MayHaveFailed for all of a queue's messages, since nobody knows
// which of them a consumer held when its connection ended.
func (l *Ledger) ConsumerLost(queue string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.records {
		if r.queue == queue {
			r.failures++
		}
	}
}
