package core

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/core/settings"
	"github.com/cairnmq/cairn/core/topology"
	"github.com/cairnmq/cairn/persist"
)

const (
	reservedPrefix = "amq."
	replyPrefix    = "amq.rabbitmq.reply-to."
)

// QueueSpec declares a queue.
type QueueSpec struct {
	Name                           string // if empty, the broker makes one up
	Durable, Exclusive, AutoDelete bool
	Args                           props.Table
	// Defaults are the settings that the adapter implies. Any other source
	// beats them, and a re-declare never compares them.
	Defaults props.Table
}

// QueueStatus answers a declaration.
type QueueStatus struct {
	Name      string
	Ready     int64
	Consumers int
}

const madeUpBytes = 16

func madeUpName(prefix string) string {
	return prefix + base64.RawURLEncoding.EncodeToString(randomBytes(madeUpBytes))
}

// looksMadeUp says whether madeUpName could have put this after its prefix.
func looksMadeUp(text string) bool {
	random, err := base64.RawURLEncoding.DecodeString(text)
	return err == nil && len(random) == madeUpBytes
}

func isMadeUpName(name string) bool {
	random, found := strings.CutPrefix(name, temporaryPrefix)
	return found && looksMadeUp(random)
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// cleanName drops line breaks from a name, as RabbitMQ does.
func cleanName(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return lineBreaks.Replace(name)
	}
	return name
}

