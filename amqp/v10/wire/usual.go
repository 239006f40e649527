package wire

import "encoding/binary"

// What comes with every message is read here, quickly, if it has the encodings that clients
// use, and otherwise by its fields method. FuzzFrame checks that the
// two agree.

// usualList gives the fields of a composite that has a one-byte descriptor, and the
// bytes after it.
func usualList(b []byte, d Descriptor) (u usual, after []byte) {
	switch {
	case len(b) < 4 || b[0] != codeDescribed || b[1] != codeSmallUlong || Descriptor(b[2]) != d:
	case b[3] == codeList0:
		return usual{}, b[4:]
	case b[3] == codeList8 && len(b) > 5 && b[4] > 0 && int(b[4]) <= len(b)-5:
		end := 5 + int(b[4])
		return usual{rest: b[6:end], left: int(b[5])}, b[end:]
	case b[3] == codeList8|wide && len(b) >= 12:
		size, count := binary.BigEndian.Uint32(b[4:]), binary.BigEndian.Uint32(b[8:])
		if size >= 4 && uint64(size) <= uint64(len(b)-8) && count <= size {
			return usual{rest: b[12 : 8+size], left: int(count)}, b[8+size:]
		}
	}
	return usual{left: unusual}, nil
}

// usual reads fields. Those after the last are null.
type usual struct {
	rest []byte
	left int // of the fields, or unusual
}

const unusual = -1

// code takes the next field's format code.
func (u *usual) code() byte {
	if u.left <= 0 {
		return codeNull
	}
	if len(u.rest) == 0 {
		u.left = unusual
		return codeNull
	}
	code := u.rest[0]
	u.rest, u.left = u.rest[1:], u.left-1
	return code
}

func (u *usual) flag() bool {
	code := u.code()
	if code-codeNull > codeFalse-codeNull {
		u.left = unusual
	}
	return code == codeTrue
}

func (u *usual) uint() (n Optional[uint32]) {
	switch code := u.code(); {
	case code == codeNull, code == codeUint0:
		n.Set = code == codeUint0
	case code == codeSmallUint && len(u.rest) >= 1:
		n, u.rest = Optional[uint32]{uint32(u.rest[0]), true}, u.rest[1:]
	case code == codeUint && len(u.rest) >= 4:
		n, u.rest = Optional[uint32]{binary.BigEndian.Uint32(u.rest), true}, u.rest[4:]
	default:
		u.left = unusual
	}
	return n
}

func (u *usual) ubyte() (n Optional[uint8]) {
	if code := u.code(); code == codeUbyte && len(u.rest) >= 1 {
		n, u.rest = Optional[uint8]{u.rest[0], true}, u.rest[1:]
	} else if code != codeNull {
		u.left = unusual
	}
	return n
}

func (u *usual) binary() (b []byte) {
	if code := u.code(); code == codeBinary8 && len(u.rest) > 0 && int(u.rest[0]) < len(u.rest) {
		end := 1 + int(u.rest[0])
		b, u.rest = u.rest[1:end:end], u.rest[end:]
	} else if code != codeNull {
		u.left = unusual
	}
	return b
}

// done says whether all the fields have been read, apart from nulls.
func (u *usual) done() bool {
	for u.left > 0 {
		if u.code() != codeNull {
			return false
		}
	}
	return u.left == 0
}

func (h *Header) parseUsual(b []byte) (after []byte, ok bool) {
	u, after := usualList(b, DescHeader)
	h.Durable, h.Priority, h.TTL, h.FirstAcquirer, h.DeliveryCount = u.flag(), u.ubyte(), u.uint(), u.flag(), u.uint().Value
	return after, u.done()
}

func (t *Transfer) parseUsual(body []byte) (payload []byte, ok bool) {
	u, payload := usualList(body, DescTransfer)
	handle := u.uint()
	t.Handle, t.DeliveryID, t.DeliveryTag, t.MessageFormat, t.Settled, t.More = handle.Value, u.uint(), u.binary(), u.uint(), u.flag(), u.flag()
	return payload, handle.Set && u.done()
}

// appendUsual is for a first transfer that has nothing after More.
func (t *Transfer) appendUsual(dst []byte) []byte {
	dst = append(dst, codeDescribed, codeSmallUlong, byte(DescTransfer), codeList8, 0, 6)
	size := len(dst) - 2
	dst = appendUint(appendUint(dst, t.Handle), t.DeliveryID.Value)
	dst = append(append(dst, codeBinary8, byte(len(t.DeliveryTag))), t.DeliveryTag...)
	dst = append(appendUint(dst, t.MessageFormat.Value), boolCode(t.Settled), boolCode(t.More))
	dst[size] = byte(len(dst) - size - 1)
	return dst
}

// usualAccepted is the outcome accepted.
const usualAccepted = "\x00\x53\x24\x45"

func (d *Disposition) parseUsual(body []byte) bool {
	u, _ := usualList(body, DescDisposition)
	role, first, last := u.code(), u.uint(), u.uint()
	if d.Settled = u.flag(); u.left != 1 || string(u.rest) != usualAccepted || !first.Set || role != codeTrue && role != codeFalse {
		return false
	}
	d.Role, d.First, d.Last, d.State.Kind = role == codeTrue, first.Value, last.Or(first.Value), Accepted
	return true
}
