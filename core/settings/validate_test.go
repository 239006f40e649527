package settings

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// expect checks that err is a refusal that holds want, or nil if want is empty.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if want == "" && err == nil {
		return
	}
	if want == "" || !fault.KindOf(err).IsPrecondition() || !strings.Contains(err.Error(), want) {
		t.Errorf("%s:\n got %v\nwant %q", what, err, want)
	}
}

func TestBadArgumentsAreRefusedWithNameAndReason(t *testing.T) {
	for _, c := range []struct {
		name   string
		value  any
		reason string
	}{
		{"message-ttl", -1, "{value_negative,-1}"},
		{"message-ttl", "5", `"expected integer, got longstr"`},
		{"message-ttl", 1.0, `"expected integer, got double"`},
		{"message-ttl", int64(MaxDuration + 1), "{value_too_large,315360000001}"},
		{"expires", 0, "{value_zero,0}"},
		{"max-length", props.Void(), `"expected integer, got void"`},
		{"max-priority", 256, "{max_value_exceeded,256}"},
		{"overflow", "spill", "invalid_overflow"},
		{"overflow", 1, "{unacceptable_type,signedint}"},
		{"single-active-consumer", "true", "{unacceptable_type,longstr}"},
		{"dead-letter-routing-key", "k", "routing_key_but_no_dlx_defined"},
		{"dead-letter-exchange", strings.Repeat("x", 256), "it is 256 bytes long"},
		{"queue-type", "river", `"unsupported queue type 'river'": use classic`},
		{"queue-type", "", `"unsupported queue type ''"`},
		{"queue-mode", "eager", `"unsupported queue mode`},
		{"delivery-limit", "3", `"expected integer, got longstr"`},
		{"max-deliveries", -1, "got the value '-1' of type 'signedint': use an integer from 0"},
		{"redelivery-delay", "soon", "got the value 'soon' of type 'longstr': use whole milliseconds"},
		{"redelivery-delay", "-1s", "got the value '-1s'"},
		{"redelivery-delay", "10us", "got the value '10us'"},
		{"dedup-window", "99999d", "got the value '99999d'"},
		{"redelivery-multiplier", 0.5, "got the value '0.5' of type 'double': use a number from 1"},
		{"redelivery-jitter", math.NaN(), "got the value"},
		{"stop-on", props.Array(props.Int32(1)), "{unacceptable_type,signedint}"},
		{"stop-on", strings.Repeat("e,", 300), "it has 301 names"},
		{"error-queue", "q", "a queue cannot be its own error queue"},
		{"error-queue", "", "a queue name cannot be empty"},
		{"error-queue", "amq.errors", "the prefix 'amq.' is reserved"},
		{"error-queue", 1, "{unacceptable_type,signedint}"},
		{"default-priority", 256, "got the value '256'"},
	} {
		expect(t, c.name, Validate("q", "/", table(c.name, c.value)),
			"invalid arg 'x-"+c.name+"' for queue 'q' in vhost '/': "+c.reason)
	}
	expect(t, "exchange type", Validate("q", "/", table("dead-letter-exchange", 1)),
		"invalid type 'signedint' for arg 'x-dead-letter-exchange' in queue 'q' in vhost '/'")
}

func TestDeclarationMayCarryUnknownArgumentsAndStorageHints(t *testing.T) {
	args := table("foo", 1, "ha-policy", "all", "queue-mode", "lazy", "queue-version", 1, "queue-master-locator", "min-masters",
		"message-ttl", props.Int8(0), "redelivery-delay", "15s")
	expect(t, "declaration", Validate("q", "/", args), "")
}

func TestConfigurationRefusesWhatWouldHaveNoEffect(t *testing.T) {
	policy := ValidatePolicy
	entry := func(def props.Table) error { return ValidateConfigured("q", "/", def) }
	for i, c := range []struct {
		check func(props.Table) error
		def   props.Table
		want  string
	}{
		{policy, table("alternate-exchange", "x", "dead-letter-routing-key", "k"), ""},
		{policy, table("alternate-exchange", 1), "invalid setting 'alternate-exchange'"},
		{policy, table("max-delivery", 1), "unknown setting 'max-delivery': the queue settings are consumer-timeout, "},
		{policy, table("queue-mode", "lazy"), ""},
		{policy, table("federation-upstream", "hq"), "unknown setting 'federation-upstream'"},
		{policy, table("expires", "0s"), "invalid setting 'expires': {value_zero,0}"},
		{entry, table("alternate-exchange", "x"), "unknown setting"},
		{entry, table("dead-letter-routing-key", "k"), "routing_key_but_no_dlx_defined"},
		{entry, table("message-ttl", "1 week"), "use whole milliseconds"},
	} {
		expect(t, fmt.Sprint("case ", i), c.check(c.def), c.want)
	}
}

func TestBadTextIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"x-foo", "1", "unknown setting 'foo'"},
		{"x-max-length", "1.5", "invalid arg 'x-max-length': got '1.5': use an integer"},
		{"x-max-length", strings.Repeat("9", 999), "9...': use an integer"},
		{"x-message-ttl", "-5", "{value_negative,-5}"},
		{"x-message-ttl", "1 5", "use whole milliseconds"},
		{"x-transacted", "yes", "use true or false"},
		{"x-redelivery-multiplier", "Inf", "use a number from 1"},
		{"x-redelivery-jitter", "10%", "use a number"},
	} {
		_, err := FromText(c[0], c[1])
		expect(t, c[0], err, c[2])
	}
	if Known("x-foo") || Known("max-length") || !Known("x-max-length") {
		t.Error("Known disagrees with FromText")
	}
}

