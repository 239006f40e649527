package perf

import (
	"errors"
	"time"
)

// publisher sends one numbered series of messages over one client.
type publisher struct {
	*run
	client client
	ring   *ring
	sender int
	quota  uint64

	sent      uint64
	confirmed uint64
	latencies []time.Duration // of a paced run
}

func (p *publisher) start() {
	_, needsCredit := p.client.(creditor)
	switch {
	case p.Batch > 0:
		p.spawn(p.thenListen(p.sendBatches))
	case p.Rate > 0:
		p.spawn(p.sendPaced)
		p.spawn(p.listen)
	case p.InFlight == 0 && !needsCredit:
		p.spawn(p.sendUnconfirmed)
		p.spawn(p.listen)
	default:
		p.spawn(p.thenListen(p.sendWindowed))
	}
}

// thenListen has one goroutine both write and read, which saves a wake-up for each confirm.
func (p *publisher) thenListen(send func() error) func() error {
	return func() error {
		if err := send(); err != nil {
			return err
		}
		return p.listen()
	}
}

// credit is how many more messages the broker allows now.
func (p *publisher) credit() uint64 {
	if c, ok := p.client.(creditor); ok {
		return max(c.allowed(), p.sent) - p.sent
	}
	return unlimited
}

// send writes up to n messages in one go, and says how many. Zero means that publishing is over.
func (p *publisher) send(n uint64) (uint64, error) {
	if n = min(n, p.ring.batchLimit(), p.quota-p.sent); n > 0 {
		n = p.throttle.take(n)
	}
	if n == 0 {
		return 0, nil
	}
	p.sent += n
	err := p.client.write(p.ring.take(p.ledger.issue(p.sender, n), n))
	if err == nil && p.InFlight == 0 && p.Batch == 0 { // no confirm will come
		p.throttle.confirm(n)
	}
	return n, err
}

func (p *publisher) sendUnconfirmed() error {
	for {
		if n, err := p.send(unlimited); n == 0 || err != nil {
			return err
		}
	}
}

// sendBatches commits each batch before it begins the next. The last may be short.
func (p *publisher) sendBatches() error {
	tx := p.client.(transactor) // validate has seen to that
	for over := false; !over; {
		began, err := p.sent, tx.begin()
		for left := uint64(p.Batch); left > 0 && !over && err == nil; {
			var n uint64
			n, err = p.send(left)
			left, over = left-n, n == 0
		}
		if err == nil && p.sent > began {
			err = tx.commit()
		}
		if err != nil {
			return err
		}
		p.throttle.confirm(p.sent - began)
	}
	return nil
}

func (p *publisher) sendWindowed() error {
	for {
		room := p.credit()
		if p.InFlight > 0 {
			room = min(room, uint64(p.InFlight)-(p.sent-p.confirmed))
		}
		if room == 0 {
			if err := p.readConfirms(); errors.Is(err, errInterrupted) {
				return nil // the run has ended while it had no credit
			} else if err != nil {
				return err
			}
		} else if n, err := p.send(room); n == 0 || err != nil {
			return err
		}
	}
}

// sendPaced keeps to the timetable whatever the broker does, so that a pause
// counts against every message that was due during it.
func (p *publisher) sendPaced() error {
	for p.ctx.Err() == nil {
		now := time.Since(p.began)
		if early := p.due(p.sent) - now; early > 0 {
			sleep(min(early, 50*time.Millisecond))
			continue
		}
		late, credit := uint64(1), p.credit()
		if credit == 0 {
			sleep(100 * time.Microsecond)
			continue
		}
		for late < min(credit, p.ring.batchLimit()) && p.due(p.sent+late) <= now {
			late++
		}
		if n, err := p.send(late); n == 0 || err != nil {
			return err
		}
	}
	return nil
}

// due is when this publisher's message of that number is to be sent, counted from the start.
func (p *publisher) due(sequence uint64) time.Duration {
	turn := sequence*uint64(p.Publishers) + uint64(p.sender)
	return time.Duration(float64(turn) / float64(p.Rate) * float64(time.Second))
}

func (p *publisher) readConfirms() error {
	if err := p.client.poll(); err != nil {
		return err
	}
	confirmed := p.client.news().confirmed
	if confirmed > p.ledger.sent[p.sender].Load() {
		return errors.New("the broker confirmed a message that was never sent")
	}
	if p.Rate > 0 {
		now := time.Since(p.began)
		for i := p.confirmed; i < confirmed; i++ {
			p.latencies = append(p.latencies, now-p.due(i))
		}
	}
	p.throttle.confirm(confirmed - p.confirmed)
	p.confirmed = confirmed
	return nil
}

// listen reads confirms and errors until the run is over.
func (p *publisher) listen() error {
	for {
		if err := p.readConfirms(); errors.Is(err, errInterrupted) {
			return p.client.goodbye()
		} else if err != nil {
			return err
		}
	}
}
