package main

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

const tenant, tenantRate = "tenant", 1000

// quotaScenario measures `durable` beside another vhost's steady publisher: once when all
// of its messages are refused, and once when they are stored.
func quotaScenario() scenario {
	sides := []side{{cairn, "Cairn, beside a full vhost", []string{"--label=full"}}, {cairn, "Cairn, beside one with room", nil}}
	return scenario{"full-vhost", true, sides, besideTenant}
}

func besideTenant(ctx context.Context, t *trial) (figures, error) {
	limit := 1 << 40
	if len(t.flags) > 0 {
		limit = 100 * kibibyte
	}
	_, err := t.request(ctx, http.MethodPut, "/api/vhosts/"+tenant, "{}")
	_, limitErr := t.request(ctx, http.MethodPut, "/api/vhost-limits/"+tenant+"/max-bytes", `{"value": `+strconv.Itoa(limit)+"}")
	if err := errors.Join(err, limitErr, t.awaitQuiet(ctx)); err != nil {
		return nil, err
	}
	r := newRig(ctx, t, t.limit+t.duration)
	defer r.close()
	c, err := r.connect(tenant)
	if err == nil {
		err = errors.Join(c.declare(work, nil), c.Confirm(false))
	}
	if err != nil {
		return nil, err
	}
	stopped := make(chan error, 1)
	sending, stop := context.WithCancel(ctx)
	go func() { stopped <- r.trickle(sending, c) }()
	report, err := t.perfNow(ctx, "durable", "--duration="+t.duration.String())
	stop()
	if err := errors.Join(err, <-stopped); err != nil {
		return nil, err
	}
	return report.rateFigures(), nil
}

// trickle sends about tenantRate messages a second until ctx ends.
func (r *rig) trickle(ctx context.Context, c *client) (err error) {
	const steps = 100
	for err == nil && pause(ctx, time.Second/steps) == nil {
		err = errors.Join(c.send(work, tenantRate/steps, r.plain(kibibyte)), c.socket.flush())
	}
	return err
}
