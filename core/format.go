package core

import (
	"cmp"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/persist"
)

// Format gives the version of storage that the broker writes.
func (b *Broker) Format() persist.Format { return cmp.Or(b.formatOf, b).store.Format() }

// RequireFormat refuses a feature that stores something in format f while the
// cluster has a node that may not read it. Once it has given nil, it always does.
func (b *Broker) RequireFormat(f persist.Format, feature string) error {
	if current := b.Format(); current < f {
		return fault.New(fault.WrongState, "%s: that needs every node of the cluster upgraded, so that it can write format %d in place of %d; "+
			"`cairn cluster` shows the nodes that are older or down", feature, f, current)
	}
	return nil
}

// checkSettingsFormat refuses the settings that need newer records, while an older node could lead.
func (b *Broker) checkSettingsFormat(given props.Table) error {
	for _, name := range [...]string{settings.LastValueKey, settings.TraceWindow} {
		if _, found := given.Get(name); found {
			return b.RequireFormat(persist.Format2, "the setting "+name)
		}
	}
	return nil
}
