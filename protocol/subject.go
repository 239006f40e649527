package protocol

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// attributeNames are RabbitMQ's names for the parts of a subject, by object
// identifier. Go's differ: it writes DC, UID and EMAILADDRESS in hexadecimal.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
	"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "TITLE", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS",
	"2.5.4.44": "GENERATIONQUALIFIER", "2.5.4.46": "DNQUALIFIER", "2.5.4.65": "PSEUDONYM",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC", "1.2.840.113549.1.9.1": "EMAILADDRESS",
}

// subjectOf gives a certificate's distinguished name as RabbitMQ names its user:
// in the form of RFC 4514, which has the last part first.
func subjectOf(cert *x509.Certificate) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(cert.RawSubject, &sequence); err != nil {
		return ""
	}
	var parts []string
	for _, set := range slices.Backward(sequence) {
		var attributes []string
		for _, a := range set {
			name, known := attributeNames[a.Type.String()]
			if !known {
				name = a.Type.String()
			}
			// Go escapes the value of a type that it knows, such as the common name.
			commonName := pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: a.Value}
			attributes = append(attributes, name+strings.TrimPrefix(pkix.RDNSequence{{commonName}}.String(), "CN"))
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return escapeNonASCII(strings.Join(parts, ","))
}

// escapeNonASCII writes "ö" as `\C3\B6`.
func escapeNonASCII(text string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b < utf8.RuneSelf {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, `\%02X`, b)
		}
	}
	return string(escaped)
}
