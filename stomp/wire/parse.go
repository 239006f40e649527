package wire

import (
	"bytes"
	"fmt"
	"math"
)

// Limits bounds one frame. Zero means no limit.
type Limits struct {
	MaxHeaderBytes int // the command and all header lines, as sent
	MaxHeaderCount int
	MaxBody        int64
	// The names by which a refusal calls MaxHeaderBytes and MaxBody, if they have any.
	HeaderBytesName, BodyName string
}

// ParseError says why a stream is not STOMP. Nothing after it can be read.
type ParseError struct {
	TooLarge bool // the frame is past a limit, and may be well formed
	Text     string
	Receipt  []byte // the frame's receipt header, if the parser got that far
}

func (e *ParseError) Error() string { return e.Text }

const (
	longestCommandLine = len("UNSUBSCRIBE\r\n")
	keptHeaders        = 64 // a larger header list is let go after its frame
	noLength           = -1
)

// Parser finds frames in a byte stream. The zero value reads STOMP 1.0 without
// limits. Both fields may change between frames.
//
// While a frame is incomplete the parser remembers only offsets, so the caller
// may move its buffer, and each call looks only at the bytes that are new.
type Parser struct {
	Version Version
	Limits  Limits

	frame   Frame
	scanned int // bytes of the pending frame that were searched in vain
	head    int // size of its command, headers and blank line; 0 until they are all there
	length  int // its content-length, or noLength
}

// Next parses the first frame in buf, and returns it with the number of bytes
// that the caller must discard. A nil frame means that more bytes are needed:
// n then covers only the heart-beats and stray NULs before the frame, and the
// next buf must begin with the rest.
//
// The frame is valid until the next call, and points into buf, where its
// headers are unescaped in place. An error is a *ParseError.
func (p *Parser) Next(buf []byte) (f *Frame, n int, err error) {
	if cap(p.frame.Headers) > keptHeaders {
		p.frame.Headers = nil
	}
	if p.scanned == 0 {
		for n < len(buf) && (buf[n] == '\n' || buf[n] == '\r' || buf[n] == 0) {
			n++
		}
	}
	size, perr := p.parse(buf[n:])
	if perr != nil {
		if perr.Receipt == nil {
			perr.Receipt = p.receipt()
		}
		return nil, n, perr
	}
	if size == 0 {
		// An idle parser must not pin a buffer that its caller has replaced.
		clear(p.frame.Headers[:cap(p.frame.Headers)])
		p.frame.Body = nil
		return nil, n, nil
	}
	p.scanned, p.head = 0, 0
	return &p.frame, n + size, nil
}

// parse gives the size of the frame that buf begins with, or 0 if it is not
// all there.
func (p *Parser) parse(buf []byte) (int, *ParseError) {
	p.frame.Headers = p.frame.Headers[:0]
	if len(buf) == 0 {
		return 0, nil
	}
	split := p.head == 0
	if split {
		if p.scanned > longestCommandLine && !headEnds(buf[p.scanned-2:]) {
			return 0, p.awaitHead(buf)
		}
		if err := p.splitHead(buf); err != nil || p.head == 0 {
			return 0, err
		}
		p.scanned = p.head
	}
	end, err := p.findEnd(buf)
	if end == 0 && err == nil {
		return 0, nil
	}
	if !split {
		if err := p.splitHead(buf); err != nil {
			return 0, err
		}
	}
	if err != nil {
		return 0, err
	}
	p.frame.Body = buf[p.head:end:end]
	return end + 1, p.decodeHeaders(buf[:p.head])
}

// headEnds says whether b holds a blank line, or a NUL where one should be.
func headEnds(b []byte) bool {
	return bytes.Contains(b, []byte("\n\n")) || bytes.Contains(b, []byte("\n\r\n")) || bytes.Contains(b, []byte("\n\x00"))
}

// awaitHead notes that buf ends inside the head.
func (p *Parser) awaitHead(buf []byte) *ParseError {
	p.scanned = len(buf)
	return p.checkHeadSize(len(buf))
}

func (p *Parser) checkHeadSize(size int) *ParseError {
	if limit := p.Limits.MaxHeaderBytes; limit > 0 && size > limit {
		return tooLarge("the frame's headers are larger than the limit of %d bytes%s: put large values in the body",
			limit, aside(p.Limits.HeaderBytesName))
	}
	return nil
}

// splitHead reads the command and the header lines without changing buf. It
// sets p.head and p.length if it reaches the blank line.
func (p *Parser) splitHead(buf []byte) *ParseError {
	pos, err := p.splitCommand(buf)
	if err != nil {
		return err
	}
	for pos > 0 && pos < len(buf) {
		if buf[pos] == 0 {
			return malformed("the frame ends inside its headers: put a blank line before the body and the NUL")
		}
		size := bytes.IndexByte(buf[pos:], '\n')
		if size < 0 {
			break
		}
		line := trimCR(buf[pos : pos+size])
		pos += size + 1
		if len(line) == 0 {
			return p.endHead(pos)
		}
		colon := bytes.IndexByte(line, ':')
		if colon < 1 {
			return malformed("the header line %.80q is not name:value", line)
		}
		if limit := p.Limits.MaxHeaderCount; limit > 0 && len(p.frame.Headers) == limit {
			return tooLarge("the frame has more than the limit of %d headers", limit)
		}
		p.frame.Headers = append(p.frame.Headers, Header{Name: line[:colon:colon], Value: line[colon+1 : len(line) : len(line)]})
	}
	return p.awaitHead(buf)
}

