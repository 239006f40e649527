package perf

import (
	"fmt"
	"strings"
	"time"
)

// Shape is the plot of a run.
type Shape uint8

// The shapes.
const (
	Stream      Shape = iota // publishers and consumers work at the same time
	Fanout                   // a stream in which every queue gets every message
	Transaction              // each consumer takes one message, sends one to the next queue, acks and commits
	Backlog                  // the queues are filled, then drained
	Idle                     // consumers wait for Duration, then Count messages show that they are alive
)

// Workload is the load that a run applies.
type Workload struct {
	Name, Summary string
	Shape         Shape
	STOMP         bool // it is defined for STOMP alone

	Duration time.Duration // how long to publish; 0 is until Count is reached
	Count    uint64        // how many messages to publish; 0 is until Duration is over
	Rate     int           // messages a second, over all publishers; 0 is as fast as possible

	Size       int
	Persistent bool
	Priorities int // messages take the priorities below this in turn; 0 sends none

	Queues     int
	Bindings   int  // if not 0, messages go through a topic exchange that has so many
	Publishers int  // each sends to all queues in turn
	Consumers  int  // for each queue
	Multiplex  bool // a consumer takes from all queues, over one connection
	InFlight   int  // unconfirmed messages for each publisher; 0 asks for no confirms
	Batch      int  // if not 0, publishers commit this many messages at a time, in place of confirms
	Prefetch   int  // 0 is auto-ack
}

// Workloads returns the standard workloads.
func Workloads() []Workload {
	durable := Workload{
		Duration: 5 * time.Second, Size: 1024, Persistent: true,
		Queues: 1, Publishers: 1, Consumers: 1, InFlight: 1000, Prefetch: 1000,
	}
	variant := func(name, summary string, change func(*Workload)) Workload {
		w := durable
		w.Name, w.Summary = name, summary
		change(&w)
		return w
	}
	transient := func(w *Workload) { w.Size, w.Persistent, w.InFlight, w.Prefetch = 16, false, 0, 0 }
	return []Workload{
		variant("transient", "16 B transient messages, no confirms, auto-ack", transient),
		variant("durable", "1 KiB persistent messages, 1,000 confirms in flight, acks", func(*Workload) {}),
		variant("durable-small", "durable, with 16 B messages", func(w *Workload) { w.Size = 16 }),
		variant("sync", "32 publishers that wait for each confirm, 4 consumers", func(w *Workload) {
			w.Publishers, w.InFlight, w.Consumers = 32, 1, 4
		}),
		variant("tx", "8 workers that take one, send one, ack and commit", func(w *Workload) {
			w.Shape, w.Queues, w.Consumers, w.Prefetch = Transaction, 2, 4, 10
		}),
		variant("batch", "durable, sent in transactions of 100 messages", func(w *Workload) { w.Batch = 100 }),
		variant("fanout", "durable, to 10 queues at once; counts deliveries", func(w *Workload) { w.Shape, w.Queues = Fanout, 10 }),
		variant("stomp-transient", "transient, over STOMP", func(w *Workload) { transient(w); w.STOMP = true }),
		variant("stomp-durable", "durable, over STOMP: a receipt and an ACK for each message", func(w *Workload) { w.STOMP = true }),
		variant("latency", "1,000 persistent messages a second, timed until their confirms", func(w *Workload) { w.Rate = 1000 }),
		variant("backlog", "1 million persistent messages of 1 KiB, queued and then drained", func(w *Workload) {
			w.Shape, w.Duration, w.Count = Backlog, 0, 1_000_000
		}),
		variant("idle", "5,000 connections, each with a waiting consumer", func(w *Workload) {
			transient(w)
			w.Shape, w.Consumers, w.Count = Idle, 5000, 5000
		}),
	}
}

// Find returns the standard workload of that name.
func Find(name string) (Workload, error) {
	var names []string
	for _, w := range Workloads() {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("there is no workload %q: choose one of %s", name, strings.Join(names, ", "))
}

// copies is the number of deliveries that one published message is due.
func (w *Workload) copies() int {
	if w.Shape == Fanout {
		return w.Queues
	}
	return 1
}

// senders is the number of connections that number their messages.
func (w *Workload) senders() int {
	if w.Shape == Transaction {
		return w.Publishers + w.Queues*w.Consumers
	}
	return w.Publishers
}
