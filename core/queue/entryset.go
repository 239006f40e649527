package queue

import (
	"iter"
	"slices"
	"sync"
)

const (
	blockEntries = 256
	keptEntries  = 64 // an empty set keeps a block up to this size
)

var blockPool = sync.Pool{New: func() any { return new([blockEntries]*Entry) }}

// entrySet holds entries in order of position, in short blocks. Nearly every
// message is added at the end and taken from the front, which here costs no
// comparison beyond one and no allocation; a general B-tree would pay for a search
// each time. An insertion elsewhere moves one block. The zero value is empty.
type entrySet struct {
	blocks [][]*Entry // none is empty, unless the set is
	skip   int        // the entries of the first block that have been popped
	size   int
}

func (s *entrySet) block(i int) []*Entry {
	if i == 0 {
		return s.blocks[0][s.skip:]
	}
	return s.blocks[i]
}

// first is nil for an empty set.
func (s *entrySet) first() *Entry {
	if s.size == 0 {
		return nil
	}
	return s.blocks[0][s.skip]
}

func (s *entrySet) popFirst() {
	b := s.blocks[0]
	b[s.skip] = nil
	s.size--
	switch s.skip++; {
	case s.skip < len(b):
		return
	case s.size > 0:
		s.blocks[0], s.blocks, s.skip = nil, s.blocks[1:], 0
	case cap(b) <= keptEntries:
		s.blocks[0], s.skip = b[:0], 0
	default:
		*s = entrySet{}
	}
	if cap(b) == blockEntries {
		blockPool.Put((*[blockEntries]*Entry)(b[:blockEntries]))
	}
}

// search gives the block and the index in it of the first entry at or after p. If
// there is none, the block is past the last.
func (s *entrySet) search(p Position) (block, index int, found bool) {
	if s.size == 0 {
		return len(s.blocks), 0, false
	}
	compare := func(e *Entry, p Position) int { return e.position().compare(p) }
	last := func(b []*Entry, p Position) int { return compare(b[len(b)-1], p) }
	if last(s.blocks[len(s.blocks)-1], p) < 0 {
		return len(s.blocks), 0, false
	}
	block, _ = slices.BinarySearchFunc(s.blocks, p, last)
	index, found = slices.BinarySearchFunc(s.block(block), p, compare)
	return block, index, found
}

// find gives nil if there is no entry at p.
func (s *entrySet) find(p Position) *Entry {
	if block, index, found := s.search(p); found {
		return s.block(block)[index]
	}
	return nil
}

// put adds e, and gives the entry that had its position, if any.
func (s *entrySet) put(e *Entry) (replaced *Entry) {
	if n := len(s.blocks); s.size == 0 || s.blocks[n-1][len(s.blocks[n-1])-1].position().Before(e.position()) {
		s.push(e)
		return nil
	}
	block, index, found := s.search(e.position())
	if found {
		replaced, s.block(block)[index] = s.block(block)[index], e
		return replaced
	}
	s.size++
	if block == 0 && s.skip > 0 {
		s.skip--
		b := s.block(0)
		copy(b, b[1:index+1])
		b[index] = e
		return nil
	}
	b := slices.Insert(s.blocks[block], index, e)
	if s.blocks[block] = b; len(b) > 2*blockEntries {
		s.blocks = slices.Insert(s.blocks, block+1, slices.Clone(b[blockEntries:]))
		clear(b[blockEntries:])
		s.blocks[block] = b[:blockEntries]
	}
	return nil
}

func (s *entrySet) push(e *Entry) {
	switch n := len(s.blocks); {
	case n == 0:
		s.blocks = [][]*Entry{{e}}
	case len(s.blocks[n-1]) >= blockEntries:
		s.blocks = append(s.blocks, append(blockPool.Get().(*[blockEntries]*Entry)[:0], e))
	default:
		s.blocks[n-1] = append(s.blocks[n-1], e)
	}
	s.size++
}

// from gives the entries at or after p. The set must not change meanwhile.
func (s *entrySet) from(p Position) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for block, index, _ := s.search(p); block < len(s.blocks); block, index = block+1, 0 {
			for _, e := range s.block(block)[index:] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (s *entrySet) removeIf(remove func(*Entry) bool) {
	old := *s
	*s = entrySet{}
	for e := range old.from(Position{}) {
		if !remove(e) {
			s.push(e)
		}
	}
}
