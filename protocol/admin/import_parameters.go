package admin

import (
	"slices"

	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// clusterLabels are the global parameters that only describe a RabbitMQ cluster.
var clusterLabels = []string{"internal_cluster_id", "cluster_tags", "imported_definition_hash_value"}

func (im *importer) globalParameter(e *entry) error {
	var p api.GlobalParameter
	if err := decodeWith(e.raw, &p, "value"); err != nil {
		return err
	}
	_, err := im.change.PutGlobalParameter(p.Name, p.Value)
	return err
}

func (im *importer) parameter(e *entry) error {
	var p api.Parameter
	if err := decodeWith(e.raw, &p, "value"); err != nil {
		return err
	}
	if p.Vhost = e.Vhost; p.Component == api.ComponentShovel {
		return im.shovel(e, &p)
	}
	return im.storeParameter(im.change, &p)
}

// movesOrBounds is the risk of a skipped parameter. That of an unknown plugin has none.
func movesOrBounds(e *entry) bool {
	return slices.Contains([]string{
		api.ComponentShovel, api.ComponentOperatorPolicy, api.ComponentLimits, "federation-upstream", "federation-upstream-set",
	}, e.Component)
}

// shovel makes a stopped bridge. The shovel that was exported may still be running,
// and an address such as localhost may mean another broker from here.
func (im *importer) shovel(e *entry, p *api.Parameter) error {
	if !im.target.HasVhost(p.Vhost) {
		return notFound("there is no vhost %q", p.Vhost)
	}
	prepared, err := im.prepareShovel(im.target, p)
	if err != nil {
		return err
	}
	name, created := p.Name, true
	if im.target == im.broker { // a rehearsal has no bridges
		if name, created, err = im.opts.Bridges.PutShovel(prepared.origin, prepared.definition, false); err != nil {
			return err
		}
	}
	if created {
		im.note(e, "it is the bridge %q, which is stopped: check its addresses, and start it once the old shovel is gone", name)
	}
	if prepared.notes != "" {
		im.note(e, "%s", prepared.notes)
	}
	return nil
}

// limits adds those that stand in the entry of a user or vhost. To go on without them
// would let their owner take more than the file says.
func (im *importer) limits(e *entry, edit func(string, catalog.QuotaEdit) error) {
	var owner struct {
		Limits api.Limits `json:"limits"`
	}
	err := decode(e.raw, &owner)
	if err == nil && len(owner.Limits) > 0 {
		err = edit(e.Name, catalog.QuotaEdit{Set: quotaOf(owner.Limits)})
	}
	if err != nil {
		im.skip(e, "it is imported without its limits: "+err.Error(), true)
	}
}
