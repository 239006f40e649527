package protocol

import "time"

// roomTimeout is how long a connection waits for room for a large message. All those that
// hold the room may be waiting too, so then it is refused, which frees its own.
const roomTimeout = 5 * time.Second

// partialInput is the memory that a connection's partly read messages take.
type partialInput struct {
	buffer  int64 // the Conn's
	adapter int64 // see HoldPartial
	held    int64 // what core has last been told
}

// HoldPartial is for an adapter that assembles messages from frames. It is called before
// they take more memory, and may wait for room. Its error is of kind fault.Limit.
func (d *Driver) HoldPartial(bytes int64) error {
	d.partial.adapter += bytes
	err := d.holdInput()
	if err != nil {
		d.partial.adapter -= bytes
	}
	return err
}

// ReleasePartial undoes HoldPartial. Core learns of it once this read's work is submitted.
func (d *Driver) ReleasePartial(bytes int64) { d.partial.adapter -= bytes }

// holdBuffer comes before each read from the socket.
func (d *Driver) holdBuffer() error {
	d.partial.buffer = d.conn.in.nextLargeSize()
	return d.holdInput()
}

func (d *Driver) holdInput() error {
	const negligible = 64 << 10
	p := &d.partial
	wanted := p.buffer + p.adapter
	if wanted < negligible {
		wanted = 0
	}
	var timeout <-chan time.Time
	for wanted != p.held {
		freed, err := d.client.HoldInput(wanted)
		if err == nil {
			p.held = wanted
			break
		}
		if timeout == nil {
			timeout = time.After(roomTimeout)
		}
		select {
		case <-freed:
		case <-timeout:
			return err
		case <-d.conn.done:
			return err
		}
	}
	return nil
}
