package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn"
)

// serveFlags are the flags that override a setting of the same name.
var serveFlags = []struct {
	name, help string
	field      func(*cairn.Config) *string
}{
	{"data", "the `folder` that holds the messages", func(c *cairn.Config) *string { return &c.DataDir }},
	{"amqp", "the `host:port` for AMQP 0-9-1 and 1.0, or off", func(c *cairn.Config) *string { return &c.AMQPAddr }},
	{"stomp", "the `host:port` for STOMP and OpenWire, or off", func(c *cairn.Config) *string { return &c.STOMPAddr }},
	{"openwire", "the `host:port` for OpenWire alone, or off; auto is 127.0.0.1:61616 if that is free and --stomp is the default", func(c *cairn.Config) *string { return &c.OpenWireAddr }},
	{"http", "the `host:port` for the console, the API, metrics and WebSocket, or off", func(c *cairn.Config) *string { return &c.HTTPAddr }},
	{"node", "this node's `name` in a cluster", func(c *cairn.Config) *string { return &c.Node }},
	{"peers", "every node of the cluster, as `name=host:port,...`", func(c *cairn.Config) *string { return &c.Peers }},
	{"log-level", "the lowest `level` to log: debug, info, warn or error", func(c *cairn.Config) *string { return &c.Log.Level }},
	{"log-format", "the `format` of the log: text or json", func(c *cairn.Config) *string { return &c.Log.Format }},
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker until SIGTERM or SIGINT.
SIGHUP and "cairn reload" make it read its configuration again.

Each flag is also an environment variable (CAIRN_DATA, CAIRN_LOG_LEVEL, ...) and
a key in the configuration file. A flag beats the environment, which beats the file.

With no users configured, guest/guest works from this machine only.
CAIRN_USER and CAIRN_PASSWORD create an administrator in its place.

A cluster's node needs --node, --peers and CAIRN_CLUSTER_SECRET.
CAIRN_PASSWORD_FILE and CAIRN_CLUSTER_SECRET_FILE name files that hold those secrets.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd) },
	}
	addServeFlags(cmd)
	cmd.Flags().String("config", "", "a TOML configuration `file`")
	cmd.Flags().String("pprof", "", "a loopback `host:port` on which to serve Go's profiles")
	cmd.Flags().SortFlags = false
	return cmd
}

func addServeFlags(cmd *cobra.Command) {
	defaults := cairn.DefaultConfig()
	for _, f := range serveFlags {
		cmd.Flags().String(f.name, *f.field(&defaults), f.help)
	}
}

// readConfig lays the environment over the file, and serve's flags over both.
func readConfig(cmd *cobra.Command) (cairn.Config, error) {
	override := func(config *cairn.Config) error {
		err := config.ApplyEnvironment(os.Getenv)
		for _, f := range serveFlags {
			if flag := cmd.Flag(f.name); flag.Changed {
				*f.field(config) = flag.Value.String()
			}
		}
		return err
	}
	if path := flagOrVariable(cmd, "config"); path != "" {
		return cairn.LoadConfigWith(path, override)
	}
	config := cairn.DefaultConfig()
	err := override(&config)
	return config, err
}

func serve(cmd *cobra.Command) error {
	// Caught from the start, so that a signal during recovery is a clean stop too.
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	defer signal.Stop(hangUp)

	config, err := readConfig(cmd)
	if err != nil {
		return err
	}
	log, err := config.Log.NewLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	config.Logger = log
	paceCollector()
	if addr := flagOrVariable(cmd, "pprof"); addr != "" {
		stopProfiles, err := serveProfiles(addr)
		if err != nil {
			return err
		}
		defer func() { _ = stopProfiles() }() // the process is ending
	} else {
		runtime.MemProfileRate = 0 // nobody could read the samples
	}
	broker, err := cairn.StartContext(ctx, config)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		log.Info("stopped while waiting for the cluster")
		return nil
	} else if err != nil {
		return err
	}
	broker.SetConfigSource(func() (cairn.Config, error) { return readConfig(cmd) })
	warnOfUnknownVariables(cmd, log)
	for {
		select {
		case <-hangUp:
			_ = broker.ReloadFromSource() // it logs a failure
		case <-ctx.Done():
			log.Info("stopping", "reason", context.Cause(ctx))
			return broker.Close()
		case <-broker.Done():
			if config.Node != "" { // which has more reasons, and each says what to do
				return fmt.Errorf("node %s has stopped: %w", config.Node, broker.Close())
			}
			return fmt.Errorf("stopped because the store failed: %w; check the disk, then start again", broker.Close())
		}
	}
}
