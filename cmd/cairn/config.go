package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
)

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a configuration file without starting the broker",
		Long: `Check a configuration file as serve would read it, with the environment and these
flags laid over it, and its certificates loaded. It opens no port, and leaves the
data folder alone.`,
	}
	check.Flags().String("config", "", "the `file`, if it is not given as FILE (CAIRN_CONFIG)")
	addServeFlags(check)
	return groupCommand("config", "Check a configuration file", localCommand(check, checkConfig))
}

func checkConfig(c *call) error {
	if len(c.args) > 0 {
		if err := c.cmd.Flags().Set("config", c.args[0]); err != nil {
			return err
		}
	}
	path := flagOrVariable(c.cmd, "config")
	if path == "" {
		return exit.Usage.Errorf("there is no file to check: name one, or set CAIRN_CONFIG")
	}
	config, err := readConfig(c.cmd)
	if err != nil {
		return err
	}
	// A file that all nodes share leaves these out. readConfig has checked the rest.
	missing := missingForNode(&config)
	if len(missing) > 0 {
		config.Node, config.Peers, config.Cluster = "", "", cairn.ClusterConfig{}
	}
	if err := config.Check(); err != nil {
		return err
	}
	if len(missing) > 0 {
		c.note("to start, a cluster's node also needs %s", strings.Join(missing, ", "))
	}
	return c.done("%s is valid", path)
}

// missingForNode lists what a configuration that is meant for a cluster lacks.
func missingForNode(config *cairn.Config) (missing []string) {
	if config.Node == "" && config.Peers == "" && config.Cluster == (cairn.ClusterConfig{}) {
		return nil
	}
	for name, value := range map[string]string{"--node": config.Node, "--peers": config.Peers, "CAIRN_CLUSTER_SECRET": config.Cluster.Secret + config.Cluster.SecretFile} {
		if value == "" {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	return missing
}
