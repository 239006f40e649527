// Package peers runs brokers as child processes on loopback: RabbitMQ, ActiveMQ
// and NATS, which Cairn is compared with, and a built cairn binary. A peer
// that is missing is installed on first use.
//
// A Broker belongs to the goroutine that started it. The package serves the
// project's tests and benchmarks and is not offered as Go API.
package peers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Options says where a broker runs.
type Options struct {
	// Dir holds the broker's configuration, data and log. It is created if need be.
	Dir string
	// Port is the first of up to six consecutive ports. Zero picks free ones.
	Port int
}

// Broker is a running broker. Log in as guest with the password guest.
// An address is empty if the broker does not speak that protocol.
type Broker struct {
	Name         string
	AMQPAddr     string
	AMQPSAddr    string
	STOMPAddr    string
	OpenWireAddr string
	NATSAddr     string
	HTTPAddr     string
	WebSocketURL string
	// CAFile is what a client of AMQPSAddr must trust.
	CAFile string
	// DataDir holds the broker's messages and none of its logs.
	DataDir string

	dir    string
	launch func(context.Context) error // starts the processes and sets pid
	pid    int
	server *process
	helper *process // RabbitMQ's port mapper
}

// PID returns the id of the process that does the broker's work, or 0 while it is stopped.
func (b *Broker) PID() int { return b.pid }

// AMQPURL returns the AMQP address with the login.
func (b *Broker) AMQPURL() string { return "amqp://guest:guest@" + b.AMQPAddr + "/" }

// STOMPURL returns the STOMP address with the login.
func (b *Broker) STOMPURL() string { return "stomp://guest:guest@" + b.STOMPAddr }

// NATSURL returns the NATS address with the login.
func (b *Broker) NATSURL() string { return "nats://guest:guest@" + b.NATSAddr }

// LogPath returns the file that collects the broker's output.
func (b *Broker) LogPath() string { return filepath.Join(b.dir, "out.log") }

// Stop shuts the broker down cleanly and waits for it. A stopped broker is no error.
func (b *Broker) Stop() error { return b.end(syscall.SIGTERM) }

// Kill ends the broker with SIGKILL and waits for it. A stopped broker is no error.
func (b *Broker) Kill() error { return b.end(syscall.SIGKILL) }

// Restart starts the broker again with the same data and addresses, stopping
// it first if it is running.
func (b *Broker) Restart(ctx context.Context) error {
	if err := b.Stop(); err != nil {
		return err
	}
	if err := b.launch(ctx); err != nil {
		return errors.Join(fmt.Errorf("%s did not start (see %s): %w", b.Name, b.LogPath(), err), b.Stop())
	}
	return nil
}

// TimeFirstStart deletes the broker's data, and says how long it then takes to start.
func (b *Broker) TimeFirstStart(ctx context.Context) (time.Duration, error) {
	if err := errors.Join(b.Stop(), os.RemoveAll(b.DataDir)); err != nil {
		return 0, err
	}
	began := time.Now()
	err := b.Restart(ctx)
	return time.Since(began), err
}

func (b *Broker) end(signal syscall.Signal) error {
	var err error
	if b.server != nil {
		err = b.server.end(b.pid, signal)
	}
	if b.helper != nil {
		err = errors.Join(err, b.helper.end(0, syscall.SIGKILL))
	}
	b.server, b.helper, b.pid = nil, nil, 0
	return err
}

func (b *Broker) start(ctx context.Context) (*Broker, error) {
	if err := b.Restart(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// prepare creates the broker's folder and chooses its ports.
func prepare(name string, o Options, portCount int) (*Broker, []int, error) {
	if o.Dir == "" {
		return nil, nil, fmt.Errorf("%s needs a folder: set Options.Dir", name)
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, nil, err
	}
	ports, err := freePorts(o.Port, portCount)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot have its ports, choose others: %w", name, err)
	}
	return &Broker{Name: name, dir: dir, DataDir: filepath.Join(dir, "data")}, ports, nil
}

// freePorts checks n ports from first, or chooses them if first is 0.
func freePorts(first, n int) (ports []int, err error) {
	if first == 0 {
		first, err = LastingPorts(n)
	} else {
		err = checkFree(first, n)
	}
	for i := range n {
		ports = append(ports, first+i)
	}
	return ports, err
}

// checkFree knocks, and does not listen: a process that is being started at that
// moment would keep the port for a little longer.
func checkFree(first, n int) error {
	for port := first; port < first+n; port++ {
		if c, err := net.Dial("tcp", loopback(port)); err == nil {
			return errors.Join(fmt.Errorf("port %d is already in use", port), c.Close())
		}
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// direct returns the launcher of a broker that is one process, ready once addr is open.
func (b *Broker) direct(env []string, addr, program string, args ...string) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		if b.server, err = spawn(b.LogPath(), env, program, args...); err != nil {
			return err
		}
		b.pid = b.server.cmd.Process.Pid
		return b.server.awaitPorts(ctx, addr)
	}
}
