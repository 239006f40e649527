package main

// natsScenarios measure Cairn beside NATS JetStream: as installed, when it confirms a
// message that it has not synced, and with a sync for each write.
func natsScenarios() []scenario {
	// Both kinds of stream remove an acked message, and NATS gets the one that is faster for
	// it at each size. A work queue has an ack for each message, and the other one for 100.
	const workQueue, interest = "workqueue", "interest"
	beside := func(p product, label, retention string) []side {
		return []side{{cairn, "Cairn", nil}, {p, label, []string{"--url=" + natsURL, "--arg=retention=" + retention}}}
	}
	const unsynced, synced = "NATS JetStream, no sync", "NATS JetStream, synced"
	return []scenario{
		{"nats-durable", false, beside(nats, unsynced, workQueue), throughput("durable")},
		{"nats-durable-synced", false, beside(syncedNATS, synced, workQueue), throughput("durable")},
		{"nats-durable-small", false, beside(nats, unsynced, interest), throughput("durable-small")},
		{"nats-durable-small-synced", false, beside(syncedNATS, synced, interest), throughput("durable-small")},
	}
}
