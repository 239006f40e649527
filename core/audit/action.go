package audit

import (
	"slices"
	"strings"
)

// Action says what was done, as "thing.verb". Its values are stored, and so do not change.
type Action string

var actions []Action

func define(a Action) Action {
	actions = append(actions, a)
	return a
}

// The actions. docs/audit.md describes them.
var (
	QueueDeclare    = define("queue.declare")
	QueueDelete     = define("queue.delete")
	QueuePurge      = define("queue.purge")
	QueueReplay     = define("queue.replay")
	QueueDeliverNow = define("queue.deliver-now")
	QueueGet        = define("queue.get")
	QueueBrowse     = define("queue.browse")
	QueueConsume    = define("queue.consume")
	TraceRead       = define("trace.read")
	ReaderDelete    = define("reader.delete")
	ExchangeDeclare = define("exchange.declare")
	ExchangeDelete  = define("exchange.delete")
	BindingAdd      = define("binding.add")
	BindingDelete   = define("binding.delete")
	XACommit        = define("xa.commit")
	XARollback      = define("xa.rollback")

	VhostSet         = define("vhost.set")
	VhostDelete      = define("vhost.delete")
	UserSet          = define("user.set")
	UserDelete       = define("user.delete")
	PermissionSet    = define("permission.set")
	PermissionDelete = define("permission.delete")
	LimitSet         = define("limit.set")
	LimitDelete      = define("limit.delete")
	PolicySet        = define("policy.set")
	PolicyDelete     = define("policy.delete")
	ParameterSet     = define("parameter.set")
	ParameterDelete  = define("parameter.delete")
	ParameterRead    = define("parameter.read")
	BridgeSet        = define("bridge.set")
	BridgeDelete     = define("bridge.delete")
	BridgeStart      = define("bridge.start")
	BridgeStop       = define("bridge.stop")
	BridgeOpen       = define("bridge.open")
	ConnectionClose  = define("connection.close")
	NodeAdd          = define("node.add")
	NodeRemove       = define("node.remove")
	Handover         = define("cluster.handover")
	Import           = define("definitions.import")
	Export           = define("definitions.export")
	Backup           = define("store.backup")
	Reload           = define("configuration.reload")

	AccessRefused = define("access.refused")
	LoginFailed   = define("login.failed")
)

// Actions lists them all.
func Actions() []Action { return slices.Clone(actions) }

// Is says whether a name is the action's, or that of its thing or its verb.
func (a Action) Is(name string) bool {
	thing, verb, _ := strings.Cut(string(a), ".")
	return name == string(a) || name == thing || name == verb
}
