package perf

import (
	"bytes"
	"errors"
	"strconv"
)

var errNotNATS = errors.New("the broker's answer is not NATS")

// maxNATSLine is far more than the longest line, the INFO of a large cluster.
const maxNATSLine = 1 << 20

// natsFrame is one line from a NATS server, and any message that follows it. It points into the input.
type natsFrame struct {
	line, verb             []byte
	subscription           byte
	replyTo, headers, body []byte
}

// nextNATSFrame also gives the frame's length, which is 0 if not all of it has come.
func nextNATSFrame(input []byte) (f natsFrame, n int, err error) {
	end := bytes.IndexByte(input, '\n')
	if end < 0 {
		if len(input) > maxNATSLine {
			err = errNotNATS
		}
		return f, 0, err
	}
	f.line, n = bytes.TrimSuffix(input[:end], []byte("\r")), end+1
	var rest []byte
	f.verb, rest = firstWord(f.line)
	hasHeaders := string(f.verb) == "HMSG"
	if !hasHeaders && string(f.verb) != "MSG" {
		return f, n, nil
	}
	// The rest is: subject, subscription, [reply subject,] [size of the headers,] whole size.
	rest, size := lastNumber(rest)
	headerSize := 0
	if hasHeaders {
		rest, headerSize = lastNumber(rest)
	}
	_, rest = firstWord(rest)
	id, rest := firstWord(rest)
	if len(id) != 1 || headerSize < 0 || size < headerSize || size > 2*maxSize {
		return f, 0, errNotNATS
	}
	if len(input) < n+size+len("\r\n") {
		return f, 0, nil
	}
	f.subscription, f.replyTo, f.headers, f.body = id[0], rest, input[n:n+headerSize], input[n+headerSize:n+size]
	return f, n + size + len("\r\n"), nil
}

func firstWord(text []byte) (word, rest []byte) {
	if i := bytes.IndexByte(text, ' '); i >= 0 {
		return text[:i], text[i+1:]
	}
	return text, nil
}

// lastNumber gives -1 if the last word is not a number.
func lastNumber(text []byte) (rest []byte, n int) {
	i := bytes.LastIndexByte(text, ' ')
	n, err := strconv.Atoi(string(text[i+1:]))
	if i < 0 || err != nil {
		return nil, -1
	}
	return text[:i], n
}
