package wire

import (
	"fmt"
	"math"
)

// Descriptor says what a described value means. A peer may send its number or its name.
type Descriptor uint64

// The descriptors of the specification, of its filter expressions, and of the two filters of JMS.
const (
	DescOpen                        Descriptor = 0x10
	DescBegin                       Descriptor = 0x11
	DescAttach                      Descriptor = 0x12
	DescFlow                        Descriptor = 0x13
	DescTransfer                    Descriptor = 0x14
	DescDisposition                 Descriptor = 0x15
	DescDetach                      Descriptor = 0x16
	DescEnd                         Descriptor = 0x17
	DescClose                       Descriptor = 0x18
	DescError                       Descriptor = 0x1d
	DescReceived                    Descriptor = 0x23
	DescAccepted                    Descriptor = 0x24
	DescRejected                    Descriptor = 0x25
	DescReleased                    Descriptor = 0x26
	DescModified                    Descriptor = 0x27
	DescSource                      Descriptor = 0x28
	DescTarget                      Descriptor = 0x29
	DescDeleteOnClose               Descriptor = 0x2b
	DescDeleteOnNoLinks             Descriptor = 0x2c
	DescDeleteOnNoMessages          Descriptor = 0x2d
	DescDeleteOnNoLinksOrMessages   Descriptor = 0x2e
	DescCoordinator                 Descriptor = 0x30
	DescDeclare                     Descriptor = 0x31
	DescDischarge                   Descriptor = 0x32
	DescDeclared                    Descriptor = 0x33
	DescTransactionalState          Descriptor = 0x34
	DescSASLMechanisms              Descriptor = 0x40
	DescSASLInit                    Descriptor = 0x41
	DescSASLChallenge               Descriptor = 0x42
	DescSASLResponse                Descriptor = 0x43
	DescSASLOutcome                 Descriptor = 0x44
	DescHeader                      Descriptor = 0x70
	DescDeliveryAnnotations         Descriptor = 0x71
	DescMessageAnnotations          Descriptor = 0x72
	DescProperties                  Descriptor = 0x73
	DescApplicationProperties       Descriptor = 0x74
	DescData                        Descriptor = 0x75
	DescSequence                    Descriptor = 0x76
	DescValue                       Descriptor = 0x77
	DescFooter                      Descriptor = 0x78
	DescSQLFilter                   Descriptor = 0x120
	DescPropertiesFilter            Descriptor = 0x173
	DescApplicationPropertiesFilter Descriptor = 0x174
	DescNoLocalFilter               Descriptor = 0x0000468C00000003
	DescSelectorFilter              Descriptor = 0x0000468C00000004

	// DescUnknown stands for a name that is none of these, and for no descriptor.
	DescUnknown Descriptor = math.MaxUint64
)

var descriptorNames = map[Descriptor]string{
	DescOpen:                        "amqp:open:list",
	DescBegin:                       "amqp:begin:list",
	DescAttach:                      "amqp:attach:list",
	DescFlow:                        "amqp:flow:list",
	DescTransfer:                    "amqp:transfer:list",
	DescDisposition:                 "amqp:disposition:list",
	DescDetach:                      "amqp:detach:list",
	DescEnd:                         "amqp:end:list",
	DescClose:                       "amqp:close:list",
	DescError:                       "amqp:error:list",
	DescReceived:                    "amqp:received:list",
	DescAccepted:                    "amqp:accepted:list",
	DescRejected:                    "amqp:rejected:list",
	DescReleased:                    "amqp:released:list",
	DescModified:                    "amqp:modified:list",
	DescSource:                      "amqp:source:list",
	DescTarget:                      "amqp:target:list",
	DescDeleteOnClose:               "amqp:delete-on-close:list",
	DescDeleteOnNoLinks:             "amqp:delete-on-no-links:list",
	DescDeleteOnNoMessages:          "amqp:delete-on-no-messages:list",
	DescDeleteOnNoLinksOrMessages:   "amqp:delete-on-no-links-or-messages:list",
	DescCoordinator:                 "amqp:coordinator:list",
	DescDeclare:                     "amqp:declare:list",
	DescDischarge:                   "amqp:discharge:list",
	DescDeclared:                    "amqp:declared:list",
	DescTransactionalState:          "amqp:transactional-state:list",
	DescSASLMechanisms:              "amqp:sasl-mechanisms:list",
	DescSASLInit:                    "amqp:sasl-init:list",
	DescSASLChallenge:               "amqp:sasl-challenge:list",
	DescSASLResponse:                "amqp:sasl-response:list",
	DescSASLOutcome:                 "amqp:sasl-outcome:list",
	DescHeader:                      "amqp:header:list",
	DescDeliveryAnnotations:         "amqp:delivery-annotations:map",
	DescMessageAnnotations:          "amqp:message-annotations:map",
	DescProperties:                  "amqp:properties:list",
	DescApplicationProperties:       "amqp:application-properties:map",
	DescData:                        "amqp:data:binary",
	DescSequence:                    "amqp:amqp-sequence:list",
	DescValue:                       "amqp:amqp-value:*",
	DescFooter:                      "amqp:footer:map",
	DescSQLFilter:                   "amqp:sql-filter",
	DescPropertiesFilter:            "amqp:properties-filter",
	DescApplicationPropertiesFilter: "amqp:application-properties-filter",
	DescNoLocalFilter:               "apache.org:no-local-filter:list",
	DescSelectorFilter:              "apache.org:selector-filter:string",
}

var descriptorsByName = func() map[string]Descriptor {
	byName := map[string]Descriptor{}
	for d, name := range descriptorNames {
		byName[name] = d
	}
	return byName
}()

func (d Descriptor) String() string {
	if name, ok := descriptorNames[d]; ok {
		return name
	}
	if d == DescUnknown {
		return "a value of no known kind"
	}
	return fmt.Sprintf("descriptor 0x%x", uint64(d))
}

// Descriptor gives a described value's descriptor, and the value that it describes.
func (v Value) Descriptor() (Descriptor, Value) {
	if len(v) > 3 && v[0] == codeDescribed && v[1] == codeSmallUlong {
		return Descriptor(v[2]), v[3:]
	}
	descriptor, value, _ := v.Described()
	if n, ok := descriptor.Uint(); ok {
		return Descriptor(n), value
	}
	name, _ := descriptor.Bytes()
	if d, ok := descriptorsByName[string(name)]; ok {
		return d, value
	}
	return DescUnknown, value
}

func (d Descriptor) appendTo(dst []byte) []byte {
	return appendUlong(append(dst, codeDescribed), uint64(d))
}
