package replica

import (
	"encoding/json"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/cairnmq/cairn/persist"
	"github.com/cairnmq/cairn/persist/codec"
)

// position is how far a copy has applied the log, and who belonged to the
// cluster then. The copy stores it with each change.
type position struct {
	place
	membership membership
	encoded    []byte // membership as JSON
}

func (p *position) bytes() []byte {
	return append(codec.Uint(codec.Uint(nil, p.Index), p.Term), p.encoded...)
}

func parsePosition(b []byte) (p position, err error) {
	r := codec.NewReader(b)
	p.place = place{r.Uint(), r.Uint()}
	if r.Err() != nil || p.setMembership(r.Rest()) != nil {
		return p, fmt.Errorf("the record of the store's place in the log: %w", codec.ErrDamaged)
	}
	return p, nil
}

func (p *position) setMembership(encoded []byte) error {
	p.membership, p.encoded = membership{}, encoded
	return json.Unmarshal(encoded, &p.membership)
}

// apply carries out committed entries, and moves the position past them.
func (p *position) apply(state *persist.Copy, entries []*pb.Entry) error {
	var changes [][]byte
	for _, e := range entries {
		if e.GetType() == pb.EntryNormal && persist.IsFirstPart(e.GetData()) {
			if err := state.Apply(changes, p.bytes()); err != nil {
				return err
			}
			changes = nil
		}
		p.place = place{e.GetIndex(), e.GetTerm()}
		if change, err := confChange(e); err != nil {
			return err
		} else if change != nil {
			if err := p.setMembership(change.GetContext()); err != nil {
				return err
			}
		} else if len(e.GetData()) > 0 {
			changes = append(changes, e.GetData())
		}
	}
	return state.Apply(changes, p.bytes())
}

// confChange gives nil for an ordinary entry. A change of members has the whole
// new membership as its context.
func confChange(e *pb.Entry) (*pb.ConfChange, error) {
	if e.GetType() == pb.EntryNormal {
		return nil, nil
	}
	change := &pb.ConfChange{}
	return change, proto.Unmarshal(e.GetData(), change)
}

func (p *position) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(p.Index), Term: new(p.Term), ConfState: p.membership.confState()}}
}

// openState opens a copy, and checks that the log goes on from where it is.
func openState(opts persist.Options, l *diskLog) (*persist.Copy, position, error) {
	state, err := persist.OpenCopy(opts)
	if err != nil {
		return nil, position{}, err
	}
	b, err := state.DurablePosition()
	var at position
	if err == nil {
		at, err = parsePosition(b)
	}
	if err == nil {
		if term, missing := l.Term(at.Index); missing != nil || term != at.Term {
			err = fmt.Errorf("the store is at entry %d, and the log has %d to %d: %w", at.Index, l.base.Index, l.last(), codec.ErrDamaged)
		}
	}
	if err != nil {
		return nil, at, errors.Join(err, state.Close())
	}
	return state, at, nil
}
