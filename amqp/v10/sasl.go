package v10

import (
	"errors"
	"fmt"
	"time"

	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/protocol"
)

// openTimeout is how long a client that has logged in may wait before its open. A JMS
// client waits until its application has set a client id or used the connection.
const openTimeout = time.Hour

// mechanismsFor offers EXTERNAL only where there is a certificate to go by.
func mechanismsFor(peer protocol.Peer) []string {
	if peer.CertName != "" {
		return []string{"EXTERNAL", "PLAIN", "ANONYMOUS"}
	}
	return []string{"PLAIN", "ANONYMOUS"}
}

// login ends once both sides have sent the header of the AMQP layer.
func (c *connection) login() error {
	header, err := c.readProtocolHeader()
	switch {
	case err != nil:
		return err
	case header == wire.HeaderSASL:
		if err := c.loginBySASL(); err != nil {
			return err
		}
		header, err = c.readProtocolHeader()
	default:
		err = c.loginWithoutSASL()
	}
	if err == nil {
		err = c.driver.WriteNow([]byte(wire.HeaderAMQP))
	}
	if err == nil && header != wire.HeaderAMQP {
		return fmt.Errorf("the client sent %q where AMQP 1.0 has its protocol header", header)
	}
	return err
}

func (c *connection) readProtocolHeader() (string, error) {
	const size = len(wire.HeaderAMQP)
	for len(c.conn.Buffered()) < size {
		if err := c.driver.ReadMore(); err != nil {
			return "", err
		}
	}
	defer c.conn.Discard(size)
	return string(c.conn.Buffered()[:size]), nil
}

// loginWithoutSASL goes by the client's certificate, or else takes it for guest. The SASL
// header is how the specification says that this will not do.
func (c *connection) loginWithoutSASL() error {
	method := protocol.Anonymously
	if c.conn.Peer().CertName != "" {
		method = protocol.ByCertificate
	}
	if err := c.driver.Login(protocol.Credentials{Method: method}); err != nil {
		return errors.Join(fmt.Errorf("the client skipped SASL: %w", err), c.driver.WriteNow([]byte(wire.HeaderSASL)))
	}
	return nil
}

func (c *connection) loginBySASL() error {
	if err := c.driver.WriteNow([]byte(wire.HeaderSASL)); err != nil {
		return err
	}
	choice, err := ask[*wire.SASLInit](c, &wire.SASLMechanisms{Mechanisms: mechanismsFor(c.conn.Peer())})
	if err != nil {
		return err
	}
	credentials, err := c.readCredentials(choice)
	if err == nil {
		err = c.driver.Login(credentials)
	}
	outcome := wire.SASLOutcome{Code: wire.SASLAuth}
	if err == nil {
		outcome.Code = wire.SASLOK
		c.driver.AwaitOpen(openTimeout)
	} else if errors.Is(err, protocol.ErrShutdown) {
		outcome.Code = wire.SASLSysTemporary
	}
	return errors.Join(err, c.driver.WriteNow(wire.AppendFrame(nil, 0, &outcome)))
}

func (c *connection) readCredentials(choice *wire.SASLInit) (none protocol.Credentials, err error) {
	switch {
	case choice.Mechanism == "ANONYMOUS":
		return protocol.Credentials{Method: protocol.Anonymously}, nil
	case choice.Mechanism == "EXTERNAL" && c.conn.Peer().CertName != "":
		return protocol.Credentials{Method: protocol.ByCertificate}, nil
	case choice.Mechanism != "PLAIN":
		return none, fmt.Errorf("the SASL mechanism %.40q is not one of %v", choice.Mechanism, mechanismsFor(c.conn.Peer()))
	}
	response := choice.Response
	if len(response) == 0 {
		answer, err := ask[*wire.SASLResponse](c, &wire.SASLChallenge{Challenge: []byte{}})
		if err != nil {
			return none, err
		}
		response = answer.Response
	}
	if credentials, ok := protocol.ParsePlain(string(response)); ok {
		return credentials, nil
	}
	return none, errors.New("a PLAIN response is NUL, the user name, NUL and the password")
}
