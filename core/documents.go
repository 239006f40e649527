package core

import (
	"bytes"

	"github.com/cairnmq/cairn/persist"
)

// DocumentKind separates the documents of different owners. Its values are
// stored, and so do not change.
type DocumentKind byte

// The kinds.
const (
	DocumentBranch DocumentKind = 'x' // a bridge's XA branch at another broker
	DocumentBridge DocumentKind = 'b'
	DocumentGlobal DocumentKind = 'g' // a global parameter
	DocumentPolicy DocumentKind = 'p'
	DocumentUser   DocumentKind = 'u'
	DocumentVhost  DocumentKind = 'v'
	// DocumentBookmark is where a bridge has got to in a stream.
	DocumentBookmark DocumentKind = 'k'

	documentID DocumentKind = 'i'
)

func documentKey(kind DocumentKind, name string) []byte {
	return append([]byte{recordDocument, byte(kind)}, name...)
}

// SaveDocument durably stores a definition that is made at run time, in an
// encoding of its owner's. A nil value deletes it.
func (b *Broker) SaveDocument(kind DocumentKind, name string, value []byte) error {
	return b.SaveDocuments(kind, map[string][]byte{name: value})
}

// SaveDocuments is SaveDocument for several, by name, in one atomic write.
func (b *Broker) SaveDocuments(kind DocumentKind, values map[string][]byte) error {
	batch := &persist.Batch{}
	for name, value := range values {
		if value == nil {
			batch.DeleteMeta(documentKey(kind, name))
		} else {
			batch.SetMeta(documentKey(kind, name), value)
		}
	}
	return b.store.Commit(batch)
}

// Document gives one document, or nil if there is none.
func (b *Broker) Document(kind DocumentKind, name string) (document []byte, err error) {
	_, err = b.store.Meta(documentKey(kind, name), func(value []byte) error {
		document = bytes.Clone(value)
		return nil
	})
	return document, err
}

// Documents gives all documents of a kind, by name.
func (b *Broker) Documents(kind DocumentKind) (map[string][]byte, error) {
	documents := map[string][]byte{}
	return documents, b.store.ScanMeta(documentKey(kind, ""), func(name, value []byte) error {
		documents[string(name)] = bytes.Clone(value)
		return nil
	})
}
