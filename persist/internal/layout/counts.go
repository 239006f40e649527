package layout

import "github.com/cairnmq/cairn/persist/codec"

// Counts sums up what a queue has in the durable space, so that a start need read no
// message.
type Counts struct {
	Shelved     [Shelves]int64
	PackRefs    int64 // messages whose bodies are in packs
	TimedChunks int64 // chunks in the expiry index
	Lanes       []LaneCounts
}

// LaneCounts is a lane's Count messages of Bytes in all, with Floor <= Seq < Next.
// A consumer may have seen those below SeenBelow, whatever their marks say.
type LaneCounts struct {
	Number                 uint8
	Floor, Next, SeenBelow uint64
	Count, Bytes           int64
}

// Append encodes the counts. The lanes come last, so more may be appended.
func (c *Counts) Append(b []byte) []byte {
	for _, n := range [...]int64{c.Shelved[Delayed], c.Shelved[Stuck], c.PackRefs, c.TimedChunks} {
		b = codec.Int(b, n)
	}
	for i := range c.Lanes {
		b = c.Lanes[i].Append(b)
	}
	return b
}

// Append adds a lane to encoded Counts.
func (l *LaneCounts) Append(b []byte) []byte {
	b = codec.Uint(b, uint64(l.Number))
	b = codec.Uint(codec.Uint(codec.Uint(b, l.Floor), l.Next), l.SeenBelow)
	return codec.Int(codec.Int(b, l.Count), l.Bytes)
}

// Parse undoes Append.
func (c *Counts) Parse(value []byte) error {
	r := codec.NewReader(value)
	c.Shelved[Delayed], c.Shelved[Stuck], c.PackRefs, c.TimedChunks = r.Int(), r.Int(), r.Int(), r.Int()
	for c.Lanes = nil; len(r.Rest()) > 0; {
		l := LaneCounts{uint8(r.Uint()), r.Uint(), r.Uint(), r.Uint(), r.Int(), r.Int()}
		if l.Floor > l.Next || l.Count < 0 || uint64(l.Count) > l.Next-l.Floor {
			r.Reject()
		}
		c.Lanes = append(c.Lanes, l)
	}
	return r.Err()
}

// Lane finds a lane, or adds an empty one. It is valid until the next is added.
func (c *Counts) Lane(number uint8) *LaneCounts {
	for i := range c.Lanes {
		if c.Lanes[i].Number == number {
			return &c.Lanes[i]
		}
	}
	c.Lanes = append(c.Lanes, LaneCounts{Number: number})
	return &c.Lanes[len(c.Lanes)-1]
}

// Messages counts those in the lanes and on the shelves.
func (c *Counts) Messages() int64 {
	n := c.Shelved[Delayed] + c.Shelved[Stuck]
	for _, l := range c.Lanes {
		n += l.Count
	}
	return n
}

// AppendToJournal adds one queue's encoded Counts to a record of the journal.
func AppendToJournal(b []byte, id uint64, counts []byte) []byte {
	return codec.Bytes(codec.Uint(b, id), counts)
}

// ParseJournal shows the encoded Counts in a record of the journal.
func ParseJournal(value []byte, visit func(id uint64, counts []byte) error) error {
	for r := codec.NewReader(value); len(r.Rest()) > 0; {
		id, counts := r.Uint(), r.Bytes()
		if r.Err() != nil {
			return r.Err()
		}
		if err := visit(id, counts); err != nil {
			return err
		}
	}
	return nil
}

// AppendInt encodes a record that is one number: a pack's count of references, or the
// time until which an id is remembered.
func AppendInt(b []byte, n int64) []byte { return codec.Int(b, n) }

// ParseInt gives a function that undoes AppendInt into n.
func ParseInt(n *int64) func(value []byte) error {
	return func(value []byte) error {
		r := codec.NewReader(value)
		*n = r.Int()
		return r.Err()
	}
}