func TestRedeclare(t *testing.T) {
	declared := func(pairs ...any) Layers { return Layers{Args: table(pairs...)} }
	configured := func(pairs ...any) Layers { return Layers{Configured: table(pairs...)} }
	policy := func(pairs ...any) Layers { return Layers{Policy: table(pairs...)} }
	for name, c := range map[string]struct {
		current Layers
		args    props.Table
		want    string
	}{
		"integer width is ignored":      {declared("expires", 5), table("expires", int64(5)), ""},
		"unknown arguments are ignored": {declared("foo", 1), table("bar", 2), ""},
		"another value": {declared("expires", 5), table("expires", int64(6)),
			"inequivalent arg 'x-expires' for queue 'q' in vhost '/': received '6' but current is '5'"},
		"another type": {declared("expires", 5), table("expires", "5"),
			"received the value '5' of type 'longstr' but current is the value '5' of type 'signedint'"},
		"RabbitMQ's argument left out": {declared("message-ttl", 5), nil, "received none but current is the value '5' of type 'signedint'"},
		"RabbitMQ's argument added": {declared(), table("overflow", "drop-head"),
			"received the value 'drop-head' of type 'longstr' but current is none"},
		"a hint left out":  {declared("queue-mode", "lazy"), nil, "'x-queue-mode'"},
		"a hint repeated":  {declared("queue-mode", "lazy"), table("queue-mode", "lazy"), ""},
		"classic added":    {declared(), table("queue-type", "classic"), ""},
		"classic left out": {declared("queue-type", "classic"), nil, ""},
		"quorum added":     {declared(), table("queue-type", "quorum"), "received 'quorum' but current is 'classic'"},
		"quorum left out":  {declared("queue-type", "quorum"), nil, "received 'classic' but current is 'quorum'"},
		"stream":           {declared(), table("queue-type", "stream"), "received 'stream' but current is 'classic'"},

		"Cairn's setting left out": {declared("max-deliveries", 3), nil, ""},
		"Cairn's setting changed":  {declared("max-deliveries", 3), table("max-deliveries", 4), "received '4' but current is '3'"},
		"Cairn's setting added":    {declared(), table("max-deliveries", 3), "but current is none: set it with a policy"},
		"Cairn's setting is bad":   {declared(), table("max-deliveries", "x"), "invalid arg 'x-max-deliveries'"},
		"spelling is ignored": {
			declared("redelivery-delay", "15s", "error-queue", true, "stop-on", "A,B", "redelivery-jitter", props.Float32(0.1)),
			table("redelivery-delay", 15000, "error-queue", DefaultErrorQueue, "stop-on", "B, A", "redelivery-jitter", 0.1), ""},
		"defaults spelled out": {declared(), table("max-deliveries", 0, "dedup-window", "10m", "reject-on-discard", true), ""},
		"a default that would change the overflow": {
			declared("max-length", 1), table("max-length", 1, "reject-on-discard", true), "'x-reject-on-discard'"},

		"policy and defaults are not compared":  {Layers{Policy: table("message-ttl", 5), Defaults: table("max-length", 1)}, nil, ""},
		"nor is a policy's queue type":          {policy("queue-type", "quorum"), table("queue-type", "classic"), ""},
		"an argument that beats a policy":       {Layers{Args: table("max-deliveries", 3), Policy: table("max-deliveries", 5)}, table("max-deliveries", 3), ""},
		"Cairn's setting that a policy gives":   {policy("max-deliveries", 3), table("max-deliveries", 3), ""},
		"a default that a policy has replaced":  {policy("max-deliveries", 3), table("max-deliveries", 0), "current is none"},
		"RabbitMQ's argument that policy gives": {policy("message-ttl", 5), table("message-ttl", 5), "current is none"},
		"what the adapter implied":              {Layers{Defaults: table("jms-priorities", true)}, table("jms-priorities", true), ""},

		"configured, left out":        {configured("message-ttl", "1s", "queue-type", "quorum"), nil, ""},
		"configured, repeated":        {configured("message-ttl", "1s"), table("message-ttl", 1000), ""},
		"configured, changed":         {configured("max-length", 5), table("max-length", 6), "received '6' but current is '5'"},
		"configured, other type":      {configured("queue-type", "quorum"), table("queue-type", "classic"), "current is 'quorum'"},
		"configured, added":           {configured(), table("max-length", 6), "add it to the queue's entry"},
		"configured, changes nothing": {configured("max-deliveries", 3), table("delivery-limit", 2, "queue-mode", "lazy"), ""},
		"configured, bad value":       {configured(), table("max-length", "x"), "inequivalent arg 'x-max-length'"},
		"arguments before the entry":  {Layers{Args: table("max-length", 9), Configured: table("max-length", 5)}, table("max-length", 9), ""},
	} {
		expect(t, name, CheckRedeclare("q", "/", c.current, c.args), c.want)
	}
}
