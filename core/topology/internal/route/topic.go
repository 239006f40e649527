package route

import (
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core/props"
)

const oneWord, anyWords = "*", "#"

// topicIndex keeps patterns without a wildcard in a map, and the rest in a
// trie of words. As in RabbitMQ, the empty key has no words, and any other has
// one more word than dots, empty ones included.
//
// Match walks all paths of the trie at once, a word at a time, and is at each
// node at most once per word. So its work is bounded by words times nodes,
// where backtracking over "#" would be exponential.
type topicIndex[T comparable] struct {
	exact directIndex[T]
	root  node[T]
}

type node[T comparable] struct {
	words      map[string]*node[T]
	star, hash *node[T]
	targets    set[T]
}

func hasWildcard(words []string) bool {
	return slices.Contains(words, oneWord) || slices.Contains(words, anyWords)
}

func (t *topicIndex[T]) Add(key string, _ props.Table, target T) {
	words := strings.Split(key, ".")
	if !hasWildcard(words) {
		t.exact.Add(key, nil, target)
		return
	}
	n := &t.root
	for _, word := range words {
		if n.child(word) == nil {
			n.setChild(word, &node[T]{})
		}
		n = n.child(word)
	}
	n.targets.add(target)
}

func (t *topicIndex[T]) Remove(key string, _ props.Table, target T) {
	if words := strings.Split(key, "."); hasWildcard(words) {
		t.root.remove(words, target)
	} else {
		t.exact.Remove(key, nil, target)
	}
}

func (t *topicIndex[T]) Match(dst []T, key string, _ props.Table) []T {
	dst = t.exact.Match(dst, key, nil)
	if t.root.isLeaf() {
		return dst
	}
	// A "#" node takes any word, so once reached it stays in hashes. Any other
	// node is in here only for the word that led to it.
	var buffers [3][scanLimit]*node[T]
	here, next := append(buffers[0][:0], &t.root), buffers[1][:0]
	hashes := reached[T]{nodes: buffers[2][:0]}.from(here)
	for more := key != ""; more && len(here)+len(hashes.nodes) > 0; {
		var word string
		word, key, more = strings.Cut(key, ".")
		next = step(step(next[:0], here, word), hashes.nodes, word)
		here, next = next, here
		hashes = hashes.from(here)
	}
	for _, n := range here {
		dst = append(dst, n.targets.items...)
	}
	for _, n := range hashes.nodes {
		dst = append(dst, n.targets.items...)
	}
	return dst
}

// step appends the children of nodes that take exactly this word.
func step[T comparable](dst, nodes []*node[T], word string) []*node[T] {
	for _, n := range nodes {
		if child := n.words[word]; child != nil {
			dst = append(dst, child)
		}
		if n.star != nil {
			dst = append(dst, n.star)
		}
	}
	return dst
}

// reached is the "#" nodes that one Match has come to. It is passed by value,
// which keeps its first nodes on the stack.
type reached[T comparable] struct {
	nodes []*node[T]
	later map[*node[T]]bool // those past the first scanLimit
}

// from adds the "#" nodes that follow nodes without taking a word.
func (r reached[T]) from(nodes []*node[T]) reached[T] {
	for _, n := range nodes {
		for h := n.hash; h != nil && !r.has(h); h = h.hash {
			if r.nodes = append(r.nodes, h); len(r.nodes) <= scanLimit {
				continue
			}
			if r.later == nil {
				r.later = map[*node[T]]bool{}
			}
			r.later[h] = true
		}
	}
	return r
}

func (r reached[T]) has(n *node[T]) bool {
	return slices.Contains(r.nodes[:min(len(r.nodes), scanLimit)], n) || r.later[n]
}

func (n *node[T]) child(word string) *node[T] {
	switch word {
	case oneWord:
		return n.star
	case anyWords:
		return n.hash
	}
	return n.words[word]
}

// setChild removes the child if given nil.
func (n *node[T]) setChild(word string, child *node[T]) {
	switch {
	case word == oneWord:
		n.star = child
	case word == anyWords:
		n.hash = child
	case child == nil:
		delete(n.words, word)
	case n.words == nil:
		n.words = map[string]*node[T]{word: child}
	default:
		n.words[word] = child
	}
}

func (n *node[T]) isLeaf() bool { return len(n.words) == 0 && n.star == nil && n.hash == nil }

// remove takes target from the end of the path, and prunes what that empties.
func (n *node[T]) remove(path []string, target T) {
	if len(path) == 0 {
		n.targets.remove(target)
		return
	}
	if child := n.child(path[0]); child != nil {
		child.remove(path[1:], target)
		if child.isLeaf() && len(child.targets.items) == 0 {
			n.setChild(path[0], nil)
		}
	}
}
