package catalog

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/fault"
)

// ClusterName is the global parameter that names the broker to operators. The others
// are values that tools keep here, and mean nothing to the broker.
const ClusterName = "cluster_name"

// GlobalParameters gives their values, by name.
func (c *Catalog) GlobalParameters() map[string]json.RawMessage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.globals)
}

// ClusterName gives "" if none has been set.
func (c *Catalog) ClusterName() (name string) {
	_ = json.Unmarshal(c.GlobalParameters()[ClusterName], &name) // it may be absent
	return name
}

// PutGlobalParameter sets a global parameter to a JSON value.
func (ch *Change) PutGlobalParameter(name string, value json.RawMessage) (created bool, err error) {
	c := ch.c
	if name == ClusterName {
		var text string
		_ = json.Unmarshal(value, &text) // what is no string is refused as an empty one
		err = checkName("cluster", text)
	}
	if err := cmp.Or(err, checkName("parameter", name), c.requireFormat2("a global parameter")); err != nil {
		return false, err
	}
	created = c.globals[name] == nil
	return created, save(c.broker, core.DocumentGlobal, c.globals, name, &value)
}

// DeleteGlobalParameter deletes a global parameter.
func (ch *Change) DeleteGlobalParameter(name string) error {
	c := ch.c
	if c.globals[name] == nil {
		return fault.New(fault.NotFound, "there is no global parameter %q", name)
	}
	return save(c.broker, core.DocumentGlobal, c.globals, name, nil)
}
