package main

import (
	"cmp"
	"strings"
)

// In a side's flags, these stand for what is known only once its broker runs.
const (
	amqpURL     = "{amqp}"
	amqpsURL    = "{amqps}"
	amqp10URL   = "{amqp10}"
	stompURL    = "{stomp}"
	openWireURL = "{openwire}"
	natsURL     = "{nats}"
	followerURL = "{follower}" // the AMQP address of a node that does not lead
	caFile      = "{ca}"
)

func (t *trial) marks() *strings.Replacer {
	b := t.broker
	pairs := []string{
		amqpURL, b.AMQPURL(),
		amqpsURL, "amqps://" + b.AMQPSAddr,
		amqp10URL, "amqp10://" + b.AMQPAddr,
		stompURL, b.STOMPURL(),
		openWireURL, "openwire://" + cmp.Or(b.OpenWireAddr, b.STOMPAddr),
		natsURL, b.NATSURL(),
		caFile, b.CAFile,
	}
	if len(t.followers) > 0 {
		pairs = append(pairs, followerURL, t.followers[0].AMQPURL())
	}
	return strings.NewReplacer(pairs...)
}
