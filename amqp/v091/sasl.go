package v091

import (
	"errors"

	"github.com/cairnmq/cairn/amqp/v091/wire"
	"github.com/cairnmq/cairn/core/props"
	"github.com/cairnmq/cairn/protocol"
)

// mechanismsFor offers EXTERNAL only where there is a certificate to go by.
func mechanismsFor(peer protocol.Peer) string {
	const always = "PLAIN AMQPLAIN ANONYMOUS"
	if peer.CertName != "" {
		return always + " EXTERNAL"
	}
	return always
}

// login checks a SASL response. A refusal does not say whether the user exists.
func (c *connection) login(mechanism, response string) error {
	credentials, err := readCredentials(c.conn.Peer(), mechanism, response)
	if err != nil {
		return err
	}
	if err = c.driver.Login(credentials); err == nil || errors.Is(err, protocol.ErrShutdown) {
		return err
	}
	return errLoginRefused(mechanism, "For details see the broker logfile.")
}

func readCredentials(peer protocol.Peer, mechanism, response string) (none protocol.Credentials, err error) {
	switch mechanism {
	case "PLAIN":
		if credentials, ok := protocol.ParsePlain(response); ok {
			return credentials, nil
		}
		return none, raise(wire.SyntaxError, "a PLAIN response is NUL, the user name, NUL and the password")
	case "AMQPLAIN":
		fields := props.Table(response)
		if _, ok := fields.Get("LOGIN"); !ok {
			return none, raise(wire.SyntaxError, "an AMQPLAIN response is a field table with LOGIN and PASSWORD")
		}
		return protocol.Credentials{Name: textField(fields, "LOGIN"), Password: textField(fields, "PASSWORD")}, nil
	case "ANONYMOUS":
		return protocol.Credentials{Method: protocol.Anonymously}, nil
	case "EXTERNAL":
		if peer.CertName == "" {
			return none, errLoginRefused(mechanism, "It needs a TLS client certificate that the broker trusts.")
		}
		return protocol.Credentials{Method: protocol.ByCertificate}, nil
	}
	return none, raise(wire.CommandInvalid, "unknown authentication mechanism '%s': use one of %s", mechanism, mechanismsFor(peer))
}

func errLoginRefused(mechanism, advice string) *exception {
	return raise(wire.AccessRefused, "Login was refused using authentication mechanism %s. %s", mechanism, advice)
}
