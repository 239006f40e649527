package main

import "fmt"

// wildcardQueues keeps a few messages in each queue, so that all of them wait for the
// consumer's small prefetch.
func wildcardQueues(r *rig, queues int) (step, error) {
	const each = 5
	c, err := r.connectSTOMP("1.2")
	if err != nil {
		return nil, err
	}
	for i := range each * queues {
		c.write("SEND", fmt.Sprint("destination:/queue/w.", i%queues), "persistent:false")
	}
	c.write("SUBSCRIBE", "id:s", "destination:/queue/w.*", "ack:client-individual", "prefetch-count:10")
	return func() error {
		for range batch {
			headers, err := c.expect("MESSAGE")
			if err != nil {
				return err
			}
			r.moved++
			c.write("ACK", "id:"+headers["ack"])
			c.write("SEND", "destination:"+headers["destination"], "persistent:false")
		}
		return nil
	}, nil
}
