package core

import (
	"cmp"
	"slices"

	"github.com/cairnmq/cairn/core/effect"
)

// PreviewClose says what closing some connections would do to messages.
func (b *Broker) PreviewClose(connections []ConnectionInfo) (l effect.List) {
	closing, vhosts, unacked := map[string]bool{}, map[string]bool{}, 0
	for i := range connections {
		k := &connections[i]
		closing[k.Name], vhosts[k.Vhost], unacked = true, true, unacked+k.Unacked()
	}
	l.Count(effect.Change, int64(unacked), "unacked message", "count as failed deliveries, and follow the redelivery policy")
	var losses effect.List
	for vhost := range vhosts {
		leaving, held := map[string]int{}, map[string]int64{} // by queue
		for _, k := range b.Consumers(vhost, "") {
			if closing[k.Connection] {
				leaving[k.Queue]++
				held[k.Queue] += int64(k.Unacked)
			}
		}
		for _, q := range b.Queues(vhost, "") {
			messages := q.Messages()
			switch s := q.Settings; {
			case closing[q.Owner]:
				losses.Count(effect.Lose, messages, "message", "be deleted with the exclusive queue '"+q.Name+"'")
			case q.AutoDelete && q.Consumers > 0 && leaving[q.Name] == q.Consumers:
				losses.Count(effect.Lose, messages, "message", "be deleted with the auto-delete queue '"+q.Name+"'")
			case held[q.Name] > 0 && s.MaxDeliveries > 0 && s.ErrorQueue == "" && !s.HasDeadLetter:
				losses.Add(effect.Lose, 1, "A message of '%s' that is on its last delivery may be dropped for good.", q.Name)
			}
		}
	}
	slices.SortFunc(losses, func(a, b effect.Effect) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Text, b.Text))
	})
	return append(l, losses.Shortened()...)
}
