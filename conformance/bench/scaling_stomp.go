package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// stompClient writes frames as text. What it writes is buffered until it has to
// wait for the broker.
type stompClient struct {
	reader *bufio.Reader
	writer *bufio.Writer
}

func (r *rig) connectSTOMP(version string) (*stompClient, error) {
	socket, err := r.dial(r.trial.broker.STOMPAddr)
	if err != nil {
		return nil, err
	}
	c := &stompClient{bufio.NewReaderSize(socket, 256*kibibyte), bufio.NewWriterSize(socket, 256*kibibyte)}
	c.write("CONNECT", "accept-version:"+version, "host:/")
	_, err = c.expect("CONNECTED")
	return c, err
}

// write leaves a failure for expect to report.
func (c *stompClient) write(lines ...string) {
	_, _ = c.writer.WriteString(strings.Join(lines, "\n") + "\n\n\x00")
}

// expect reads a frame, and gives its headers with their escapes, ready to be sent back.
func (c *stompClient) expect(command string) (map[string]string, error) {
	if c.reader.Buffered() <= len("\n") { // which may follow a frame
		if err := c.writer.Flush(); err != nil {
			return nil, err
		}
	}
	got, headers := "", map[string]string{}
	for {
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return nil, err
		}
		text := string(bytes.TrimSuffix(line, []byte("\n")))
		if got == "" {
			got = text
		} else if name, value, ok := strings.Cut(text, ":"); ok {
			headers[name] = value
		} else {
			break
		}
	}
	if got != command {
		return nil, fmt.Errorf("got %s %v, want %s", got, headers, command)
	}
	length, _ := strconv.Atoi(headers["content-length"]) // absent if there is no body
	_, err := io.CopyN(io.Discard, c.reader, int64(length)+1)
	return headers, err
}

// browsers reads the whole backlog with a new browser, again and again.
func browsers(r *rig, backlog int) (step, error) {
	if _, err := r.withBacklog(nil, backlog, r.plain(kibibyte)); err != nil {
		return nil, err
	}
	c, err := r.connectSTOMP("1.2")
	browsed := 0
	return func() error {
		browsed++
		id := fmt.Sprint("id:", browsed)
		c.write("SUBSCRIBE", id, "destination:/queue/"+work, "browser:true")
		for seen := 0; ; seen++ {
			headers, err := c.expect("MESSAGE")
			switch {
			case err != nil:
				return err
			case headers["browser"] != "end":
				r.moved++
			case seen != backlog:
				return fmt.Errorf("a browser saw %d messages of %d", seen, backlog)
			default:
				c.write("UNSUBSCRIBE", id)
				return nil
			}
		}
	}, err
}

// stompTransaction acks each of a transaction's messages with a frame of its own.
func stompTransaction(version, mode string) func(*rig, int) (step, error) {
	return func(r *rig, acks int) (step, error) {
		sender, err := r.withQueue(nil)
		if err != nil {
			return nil, err
		}
		c, err := r.connectSTOMP(version)
		if err != nil {
			return nil, err
		}
		c.write("SUBSCRIBE", "id:s", "destination:/queue/"+work, "ack:"+mode)
		return func() error {
			if err := errors.Join(sender.send(work, acks, r.plain(16)), sender.socket.flush()); err != nil {
				return err
			}
			c.write("BEGIN", "transaction:t")
			for range acks {
				headers, err := c.expect("MESSAGE")
				if err != nil {
					return err
				}
				if r.moved++; version == "1.2" {
					c.write("ACK", "transaction:t", "id:"+headers["ack"])
				} else {
					c.write("ACK", "transaction:t", "subscription:s", "message-id:"+headers["message-id"])
				}
			}
			c.write("COMMIT", "transaction:t", "receipt:r")
			_, err := c.expect("RECEIPT")
			return err
		}, nil
	}
}
