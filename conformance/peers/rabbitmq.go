package peers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// RabbitMQVersion is the release that StartRabbitMQ installs.
const RabbitMQVersion = "4.2.5"

const (
	rabbitPorts   = 6
	rabbitServer  = "lib/rabbitmq/sbin/rabbitmq-server"
	rabbitPlugins = "[rabbitmq_management, rabbitmq_shovel, rabbitmq_shovel_management, rabbitmq_stomp, rabbitmq_web_stomp].\n"
)

// StartRabbitMQ starts RabbitMQ and waits until it listens. Its ports are, in
// order: AMQP, STOMP, HTTP, WebSocket and two of Erlang's. Each setting is one
// more line of rabbitmq.conf.
func StartRabbitMQ(ctx context.Context, o Options, settings ...string) (*Broker, error) {
	n, err := prepareRabbitMQ(ctx, o, settings)
	if err != nil {
		return nil, err
	}
	return n.start(ctx)
}

func prepareRabbitMQ(ctx context.Context, o Options, settings []string) (*rabbitNode, error) {
	prefix, err := installRabbitMQ(ctx)
	if err != nil {
		return nil, err
	}
	b, ports, err := prepare("RabbitMQ", o, rabbitPorts)
	if err != nil {
		return nil, err
	}
	b.AMQPAddr, b.STOMPAddr, b.HTTPAddr = loopback(ports[0]), loopback(ports[1]), loopback(ports[2])
	b.WebSocketURL = "ws://" + loopback(ports[3]) + "/ws"

	config := append([]string{
		"listeners.tcp.1 = " + b.AMQPAddr,
		"stomp.listeners.tcp.1 = " + b.STOMPAddr,
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + strconv.Itoa(ports[2]),
		"web_stomp.tcp.ip = 127.0.0.1",
		"web_stomp.tcp.port = " + strconv.Itoa(ports[3]),
		"distribution.listener.interface = 127.0.0.1",
	}, settings...)
	node := &rabbitNode{Broker: b, name: "peer", prefix: prefix, distributionPort: ports[4], mapperPort: ports[5]}
	if err := os.WriteFile(node.file("rabbitmq.conf"), []byte(strings.Join(config, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	if err := os.WriteFile(node.file("enabled_plugins"), []byte(rabbitPlugins), 0o600); err != nil {
		return nil, err
	}
	b.launch = node.run
	return node, nil
}

type rabbitNode struct {
	*Broker
	name, prefix                 string
	distributionPort, mapperPort int
	sharesMapper                 bool // another node runs it
}

func (n *rabbitNode) file(name string) string { return filepath.Join(n.dir, name) }

func (n *rabbitNode) environment() []string {
	return append(os.Environ(),
		"PATH="+filepath.Join(n.prefix, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"),
		"HOME="+n.dir, // for Erlang's cookie
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT="+strconv.Itoa(n.mapperPort),
		// The data belongs to the node's name, so the name does not depend on the ports.
		"RABBITMQ_NODENAME="+n.name+"@localhost",
		"RABBITMQ_DIST_PORT="+strconv.Itoa(n.distributionPort),
		"RABBITMQ_CONFIG_FILE="+n.file("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+n.file("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+n.DataDir,
		"RABBITMQ_LOG_BASE="+n.file("log"),
		"RABBITMQ_PID_FILE="+n.file("pid"),
	)
}

func (n *rabbitNode) run(ctx context.Context) (err error) {
	// Without a port mapper to find, Erlang starts one as a daemon that outlives the broker.
	mapper := &process{}
	if !n.sharesMapper {
		if mapper, err = spawn(n.LogPath(), n.environment(), filepath.Join(n.prefix, "bin", "epmd")); err != nil {
			return err
		}
		n.helper = mapper
	}
	if err := mapper.awaitPorts(ctx, loopback(n.mapperPort)); err != nil {
		return err
	}
	if n.server, err = spawn(n.LogPath(), n.environment(), filepath.Join(n.prefix, rabbitServer)); err != nil {
		return err
	}
	if err := n.server.awaitPorts(ctx, n.AMQPAddr, n.STOMPAddr, n.HTTPAddr); err != nil {
		return err
	}
	// The child is a shell script; the Erlang machine under it writes its own id.
	text, err := os.ReadFile(n.file("pid"))
	if err != nil {
		return err
	}
	n.pid, err = strconv.Atoi(strings.TrimSpace(string(text)))
	return err
}

// installRabbitMQ returns the conda prefix that holds RabbitMQ, creating it if need be.
func installRabbitMQ(ctx context.Context) (string, error) {
	prefix, err := cacheFolder("rabbitmq")
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(prefix, rabbitServer)); err == nil {
		return prefix, nil
	}
	err = install(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--channel", "conda-forge", "rabbitmq-server="+RabbitMQVersion)
	if err != nil {
		return "", fmt.Errorf("cannot install RabbitMQ, which needs micromamba on the PATH and access to conda-forge: %w", err)
	}
	return prefix, nil
}