// splitCommand gives the size of the command line, or 0 if it is incomplete.
func (p *Parser) splitCommand(buf []byte) (int, *ParseError) {
	line := buf[:min(len(buf), longestCommandLine)]
	size := bytes.IndexByte(line, '\n')
	if size < 0 && len(line) < longestCommandLine && plausibleCommand(line) {
		return 0, nil
	}
	if size >= 0 {
		line = trimCR(line[:size])
	}
	command, ok := ParseCommand(line)
	if !ok {
		return 0, malformed("%q is not a STOMP command: a frame begins with one, in upper case, such as CONNECT or SEND", line)
	}
	p.frame.Command = command
	return size + 1, nil
}

// plausibleCommand lets another protocol's greeting fail without a newline.
func plausibleCommand(start []byte) bool {
	for _, c := range start {
		if c != '\r' && (c < ' ' || c > '~') {
			return false
		}
	}
	return true
}

func trimCR(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\r' {
		return line[:n-1]
	}
	return line
}

func (p *Parser) endHead(size int) *ParseError {
	if err := p.checkHeadSize(size); err != nil {
		return err
	}
	p.head, p.length = size, noLength
	text, ok := p.frame.Get("content-length")
	if !ok || !p.frame.Command.hasBody() {
		return nil
	}
	length, ok := ParseUint(text)
	if !ok || length > math.MaxInt/2 {
		return malformed("content-length %.40q is not a number of bytes", text)
	}
	p.length = int(length)
	return p.checkBodySize(p.length)
}

func (p *Parser) checkBodySize(size int) *ParseError {
	if limit := p.Limits.MaxBody; limit > 0 && int64(size) > limit {
		return tooLarge("the frame's body is larger than the limit of %d bytes%s", limit, aside(p.Limits.BodyName))
	}
	return nil
}

// findEnd gives the offset of the NUL that ends the frame, or 0 if it has not
// arrived.
func (p *Parser) findEnd(buf []byte) (int, *ParseError) {
	if p.length != noLength {
		end := p.head + p.length
		if end >= len(buf) {
			return 0, nil
		}
		if buf[end] != 0 {
			return 0, malformed("no NUL follows the %d bytes that content-length gives: count the body's bytes, not its characters", p.length)
		}
		return end, nil
	}
	size := bytes.IndexByte(buf[p.scanned:], 0)
	if size < 0 {
		p.scanned = len(buf)
		return 0, p.checkBodySize(len(buf) - p.head)
	}
	end := p.scanned + size
	return end, p.checkBodySize(end - p.head)
}

// decodeHeaders trims the values of STOMP 1.0, whose own examples pad them, and
// unescapes the headers of later versions.
func (p *Parser) decodeHeaders(head []byte) *ParseError {
	headers := p.frame.Headers
	switch {
	case p.frame.Command.literal():
	case p.Version == V10:
		for i := range headers {
			headers[i].Value = TrimSpace(headers[i].Value)
		}
	default:
		return p.unescapeHeaders(bytes.Count(head, []byte{'\\'}))
	}
	return nil
}

// unescapeHeaders stops once it has passed all the head's backslashes.
func (p *Parser) unescapeHeaders(backslashes int) (first *ParseError) {
	for i := 0; backslashes > 0 && i < len(p.frame.Headers); i++ {
		h := &p.frame.Headers[i]
		size := len(h.Name) + len(h.Value)
		h.Name, h.Value = p.unescape(h.Name, &first), p.unescape(h.Value, &first)
		backslashes -= size - len(h.Name) - len(h.Value)
	}
	if first != nil {
		receipt, _ := p.frame.Get("receipt")
		first.Receipt = bytes.Clone(receipt)
	}
	return first
}

// unescape decodes b in place. It goes on past a bad escape, which it records
// in failed, so that the error can still carry the frame's receipt.
func (p *Parser) unescape(b []byte, failed **ParseError) []byte {
	out := bytes.IndexByte(b, '\\')
	if out < 0 {
		return b
	}
	for in := out; in < len(b); in, out = in+1, out+1 {
		c := b[in]
		if c == '\\' {
			escape := b[in:min(in+2, len(b))]
			if c = p.Version.unescaped(escape); c == 0 && *failed == nil {
				*failed = malformed(`%q in a header is not an escape of STOMP %s: write a backslash as \\`, escape, p.Version)
			}
			in++
		}
		b[out] = c
	}
	return b[:out]
}

// unescaped gives the byte that an escape stands for, or 0.
func (v Version) unescaped(escape []byte) byte {
	switch string(escape) {
	case `\\`:
		return '\\'
	case `\c`:
		return ':'
	case `\n`:
		return '\n'
	case `\r`:
		if v >= V12 {
			return '\r'
		}
	}
	return 0
}

// receipt gives the receipt header of a frame that failed before it was decoded.
func (p *Parser) receipt() []byte {
	value, _ := p.frame.Get("receipt")
	value = bytes.Clone(value)
	if p.Version == V10 {
		return value
	}
	var ignored *ParseError
	return p.unescape(value, &ignored)
}

// TrimSpace removes the spaces and tabs round a value.
func TrimSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	for len(b) > 0 && (b[len(b)-1] == ' ' || b[len(b)-1] == '\t') {
		b = b[:len(b)-1]
	}
	return b
}

// ParseUint reads a header value of up to 18 decimal digits, with or without
// spaces round it.
func ParseUint(b []byte) (int64, bool) {
	b = TrimSpace(b)
	if len(b) == 0 || len(b) > 18 {
		return 0, false
	}
	var n int64
	for _, c := range b {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

func malformed(format string, args ...any) *ParseError {
	return &ParseError{Text: fmt.Sprintf(format, args...)}
}

func aside(name string) string {
	if name == "" {
		return ""
	}
	return " (" + name + ")"
}

func tooLarge(format string, args ...any) *ParseError {
	return &ParseError{TooLarge: true, Text: fmt.Sprintf(format, args...)}
}
