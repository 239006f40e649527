package wire

import "encoding/binary"

// This file holds the methods that come once per message. They give the same
// results as ParseMethod and AppendMethod, without allocating.

// PublishView is a basic.publish whose strings are views into the frame.
type PublishView struct {
	Exchange, RoutingKey []byte
	Mandatory, Immediate bool
}

// Parse reads a payload for which MethodOf gives IDBasicPublish.
func (v *PublishView) Parse(payload []byte) error {
	if len(payload) < 6 {
		return errFields(IDBasicPublish)
	}
	rest := payload[6:]
	v.Exchange, rest = splitShortString(rest)
	v.RoutingKey, rest = splitShortString(rest)
	if len(rest) != 1 {
		return errFields(IDBasicPublish)
	}
	v.Mandatory, v.Immediate = rest[0]&1 != 0, rest[0]&2 != 0
	return nil
}

// DeliverView is a basic.deliver whose strings are views into the frame.
type DeliverView struct {
	ConsumerTag          []byte
	DeliveryTag          uint64
	Redelivered          bool
	Exchange, RoutingKey []byte
}

// Parse reads a payload for which MethodOf gives IDBasicDeliver.
func (v *DeliverView) Parse(payload []byte) error {
	if len(payload) < 4 {
		return errFields(IDBasicDeliver)
	}
	var rest []byte
	v.ConsumerTag, rest = splitShortString(payload[4:])
	if len(rest) < 9 {
		return errFields(IDBasicDeliver)
	}
	v.DeliveryTag, v.Redelivered = binary.BigEndian.Uint64(rest), rest[8]&1 != 0
	v.Exchange, rest = splitShortString(rest[9:])
	if len(rest) == 0 || int(rest[0]) != len(rest)-1 {
		return errFields(IDBasicDeliver)
	}
	v.RoutingKey = rest[1:]
	return nil
}

// splitShortString gives two empty slices if b is too short.
func splitShortString(b []byte) (s, rest []byte) {
	if len(b) == 0 || int(b[0]) >= len(b) {
		return nil, nil
	}
	end := 1 + int(b[0])
	return b[1:end], b[end:]
}

// AppendDeliver encodes a basic.deliver frame.
func AppendDeliver(dst []byte, channel uint16, m *BasicDeliver) []byte {
	consumer, exchange, key := cut(m.ConsumerTag), cut(m.Exchange), cut(m.RoutingKey)
	dst = AppendPrefix(dst, FrameMethod, channel, 16+len(consumer)+len(exchange)+len(key))
	dst = binary.BigEndian.AppendUint32(dst, uint32(IDBasicDeliver))
	dst = appendShortString(dst, consumer)
	dst = append(binary.BigEndian.AppendUint64(dst, m.DeliveryTag), bit(m.Redelivered))
	return append(appendShortString(appendShortString(dst, exchange), key), FrameEnd)
}

const ackSize = 13

// ParseAck reads a payload for which MethodOf gives IDBasicAck.
func ParseAck(payload []byte) (BasicAck, error) {
	if len(payload) != ackSize {
		return BasicAck{}, errFields(IDBasicAck)
	}
	return BasicAck{DeliveryTag: binary.BigEndian.Uint64(payload[4:]), Multiple: payload[12]&1 != 0}, nil
}

// AppendAck encodes a basic.ack frame.
func AppendAck(dst []byte, channel uint16, tag uint64, multiple bool) []byte {
	dst = AppendPrefix(dst, FrameMethod, channel, ackSize)
	dst = binary.BigEndian.AppendUint32(dst, uint32(IDBasicAck))
	return append(binary.BigEndian.AppendUint64(dst, tag), bit(multiple), FrameEnd)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
