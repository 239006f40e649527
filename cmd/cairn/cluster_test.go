//go:build unix

package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/conformance/peers"
	"github.com/cairnmq/cairn/internal/localcluster"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestAClusterIsOperatedAndRecovered(t *testing.T) {
	nodes := must(localcluster.Start(func(int) cairn.Config {
		return cairn.Config{
			DataDir: t.TempDir(), HTTPAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
			Cluster: cairn.ClusterConfig{ElectionTimeout: 3 * time.Second}, // so that only the test changes the leader
		}
	}))
	defer nodes.Close()
	sh := testBroker{nodes.Nodes[1], newShell(t)}.as("guest:guest")
	must(peers.AwaitWhole(t.Context(), nodes.Nodes[1].HTTPAddr()))
	sh.run("cluster").has("NODE ROLE STATE LAG ADDRESS VERSION FORMAT", " "+cairn.Version+" 2", "a leader reachable 0 127.0.0.1:", "c follower reachable")
	sh.run("send", "orders", "kept")

	sh.run("cluster", "handover", "c").is("node c leads\n")
	if got := parsed[api.Cluster](sh.run("cluster", "status", "--json")); got.Leader != "c" {
		t.Errorf("after the handover: %+v", got)
	}
	sh.try("cluster", "handover", "z").exits(exit.NotFound, `no node "z"`)
	sh.try("cluster", "remove", "c").exits(exit.Failed, "handover")
	sh.try("cluster", "add", "d", "no-port").exits(exit.Usage, "HOST:PORT")
	sh.run("cluster", "add", "d", fmt.Sprint("127.0.0.1:", must(peers.LastingPorts(1))))
	sh.run("cluster").has("d invited unreachable")
	sh.try("cluster", "handover", "d").exits(exit.Failed, "cannot lead")
	sh.run("cluster", "remove", "d")
	sh.run("cluster").lacks("invited")

	local, data, single := newShell(t), nodes.Configs[2].DataDir, filepath.Join(t.TempDir(), "single")
	local.try("cluster", "recover", "--data", data, "--to", single).exits(exit.Failed, "locked")
	check(t, nodes.Close())
	local.run("check", "--data", data).has("is whole: 1 message in 1 queue")
	local.try("check", "--data", data, "--salvage", single).exits(exit.Usage, "cluster recover")
	local.try("cluster", "recover", "--data", data).exits(exit.Usage, "--to")
	local.try("cluster", "recover", "--data", t.TempDir(), "--to", single).exits(exit.Failed, "no data of a cluster")
	local.run("cluster", "recover", "--data", data, "--to", single).has("recovered up to term")
	startBroker(t, cairn.Config{DataDir: single}).run("receive", "orders").is("kept")

	tables := must(filepath.Glob(filepath.Join(data, "cluster", "data-*", "state", "*.sst")))
	check(t, os.Truncate(tables[len(tables)-1], 10))
	local.try("check", "--data", data).exits(exit.Unhealthy, "empty the folder")
}

func TestASingleBrokerIsAClusterOfOneThatCannotChange(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.run("cluster").has("leader reachable")
	b.try("cluster", "handover").exits(exit.Failed, "not in a cluster")
}

func TestSIGTERMEndsTheWaitForACluster(t *testing.T) {
	port := must(peers.LastingPorts(2))
	p := launchServe(t, t.TempDir(), []string{"CAIRN_CLUSTER_SECRET=short"},
		"--node", "a", "--peers", fmt.Sprintf("a=127.0.0.1:%d,b=127.0.0.1:%d", port, port+1))
	p.await("the cluster secret is short")
	p.signal(syscall.SIGTERM, "stopped while waiting")
	check(t, p.cmd.Wait())
}