func checkNewName(kind, name string) error {
	if strings.HasPrefix(name, reservedPrefix) {
		return fault.New(fault.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
	}
	if len(name) > message.MaxName {
		return fault.New(fault.InvalidName, "a %s's name has at most %d bytes, and this one has %d", kind, message.MaxName, len(name))
	}
	return nil
}

func (c *Client) checkArguments(args props.Table) error {
	limits := c.broker.limits.Load()
	if len(args) > limits.MaxHeaders {
		return fault.New(fault.Limit, "arguments of %d bytes are larger than the limit of %d (max-headers)", len(args), limits.MaxHeaders)
	}
	if err := args.Validate(limits.MaxNesting); err != nil {
		return fault.New(fault.Invalid, "invalid arguments: %v", err)
	}
	return nil
}

func (c *Client) checkQueue(p auth.Permission, name string) error {
	return c.access.Check(p, "queue", name)
}

func (c *Client) checkOwner(q *queueHost) error {
	if q.owner != nil && q.owner != c {
		return q.errLocked()
	}
	return nil
}

func (q *queueHost) errLocked() error {
	return fault.New(fault.Locked, "cannot obtain exclusive access to locked %s. "+
		"Another connection owns it, or this declaration's exclusive flag differs from the first one's", q)
}

// useQueue finds a queue that the client may use, once its earlier work is
// visible.
func (c *Client) useQueue(name string, p auth.Permission) (*queueHost, error) {
	if err := c.Wait(); err != nil {
		return nil, err
	}
	name = cleanName(name)
	q := c.vhost.queue(name)
	if q == nil || !q.reply {
		if err := c.checkQueue(p, name); err != nil {
			return nil, err
		}
	}
	if q == nil {
		return nil, c.vhost.errNoQueue(name)
	}
	return q, c.checkOwner(q)
}

// DeclareQueue creates a queue, or checks that it exists as described.
func (c *Client) DeclareQueue(spec QueueSpec) (QueueStatus, error) {
	q, err := c.declareQueue(spec, true)
	if err != nil {
		return QueueStatus{}, err
	}
	return q.status(), nil
}

// EnsureQueue creates a queue unless one of that name exists, whatever that one
// is like. It gives the name.
func (c *Client) EnsureQueue(spec QueueSpec) (string, error) {
	if c.HasQueue(spec.Name) {
		return spec.Name, nil
	}
	q, err := c.declareQueue(spec, false)
	if err != nil {
		return "", err
	}
	return q.name, nil
}

// HasQueue says whether a queue exists.
func (c *Client) HasQueue(name string) bool {
	if last := c.router.Destinations(); len(last) == 1 && last[0].name == name && !last[0].deleted.Load() {
		return true
	}
	return c.vhost.queue(name) != nil
}

func (c *Client) declareQueue(spec QueueSpec, compare bool) (q *queueHost, err error) {
	named := spec.Name != ""
	if spec.Name = cleanName(spec.Name); spec.Name == "" {
		spec.Name, named = madeUpName(temporaryPrefix), false
	}
	if err := c.checkQueue(auth.Configure, spec.Name); err != nil {
		return nil, err
	}
	if err := c.checkArguments(spec.Args); err != nil {
		return nil, err
	}
	spec.Args = settings.NormalizeArguments(spec.Args)
	if err := c.Wait(); err != nil {
		return nil, err
	}
	defer c.awaitDefinitions()
	v := c.vhost
	err = v.change(func(batch *persist.Batch) (err error) {
		// An import may bring a queue that another broker has named.
		if named && (c.login != nil || !isMadeUpName(spec.Name)) {
			if err := checkNewName("queue", spec.Name); err != nil && v.queues[spec.Name] == nil {
				return c.refused(spec.Name, err)
			}
		}
		if q = v.queues[spec.Name]; q == nil {
			q, err = c.createQueue(batch, spec)
		} else if compare {
			err = c.redeclare(batch, q, spec)
		}
		return err
	})
	return q, err
}

func (c *Client) createQueue(batch *persist.Batch, spec QueueSpec) (*queueHost, error) {
	v, def := c.vhost, queueDefinition{QueueSpec: spec}
	if err := cmp.Or(settings.Validate(spec.Name, v.name, spec.Args), c.broker.checkSettingsFormat(spec.Args)); err != nil {
		return nil, err
	}
	// What a policy gives is the operator's doing, and needs no permission.
	own := settings.Resolve(spec.Name, settings.Layers{Args: spec.Args})
	if err := cmp.Or(checkVirtualTopic(c.access, spec.Name), c.checkDestinations(spec.Name, &own)); err != nil {
		return nil, err
	}
	// As on RabbitMQ, the default is only for queues that could be quorum ones there.
	if v.quorumByDefault && spec.Durable && !spec.Exclusive && !spec.AutoDelete && !settings.NamesType(v.configured[spec.Name]) {
		def.Args = settings.QuorumUnlessTyped(def.Args)
	}
	if err := cmp.Or(v.checkPatterns(v.policySubject(&def)), c.refused(spec.Name, c.checkQueueQuota(spec.Name))); err != nil {
		return nil, err
	}
	var owner *Client
	if spec.Exclusive {
		owner = c
	}
	q, err := v.createQueue(batch, def, owner)
	if err != nil {
		return nil, err
	}
	if q.declaredAt, q.declaredBy = c.broker.clock.Now(), c.number; owner == nil {
		c.record(audit.Topology, audit.QueueDeclare, q.name, "", 0)
	}
	return q, nil
}

// checkDestinations refuses a queue that would move messages where the client
// may not. The caller holds vhost.mu.
func (c *Client) checkDestinations(name string, s *settings.Queue) error {
	if !s.HasDeadLetter && s.ErrorQueue == "" {
		return nil
	}
	if err := c.checkQueue(auth.Read, name); err != nil {
		return err
	}
	if s.ErrorQueue != "" {
		if target := c.vhost.queues[s.ErrorQueue]; target != nil {
			if err := c.checkOwner(target); err != nil {
				return err
			}
		} else if err := checkNewName("queue", s.ErrorQueue); err != nil {
			return err
		}
	}
	return checkDestinationRights(c.access, s)
}

// redeclare checks a declaration of a queue that exists. The one thing that it
// may change is x-consumer-timeout. The caller holds vhost.mu.
func (c *Client) redeclare(batch *persist.Batch, q *queueHost, spec QueueSpec) error {
	if c.vhost.quorumByDefault && settings.DeclaresQuorum(q.def.Args) {
		spec.Args = settings.QuorumUnlessTyped(spec.Args)
	}
	if err := c.checkRedeclare(q, spec); err != nil {
		return err
	}
	if args, changed := settings.Redeclared(c.vhost.layers(&q.def, q.policy), spec.Args); changed {
		c.record(audit.Topology, audit.QueueDeclare, q.name, "with another x-consumer-timeout", 0)
		q.def.Args = args
		q.save(batch)
		c.vhost.resolve(q)
	}
	return nil
}

func (c *Client) checkRedeclare(q *queueHost, spec QueueSpec) error {
	if q.owner != nil && q.owner != c || spec.Exclusive != (q.owner != nil) {
		return q.errLocked()
	}
	// An exclusive queue ends with its connection, whatever it says.
	if err := topology.SameFlag("durable", q, spec.Durable, q.def.Durable); err != nil && !spec.Exclusive {
		return err
	}
	if err := topology.SameFlag("auto_delete", q, spec.AutoDelete, q.def.AutoDelete); err != nil {
		return err
	}
	return settings.CheckRedeclare(q.name, c.vhost.name, c.vhost.layers(&q.def, q.policy), spec.Args)
}

// status also counts as a use of the queue, for x-expires.
func (q *queueHost) status() QueueStatus {
	q.update(func() { q.usage.at = q.now })
	q.catchUp()
	s := q.stats()
	return QueueStatus{q.name, s.Ready, s.Consumers}
}

// InspectQueue is a passive declaration.
func (c *Client) InspectQueue(name string) (QueueStatus, error) {
	if err := c.Wait(); err != nil {
		return QueueStatus{}, err
	}
	q := c.vhost.queue(cleanName(name))
	if q == nil {
		return QueueStatus{}, c.vhost.errNoQueue(cleanName(name))
	}
	if err := c.checkOwner(q); err != nil && !q.reply {
		return QueueStatus{}, err
	}
	return q.status(), nil
}

// DeclareReplyQueue creates a direct reply-to address: a queue that only this
// client can consume, and that goes with its consumer. It needs no permission.
func (c *Client) DeclareReplyQueue() (string, error) {
	spec := QueueSpec{Name: madeUpName(replyPrefix), Exclusive: true, AutoDelete: true}
	return spec.Name, c.vhost.change(func(batch *persist.Batch) error {
		_, err := c.vhost.createQueue(batch, queueDefinition{QueueSpec: spec}, c)
		return err
	})
}

// IsReplyQueue says whether a name is that of a direct reply-to address, which may have gone.
func IsReplyQueue(name string) bool { return strings.HasPrefix(name, replyPrefix) }

// DeleteQueue deletes a queue, if there is one, and says how many messages were
// ready in it.
func (c *Client) DeleteQueue(name string, ifUnused, ifEmpty bool) (ready int64, err error) {
	q, err := c.useQueue(name, auth.Configure)
	defer c.awaitDefinitions()
	if err != nil {
		if fault.KindOf(err) == fault.NotFound {
			err = nil
		}
		return 0, err
	}
	q.catchUp()
	err = c.vhost.change(func(batch *persist.Batch) (err error) {
		lost := int64(-1) // until it is known to go
		ready, err = c.vhost.removeQueue(batch, q, func() error {
			if err := q.checkUnpinned(); err != nil {
				return err
			}
			s := q.stateStats()
			if ifEmpty && s.Ready.Count+s.Waiting+q.shelves.count() > 0 {
				return fault.New(fault.InUse, "%s not empty", q)
			}
			if ifUnused && s.Consumers > 0 {
				return fault.New(fault.InUse, "%s in use", q)
			}
			lost = q.depth()
			return nil
		})
		if lost >= 0 {
			c.record(c.lossClass(q, lost), audit.QueueDelete, q.name, "", lost)
		}
		return err
	})
	return ready, err
}
