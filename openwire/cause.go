package openwire

import (
	"cmp"
	"strings"

	"github.com/cairnmq/cairn/openwire/wire"
)

// causeOf gives the error that a poison ack stands for. Java's client writes some 400
// bytes of its settings first, and only then what the application threw, if anything:
//
//	Delivery[7] exceeds redelivery policy limit:RedeliveryPolicy {...}, cause:com.shop.NoTaxRate: ZZ
//
// The exception alone is an error as other clients name it, which x-stop-on can match.
func causeOf(e wire.Exception) string {
	text := cmp.Or(e.Message.Cut(maxCauseLength).String(), e.Class.Cut(maxCauseLength).String())
	_, rest, _ := strings.Cut(text, ":RedeliveryPolicy {")
	if _, thrown, _ := strings.Cut(rest, "}, cause:"); thrown != "" && thrown != "null" {
		return thrown
	}
	return text
}
