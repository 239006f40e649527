package openwire

import (
	"testing"

	"github.com/cairnmq/cairn/openwire/wire"
)

func TestAPoisonAcksCauseIsWhatTheApplicationThrew(t *testing.T) {
	const limit, policy = "Delivery[7] exceeds redelivery policy limit", ":RedeliveryPolicy {destination = null, maximumRedeliveries = 6}"
	for text, want := range map[string]string{
		limit + policy + ", cause:com.shop.Bad: {a}, cause:b": "com.shop.Bad: {a}, cause:b",
		limit + policy + ", cause:null":                       limit + policy + ", cause:null",
		limit + policy:                                        limit + policy,
		"any other text":                                      "any other text",
		"":                                                    "java.lang.Throwable",
	} {
		if got := causeOf(wire.Exception{Class: wire.Text("java.lang.Throwable"), Message: wire.Text(text)}); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
