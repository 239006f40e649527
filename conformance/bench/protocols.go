package main

// protocolScenarios measure OpenWire and AMQP 1.0, beside the peer that speaks
// each and beside Cairn's own AMQP 0-9-1.
func protocolScenarios() []scenario {
	const openWire, amqp10 = "--url=" + openWireURL, "--url=" + amqp10URL
	asInstalled, tuned := against(activeMQ, "ActiveMQ", openWire), against(tunedActiveMQ, "ActiveMQ, tuned", openWire)
	beside091 := func(url string) []side {
		return []side{{cairn, "Cairn", []string{url}}, {cairn, "Cairn, AMQP 0-9-1", nil}}
	}
	return []scenario{
		{"openwire-transient", false, asInstalled, throughput("transient")},
		{"openwire-sync", false, asInstalled, throughput("sync")},
		{"openwire-sync-tuned", false, tuned, throughput("sync")},
		{"openwire-batch", false, asInstalled, throughput("batch")},
		{"openwire-batch-tuned", false, tuned, throughput("batch")},
		{"openwire-beside-091", false, beside091(openWire), throughput("durable")},
		{"amqp10-transient", false, against(rabbitMQ, "RabbitMQ classic", amqp10, "--queue-type=classic"), throughput("transient")},
		{"amqp10-durable", false, against(rabbitMQ, "RabbitMQ quorum", amqp10, "--queue-type=quorum"), throughput("durable")},
		{"amqp10-beside-091", false, beside091(amqp10), throughput("durable")},
	}
}

// kahaDBTuning still syncs before each answer. As installed, one thread stores a queue's
// messages, with a sync for each; without it, producers that wait share syncs. And a sync
// is quicker in a journal whose blocks have been written before.
var kahaDBTuning = []string{`concurrentStoreAndDispatchQueues="false"`, `preallocationStrategy="zeros"`}
