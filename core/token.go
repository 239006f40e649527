package core

import (
	"context"
	"errors"
	"time"

	"github.com/cairnmq/cairn/core/audit"
	"github.com/cairnmq/cairn/core/auth/oidc"
	"github.com/cairnmq/cairn/core/fault"
)

// watchToken ends an announced connection when the token that it has now expires.
func (c *Client) watchToken() {
	c.unwatchToken()
	if c.login == nil || c.endpoint == nil {
		return
	}
	if expires, byToken := c.login.Expires(); byToken {
		transport := c.endpoint.Transport
		c.tokenExpiry = time.AfterFunc(time.Until(expires), func() { transport.ForceClose("the token has expired: log in with a new one") })
	}
}

func (c *Client) unwatchToken() {
	if c.tokenExpiry != nil {
		c.tokenExpiry.Stop()
	}
}

// ErrRenewalUnchecked is from RenewToken, if the provider would have had to be asked and does not answer.
var ErrRenewalUnchecked = fault.New(fault.AccessRefused, "the new token cannot be checked, since %v: the old one holds", oidc.ErrUnavailable)

// RenewToken gives a connection the life and the permissions of a new token for the
// same user. If those no longer cover its vhost or its consumers, it is closed. After
// a refusal the old token holds. A password does not expire, so there it does nothing.
func (c *Client) RenewToken(token string) error {
	if _, byToken := c.login.Expires(); !byToken {
		return nil
	}
	if err := c.login.Renew(context.Background(), token); err != nil {
		c.broker.log.Warn("a token's renewal is refused", "user", c.User(), "connection", c.name(), "cause", err)
		c.record(audit.FailedLogin, audit.LoginFailed, "", "a token's renewal: "+err.Error(), 0)
		if errors.Is(err, oidc.ErrUnavailable) {
			return ErrRenewalUnchecked
		}
		return c.refused("", fault.New(fault.AccessRefused, "the new token is refused: %v", err))
	}
	c.watchToken()
	err := c.stillAllowed()
	if err != nil {
		c.endpoint.Transport.ForceClose(err.Error())
	}
	return err
}
