package core

import (
	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/message"
)

// The types of package message that adapters and core hand to each other.
type (
	// Message is a message that the broker has accepted.
	Message = message.Message
	// MessageID is the id that the broker gives it.
	MessageID = message.ID
	// Publishing is a message as a client sends it.
	Publishing = message.Publishing
)

// accept checks a publishing and makes it a Message.
func (c *Client) accept(p *Publishing, a *message.Accepted) error {
	if !p.Encoding.IsBlock() {
		if err := c.broker.RequireFormat(p.Encoding.StoredSince(), "a message in this protocol"); err != nil {
			return err
		}
	}
	l := c.broker.limits.Load()
	return a.Accept(p, c.nextID(), c.time(), c, message.Limits{MaxBody: l.MaxBody, MaxHeaders: l.MaxHeaders, MaxNesting: l.MaxNesting})
}

// CheckUserID implements message.Sender.
func (c *Client) CheckUserID(claimed string) error {
	if claimed != c.user && claimed != c.User() && c.login != nil && !c.login.HasTag("impersonator") {
		return c.refused("", fault.New(fault.InvalidMessage, "user_id property set to '%s' but authenticated user was '%s'", claimed, c.User()))
	}
	return nil
}

// cut shortens a client's text for an error message.
func cut(text string) string { return text[:min(len(text), 64)] }
