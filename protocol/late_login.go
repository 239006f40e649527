package protocol

import "errors"

// Some clients connect, and log in only when their application first uses the connection.
// Such a client may outstay the login deadline for as long as it answers probes. It has shown
// no credentials, so only this share of the server's connections may do that at once.
const lateLoginShare = 10

// ReadMoreOrProbe is ReadMore before the login. While the client is silent, it sends
// it probe a few times in each login timeout.
func (d *Driver) ReadMoreOrProbe(probe []byte) error {
	c := d.conn
	if c.server == nil {
		return d.ReadMore()
	}
	defer c.SetIdleTimeout(0)
	for {
		c.SetIdleTimeout(c.server.opts.LoginTimeout / 4)
		if err := d.ReadMore(); !errors.Is(err, ErrIdle) {
			return err
		}
		if err := d.WriteNow(probe); err != nil {
			return err
		}
	}
}

// PostponeLogin starts the login deadline anew, unless too many other clients have done so.
func (d *Driver) PostponeLogin() {
	c, s := d.conn, d.conn.server
	if s == nil || !d.isLate && !s.admitLate() {
		return
	}
	d.isLate = true
	c.requireLogin(s.opts.LoginTimeout)
}

func (s *Server) admitLate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.late >= s.opts.MaxConnections/lateLoginShare {
		return false
	}
	s.late++
	return true
}

// handshake runs the adapter's, and then frees the place of a late client.
func (d *Driver) handshake() error {
	defer func() {
		if s := d.conn.server; d.isLate {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.late--
		}
	}()
	return d.adapter.Handshake()
}
