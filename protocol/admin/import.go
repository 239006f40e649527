package admin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// maxListed is how many entries the reason of a refused import names. Its body
// lists them all.
const maxListed = 20

// importer adds what it can of a definitions file to one broker, and reports the
// rest. It deletes nothing, so an import that was cut short can be repeated.
type importer struct {
	*call
	file   *definitionsFile
	target *core.Broker // the real one, or a rehearsal
	report api.Imported

	change  *catalog.Change
	clients []*core.Client // whose declarations may not be durable yet
	noGuest bool           // the file's guest is left out, and its permissions with it
	// forwardedTo has the exchanges that are named as dead-letter or alternate ones.
	forwardedTo map[[2]string]bool
	// hasAlternates has the vhosts in which a policy of the file names an alternate exchange.
	hasAlternates map[string]bool
}

// errNoted ends an entry that is neither imported nor skipped, since it means
// nothing here and nothing is missing without it.
var errNoted = errors.New("the entry needs no import")

// importDefinitions first tries the file on a copy of the broker, so that what
// would lose a message or widen someone's access stops it before any change.
func (c *call) importDefinitions() error {
	force, err := c.flag("force")
	if err != nil {
		return err
	}
	dryRun, err := c.flag("dry-run")
	if err != nil {
		return err
	}
	file, err := c.readDefinitions()
	if err != nil {
		return err
	}
	var report api.Imported
	run := func(b *core.Broker, in *catalog.Catalog) (err error) {
		report, err = c.importInto(b, in, file)
		return err
	}
	if dryRun {
		c.cancelEntry()
		if err := c.opts.Catalog.Rehearse(run); err != nil {
			return err
		}
		return c.answer(report)
	}
	if !force {
		if err := c.opts.Catalog.Rehearse(run); err != nil {
			return err
		}
		if unsafe := keep(slices.Clone(report.Skipped), func(s api.Skipped) bool { return s.Unsafe }); len(unsafe) > 0 {
			return c.refuseImport(&report, unsafe, "nothing was imported, because without these entries messages could be lost, or someone's access "+
				"be wider. Mend them, or import the rest with --force (in the API, ?force=true):")
		}
	}
	err = run(c.broker, c.opts.Catalog)
	if c.describeImport(&report); err != nil {
		return err
	}
	if len(report.Imported) == 0 && len(report.Skipped) > 0 {
		return c.refuseImport(&report, report.Skipped, "nothing was imported, because every entry was skipped:")
	}
	if c.speaksRabbitMQ(c.r) { // whose answer has no body to list these in
		for _, s := range report.Skipped {
			c.opts.Log.Warn("an import has skipped an entry", "section", s.Section, "vhost", s.Vhost, "name", s.Name, "reason", s.Reason)
		}
		return c.done(false)
	}
	return c.answer(report)
}

func (c *call) refuseImport(report *api.Imported, causes []api.Skipped, summary string) error {
	var lines []string
	for _, s := range causes[:min(len(causes), maxListed)] {
		where := ""
		if s.Vhost != "" {
			where = fmt.Sprintf(" in vhost %q", s.Vhost)
		}
		lines = append(lines, fmt.Sprintf("%s %q%s: %s", s.Section, s.Name, where, s.Reason))
	}
	if more := len(causes) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	writeJSON(c.w, http.StatusBadRequest, api.ImportRefused{
		Error: api.Error{Code: "bad_request", Reason: summary + " " + strings.Join(lines, " | ")}, Skipped: report.Skipped,
	})
	return nil
}

func (c *call) importInto(b *core.Broker, in *catalog.Catalog, file *definitionsFile) (api.Imported, error) {
	im := &importer{
		call: c, file: file, target: b,
		report: api.Imported{Imported: map[string]int{}, Skipped: []api.Skipped{}},
	}
	im.skipOtherSections()
	err := in.Change(func(ch *catalog.Change) error {
		im.change = ch
		// Topic permissions narrow what permissions give, so they are stored first.
		return cmp.Or(
			im.each("vhosts", im.vhost, always), im.each("metadata", im.metadata, always), im.each("users", im.addUser, never),
			im.each("topic_permissions", im.topicPermission, im.hasUser), im.each("permissions", im.permission, im.keepsPermission),
			im.each("global_parameters", im.globalParameter, never))
	})
	if err != nil {
		return im.report, err
	}
	im.survey(in.Policies())
	err = cmp.Or(im.each("exchanges", im.exchange, im.isForwardedTo), im.each("queues", im.queue, isNamed), im.each("bindings", im.binding, always))
	im.closeClients()
	if err := cmp.Or(err, b.Err()); err != nil {
		return im.report, err
	}
	// Policies and parameters come last. One may shorten a live queue at once, and its
	// dead letters need their exchange and bindings.
	err = in.Change(func(ch *catalog.Change) error {
		im.change = ch
		return cmp.Or(im.each("policies", im.policy, always), im.each("parameters", im.parameter, movesOrBounds))
	})
	return im.report, err
}

// A risk says whether it is unsafe to go on without an entry.
type risk func(*entry) bool

func always(*entry) bool { return true }
func never(*entry) bool  { return false }

// each adds a section's entries. Only a failure of the broker stops it.
func (im *importer) each(section string, add func(*entry) error, unsafe risk) error {
	for _, e := range im.file.sections[section] {
		if err := cmp.Or(im.target.Err(), im.r.Context().Err()); err != nil {
			return err
		}
		var err error
		switch {
		case section == "global_parameters" && slices.Contains(clusterLabels, e.Name):
			continue
		case im.file.oneVhost && slices.Contains(accessSections, section):
			im.skip(e, "an import into one vhost takes only parameters, policies and topology", false)
			continue
		case e.malformed != nil:
			err = e.malformed
		case e.Vhost == "" && section != "vhosts" && section != "users" && section != "global_parameters":
			err = errors.New("it names no vhost: add one, or import the file into one vhost")
		default:
			err = add(e)
		}
		if err == nil {
			im.report.Imported[section]++
		} else if !errors.Is(err, errNoted) {
			im.skip(e, err.Error(), unsafe(e))
		}
	}
	return im.target.Err()
}

func (im *importer) skip(e *entry, reason string, unsafe bool) {
	skipped := e.remark(reason)
	skipped.Unsafe = unsafe
	im.report.Skipped = append(im.report.Skipped, skipped)
}

func (im *importer) note(e *entry, format string, args ...any) {
	im.report.Notes = append(im.report.Notes, e.remark(fmt.Sprintf(format, args...)))
}

func (im *importer) skipOtherSections() {
	used := slices.Concat(accessSections, topologySections, []string{"metadata"})
	for _, section := range slices.Sorted(maps.Keys(im.file.sections)) {
		if !slices.Contains(used, section) {
			for _, e := range im.file.sections[section] {
				im.skip(e, "there is no such section", false)
			}
		}
	}
}
