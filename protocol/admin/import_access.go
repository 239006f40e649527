package admin

import (
	"fmt"

	"github.com/cairnmq/cairn/core/auth"
	"github.com/cairnmq/cairn/core/catalog"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func (im *importer) vhost(e *entry) error {
	var spec api.VhostSpec
	if err := decode(e.raw, &spec); err != nil {
		return err
	}
	if _, err := im.change.CreateVhost(e.Name, im.user.ID()); err != nil {
		return err
	}
	if _, err := im.change.PutVhost(e.Name, im.user.ID(), defaultQueueType(&spec)); err != nil {
		im.skip(e, "the vhost is imported without its default queue type: "+err.Error(), true)
	}
	if err := im.change.EditVhost(e.Name, vhostEdit(&spec)); err != nil {
		im.skip(e, "the vhost is imported without its metadata: "+err.Error(), false)
	}
	im.limits(e, im.change.EditVhostQuota)
	return nil
}

// metadata is what an export of one vhost says about the vhost itself.
func (im *importer) metadata(e *entry) error {
	var spec api.VhostSpec
	if err := decode(e.raw, &spec); err != nil {
		return err
	}
	if err := im.change.EditVhost(e.Vhost, vhostEdit(&spec)); err != nil {
		im.skip(e, "the vhost does not get its description and tags: "+err.Error(), false)
	}
	queueType := defaultQueueType(&spec)
	if queueType == "" || queueType == catalog.Classic {
		return errNoted
	}
	_, err := im.change.PutVhost(e.Vhost, im.user.ID(), queueType)
	return err
}

func (im *importer) addUser(e *entry) error {
	var spec api.UserSpec
	if err := decode(e.raw, &spec); err != nil {
		return err
	}
	edit, hash := userEdit(&spec), ""
	if edit.PasswordHash != nil {
		hash = *edit.PasswordHash
	}
	if hash != "" && auth.AlgorithmOf(hash) == "" {
		return fmt.Errorf("its password hash (%.64s) is not SHA-256, SHA-512, MD5 or Argon2id: create the user with a new password, and import again",
			spec.HashingAlgorithm)
	}
	_, err := im.change.PutUser(edit)
	switch {
	case err != nil && e.Name == auth.Guest().Name && auth.IsGuestHash(hash) && !im.change.HasUser(e.Name):
		im.noGuest = true
		im.note(e, "guest/guest is left out with its permissions, because the configuration has users")
		return errNoted
	case err != nil:
		return err
	case edit.PasswordHash != nil && hash == "" && edit.Password == "":
		im.note(e, "it has no password, and logs in with a client certificate whose subject or common name is its name")
	}
	im.limits(e, im.change.EditUserQuota)
	return nil
}

func (im *importer) isLeftOutGuest(e *entry) bool { return im.noGuest && e.User == auth.Guest().Name }

func (im *importer) permission(e *entry) error {
	if im.isLeftOutGuest(e) {
		return errNoted
	}
	var p api.Permission
	if err := decodeWith(e.raw, &p, "configure", "write", "read"); err != nil {
		return err
	}
	_, err := im.change.PutPermission(p.User, grantOf(&p))
	return err
}

// keepsPermission is the risk of a skipped permission: the one that it was to
// replace may be wider.
func (im *importer) keepsPermission(e *entry) bool {
	return im.change.HasStoredPermission(e.User, e.Vhost)
}

func (im *importer) topicPermission(e *entry) error {
	if im.isLeftOutGuest(e) {
		return errNoted
	}
	var p api.TopicPermission
	if err := decodeWith(e.raw, &p, "exchange", "write", "read"); err != nil {
		return err
	}
	_, err := im.change.PutTopicPermission(p.User, topicGrantOf(&p))
	return err
}

// hasUser is the risk of a skipped topic permission: its user may use every key.
func (im *importer) hasUser(e *entry) bool { return e.User == "" || im.change.HasUser(e.User) }
