// Command peer runs RabbitMQ, ActiveMQ or NATS on loopback until it is interrupted:
//
//	go run ./conformance/peers/peer [-dir DIR] [-port PORT] rabbitmq|activemq|nats
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/cairnmq/cairn/conformance/peers"
)

func main() {
	var o peers.Options
	flag.StringVar(&o.Dir, "dir", "", "folder for the broker's data and log (default: a temporary one)")
	flag.IntVar(&o.Port, "port", 0, "first of the broker's ports (default: free ones)")
	flag.Parse()
	if err := run(flag.Args(), o); err != nil {
		fmt.Fprintln(os.Stderr, "peer:", err)
		os.Exit(1)
	}
}

var starters = map[string]func(context.Context, peers.Options, ...string) (*peers.Broker, error){
	"rabbitmq": peers.StartRabbitMQ, "activemq": peers.StartActiveMQ, "nats": peers.StartNATS,
}

func run(args []string, o peers.Options) (err error) {
	if len(args) != 1 || starters[args[0]] == nil {
		return errors.New("usage: peer [-dir DIR] [-port PORT] rabbitmq|activemq|nats")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if o.Dir == "" {
		if o.Dir, err = os.MkdirTemp("", "cairn-peer-"); err != nil {
			return err
		}
		defer func() {
			if err == nil { // after a failure the log is wanted
				err = os.RemoveAll(o.Dir)
			}
		}()
	}
	b, err := starters[args[0]](ctx, o)
	if err != nil {
		return err
	}
	fmt.Printf("%s is running as process %d; Ctrl-C stops it. Log: %s\n", b.Name, b.PID(), b.LogPath())
	if b.NATSAddr != "" {
		fmt.Println(b.NATSURL())
	} else {
		fmt.Println(b.STOMPURL())
	}
	if b.AMQPAddr != "" {
		fmt.Printf("%s\nhttp://%s\n%s\n", b.AMQPURL(), b.HTTPAddr, b.WebSocketURL)
	}
	<-ctx.Done()
	return b.Stop()
}
