package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/remote"
	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// definitions is the old broker's file, as the Cairn is to import it.
type definitions struct {
	keys  map[string]json.RawMessage
	login string // the Cairn's user who runs the migration
}

// entry is an item of one of the file's sections.
type entry struct {
	raw  json.RawMessage
	Name string `json:"name"`
	// These are of a queue, and of a user.
	Vhost        string `json:"vhost"`
	PasswordHash string `json:"password_hash"`
}

// section gives nothing for one that is malformed, which the import reports.
func (d *definitions) section(name string) (entries []entry) {
	var items []json.RawMessage
	_ = json.Unmarshal(d.keys[name], &items)
	for _, raw := range items {
		e := entry{raw: raw}
		_ = json.Unmarshal(raw, &e)
		entries = append(entries, e)
	}
	return entries
}

func encodeSection(entries []entry) json.RawMessage {
	items := []json.RawMessage{}
	for _, e := range entries {
		items = append(items, e.raw)
	}
	section, _ := json.Marshal(items) // they have been decoded
	return section
}

func importRequest(keys map[string]json.RawMessage) remote.Request {
	r := remote.Post("definitions").With("force", "true") // the plan has been through what would stop it
	r.Body, _ = json.Marshal(keys)                        // they have been decoded
	return r
}

func (m *Migration) planDefinitions(ctx context.Context, p *Plan, file json.RawMessage) error {
	me, err := ask[api.Whoami](ctx, m, remote.Get("whoami"))
	if err != nil {
		return err
	}
	p.file = &definitions{login: me.Name}
	if err := json.Unmarshal(file, &p.file.keys); err != nil {
		return fmt.Errorf("cannot read the definitions of %s: %w", p.From, err)
	}
	_, password := m.Cairn.Login()
	p.Findings = append(p.Findings, p.file.keepLogin(ctx, password)...)
	report, err := ask[api.Imported](ctx, m, importRequest(p.file.keys).With("dry-run", "true"))
	if err != nil {
		return err
	}
	p.Definitions = report.Imported
	for _, s := range report.Notes {
		p.Findings = append(p.Findings, findingOf(s, "On import: "))
	}
	for _, s := range report.Skipped {
		p.Findings = append(p.Findings, findingOf(s, "Not copied: "))
	}
	return nil
}

func findingOf(s api.Skipped, prefix string) Finding {
	return Finding{Subject: subject(s.Vhost, s.Name) + " (" + s.Section + ")", Text: prefix + s.Reason + ".", Blocks: s.Unsafe}
}

// keepLogin leaves out the old broker's user of the name that runs the migration.
// Its password or tags would otherwise shut out the rest of this run, and the next.
func (d *definitions) keepLogin(ctx context.Context, password string) []Finding {
	users := d.section("users")
	i := slices.IndexFunc(users, func(u entry) bool { return u.Name == d.login })
	if i < 0 {
		return nil
	}
	hash := users[i].PasswordHash
	d.keys["users"] = encodeSection(slices.Delete(users, i, i+1))
	if isPassword(ctx, d.login, password, hash) {
		return nil
	}
	return []Finding{{
		Subject: d.login + " (users)",
		Text: "You are logged in as this user, who keeps the password and tags that it has in Cairn. " +
			"Applications that use it need that password, or change it afterwards with `cairn user`.",
	}}
}

func isPassword(ctx context.Context, user, password, hash string) bool {
	users := auth.NewRegistry(slog.New(slog.DiscardHandler))
	if users.Replace([]auth.UserSpec{{Name: user, PasswordHash: hash}}) != nil {
		return false
	}
	_, err := users.Login(ctx, user, password, auth.Origin{Loopback: true})
	return err == nil
}

// copyDefinitions gives the entries that the Cairn has not taken. The permissions
// that a configuration file gives to the migration's own user are not among them.
func (m *Migration) copyDefinitions(ctx context.Context, d *definitions) ([]api.Skipped, error) {
	m.setDoing("copying the definitions")
	report, err := ask[api.Imported](ctx, m, importRequest(d.keys))
	return slices.DeleteFunc(report.Skipped, func(s api.Skipped) bool {
		return s.Section == "permissions" && s.Name == d.login && !s.Unsafe
	}), err
}

// keepExpiringTwins declares the queues that have an x-expires again and again,
// until ctx ends. Nobody uses them before the cutover, which may be hours away.
func (m *Migration) keepExpiringTwins(ctx context.Context, p *Plan) {
	expiring := map[queueKey]bool{}
	for _, q := range p.Queues {
		expiring[q.key()] = q.Expires
	}
	queues := slices.DeleteFunc(p.file.section("queues"), func(e entry) bool { return !expiring[queueKey{e.Vhost, e.Name}] })
	request := importRequest(map[string]json.RawMessage{"queues": encodeSection(queues)})
	for len(queues) > 0 && pause(ctx, time.Second) == nil {
		_, _ = m.Cairn.Call(ctx, request) // the run reports a Cairn that stays away
	}
}
