package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errConnectionLost = errors.New("the connection or its channel has closed")

// client is an AMQP connection with one channel, for one goroutine. Its publishes,
// acks and nacks wait in a buffer until it next waits for the broker, so that the
// broker gets the same batches however fast either of them is.
type client struct {
	*amqp.Channel
	socket     *socket
	deliveries chan amqp.Delivery // of all its consumers
	closed     chan struct{}
	why        error // set before closed is closed
	consumers  int
}

// socket can put off writes, and stop reading.
type socket struct {
	net.Conn
	buffering atomic.Bool
	reading   sync.Mutex // held while the client is to read nothing

	mu     sync.Mutex
	writer *bufio.Writer
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.reading.Lock()
	defer s.reading.Unlock()
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.writer.Write(p)
	if err == nil && !s.buffering.Load() {
		err = s.writer.Flush()
	}
	return n, err
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writer.Flush()
}

func (r *rig) connect(vhost string) (*client, error) {
	raw, err := r.dial(r.trial.broker.AMQPAddr)
	if err != nil {
		return nil, err
	}
	c := &client{
		socket:     &socket{Conn: raw, writer: bufio.NewWriterSize(raw, 256*kibibyte)},
		deliveries: make(chan amqp.Delivery, 256), closed: make(chan struct{}), why: errConnectionLost,
	}
	login := []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}
	conn, err := amqp.Open(c.socket, amqp.Config{SASL: login, Vhost: vhost, Locale: "en_US"})
	if err != nil {
		return nil, err
	}
	if c.Channel, err = conn.Channel(); err != nil {
		return nil, err
	}
	closing := c.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		if why := <-closing; why != nil {
			c.why = why
		}
		close(c.closed)
	}()
	return c, nil
}

// drop closes the socket with no goodbye.
func (c *client) drop() { _ = c.socket.Close() }

func (c *client) buffered(write func() error) error {
	c.socket.buffering.Store(true)
	defer c.socket.buffering.Store(false)
	return write()
}

func (c *client) declare(queue string, settings amqp.Table) error {
	_, err := c.QueueDeclare(queue, true, false, false, false, settings)
	return err
}

// ready counts a queue's ready messages, once the broker has stored all that the
// client has sent.
func (c *client) ready(queue string) (int, error) {
	q, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	return q.Messages, err
}

func (c *client) send(queue string, count int, message maker) error {
	return c.publish("", queue, count, message)
}

func (c *client) publish(exchange, key string, count int, message maker) error {
	return c.buffered(func() (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = c.Publish(exchange, key, false, false, message(i))
		}
		return err
	})
}

// fill sends to an empty queue that has no consumer, and waits until all is there.
func (c *client) fill(queue string, count int, message maker) error {
	if err := c.send(queue, count, message); err != nil {
		return err
	}
	n, err := c.ready(queue)
	if err == nil && n != count {
		err = fmt.Errorf("%s has %d messages of %d", queue, n, count)
	}
	return err
}

// consume starts a consumer with this tag. The selector may be empty.
func (c *client) consume(queue, tag, selector string) error {
	var args amqp.Table
	if selector != "" {
		args = amqp.Table{"x-selector": selector}
	}
	deliveries, err := c.Consume(queue, tag, false, false, false, false, args)
	if err != nil {
		return err
	}
	go func() {
		for d := range deliveries {
			select {
			case c.deliveries <- d:
			case <-c.closed:
			}
		}
	}()
	return nil
}

// addConsumers starts consumers of the queue work. Selector may be nil.
func (c *client) addConsumers(count, prefetch int, selector func(i int) string) error {
	err := c.Qos(prefetch, 0, false)
	for i := 0; i < count && err == nil; i++ {
		text := ""
		if selector != nil {
			text = selector(i)
		}
		err = c.consume(work, consumerTag(c.consumers), text)
		c.consumers++
	}
	return err
}

func consumerTag(i int) string { return fmt.Sprint("c", i) }

// handler deals with a delivery. What it writes is buffered.
type handler func(amqp.Delivery) error

func ack(d amqp.Delivery) error     { return d.Ack(false) }
func requeue(d amqp.Delivery) error { return d.Nack(false, true) }
func hold(amqp.Delivery) error      { return nil }

// receive handles count deliveries, and so count must be within the prefetch.
func (c *client) receive(count int, handle handler) error {
	if err := c.socket.flush(); err != nil {
		return err
	}
	return c.buffered(func() error {
		for range count {
			select {
			case d := <-c.deliveries:
				if err := handle(d); err != nil {
					return err
				}
			case <-c.closed:
				return c.why
			}
		}
		return nil
	})
}

// counted adds each delivery to the messages that the rig has moved.
func (r *rig) counted(handle handler) handler {
	return func(d amqp.Delivery) error {
		r.moved++
		return handle(d)
	}
}

// exchanging is the step that sends some messages to the queue work, and handles
// as many.
func (r *rig) exchanging(c *client, count int, message maker, handle handler) step {
	return func() error {
		if err := c.send(work, count, message); err != nil {
			return err
		}
		return c.receive(count, r.counted(handle))
	}
}
