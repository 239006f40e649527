package txn

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// XID is an xid as the XA standard has it. The registry, the store and operators know
// a transaction by a name, which is any text: Name gives that of an XID.
type XID struct {
	FormatID       int32
	Global, Branch []byte
}

// Name is stored, so it must never change.
func (x XID) Name() string { return fmt.Sprintf("%d:%x:%x", x.FormatID, x.Global, x.Branch) }

// ParseName undoes Name. It is false for a name that no XID has.
func ParseName(name string) (x XID, ok bool) {
	parts := strings.Split(name, ":")
	if len(parts) != 3 {
		return XID{}, false
	}
	// What does not parse comes back from Name as something else.
	format, _ := strconv.ParseInt(parts[0], 10, 32)
	x.FormatID = int32(format)
	x.Global, _ = hex.DecodeString(parts[1])
	x.Branch, _ = hex.DecodeString(parts[2])
	return x, x.Name() == name
}
