// Package shovel translates the value of one of RabbitMQ's dynamic shovels into the
// definition of a bridge. It refuses by name whatever a bridge would not do. It is not
// offered as Go API.
package shovel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/bridge"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

// Bridge is a shovel in the terms of PUT /api/bridges/NAME.
type Bridge struct {
	Source    End    `json:"source"`
	Target    End    `json:"target"`
	QoS       string `json:"qos"`
	BatchSize int    `json:"batch-size"`
	// A shovel's delay does not grow.
	MinDelay string `json:"reconnect-delay-minimum"`
	MaxDelay string `json:"reconnect-delay-maximum"`
	Notes    string `json:"notes,omitempty"` // on what works differently
}

// End is a source or a target.
type End struct {
	URL         string `json:"url,omitempty"`
	Vhost       string `json:"vhost,omitempty"` // only in this broker
	Destination string `json:"destination"`
	KeepKey     bool   `json:"keep-key,omitempty"`

	// Queue is to be declared with QueueArgs before the bridge starts, if it is set.
	// It is then in this broker.
	Queue     string    `json:"-"`
	QueueArgs api.Table `json:"-"`
}

// RabbitMQ's defaults.
const (
	defaultPrefetch     = 1000
	defaultDelaySeconds = 5
)

// batchesInWindow is how many batches a bridge leaves unacked.
const batchesInWindow = 4

// reader takes the keys out of a shovel's value, so that those left over are the
// ones that nothing has used. It keeps the first error.
type reader struct {
	keys  api.Table
	err   error
	notes []string
}

func (r *reader) failf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

// take gives nil for a key that is absent.
func take[T any](r *reader, key, kind string) (value *T) {
	if raw := r.keys[key]; raw != nil && json.Unmarshal(raw, &value) != nil {
		r.failf("%s must be %s", key, kind)
		value = nil
	}
	delete(r.keys, key)
	return value
}

func (r *reader) text(key string) *string { return take[string](r, key, "a string") }

func (r *reader) number(key string) int {
	n := *cmp.Or(take[int](r, key, "a whole number"), new(0))
	if n < 0 {
		r.failf("%s is negative", key)
	}
	return n
}

// word reads a key that has one of some values, the first by default.
func (r *reader) word(key string, words ...string) string {
	word := cmp.Or(*cmp.Or(r.text(key), new("")), words[0])
	if !slices.Contains(words, word) {
		r.failf("%s is %.32q, and here must be %s", key, word, strings.Join(words, " or "))
	}
	return word
}

// Translate gives the bridge that moves what the shovel does.
func Translate(value json.RawMessage) (*Bridge, error) {
	r := &reader{}
	if json.Unmarshal(value, &r.keys) != nil {
		return nil, errors.New("a shovel's value must be an object")
	}
	source, target := r.side("src"), r.side("dest")
	b := &Bridge{Source: r.source(source), Target: r.target(target, source), QoS: bridge.DuplicateOkay.String()}
	if r.word("ack-mode", "on-confirm", "on-publish", "no-ack") == "no-ack" {
		b.QoS = bridge.AtMostOnce.String()
	}
	prefetch := cmp.Or(r.number("src-prefetch-count"), r.number("prefetch-count"), defaultPrefetch)
	b.BatchSize = min(max(prefetch/batchesInWindow, 1), bridge.MaxBatchSize)
	b.MinDelay = fmt.Sprint(cmp.Or(r.number("reconnect-delay"), defaultDelaySeconds), "s")
	b.MaxDelay, b.Notes = b.MinDelay, strings.Join(r.notes, "; ")
	for _, key := range slices.Sorted(maps.Keys(r.keys)) {
		if !asksNothing(key, r.keys[key]) {
			r.failf("a shovel is a bridge here, and a bridge has nothing like %.64q", key)
		}
	}
	return b, r.err
}

// asksNothing recognises the defaults that tools spell out.
func asksNothing(key string, raw json.RawMessage) bool {
	value := strings.Join(strings.Fields(string(raw)), "")
	return slices.Contains([]string{"null", "false", `""`, "{}", "[]"}, value) || strings.HasSuffix(key, "delete-after") && value == `"never"`
}

// side is the keys that start with "src-", or with "dest-".
type side struct {
	End
	prefix               string
	queue, exchange, key *string
	mustExist            bool
}

func (r *reader) side(prefix string) side {
	r.word(prefix+"-protocol", "amqp091", "local")
	s := side{
		End: r.broker(prefix + "-uri"), prefix: prefix,
		queue: r.text(prefix + "-queue"), exchange: r.text(prefix + "-exchange"), key: r.text(prefix + "-exchange-key"),
		mustExist: *cmp.Or(take[bool](r, prefix+"-predeclared", "true or false"), new(false)),
	}
	s.QueueArgs = *cmp.Or(take[api.Table](r, prefix+"-queue-args", "an object"), new(api.Table))
	if s.queue != nil && s.exchange != nil {
		r.failf("give only one of %s-queue and %[1]s-exchange", prefix)
	}
	return s
}

// broker reads a URI, or a list of them for one cluster.
func (r *reader) broker(key string) End {
	var uris []string
	if one := ""; json.Unmarshal(r.keys[key], &one) == nil {
		uris = []string{one}
	} else {
		_ = json.Unmarshal(r.keys[key], &uris) // anything else has none
	}
	if delete(r.keys, key); len(uris) == 0 {
		r.failf("%s must be a URI, or a list of them", key)
		return End{}
	}
	if len(uris) > 1 {
		r.notes = append(r.notes, fmt.Sprintf("it uses only the first address of %s", key))
	}
	u, err := url.Parse(uris[0]) // its error may quote the password
	if err != nil || u.Scheme != "amqp" && u.Scheme != "amqps" {
		r.failf("%s is not a valid amqp:// or amqps:// URI", key)
		return End{}
	}
	if u.Host == "" {
		return End{Vhost: cmp.Or(strings.TrimPrefix(u.Path, "/"), core.DefaultVhost)}
	}
	// A bridge chooses these itself, and always checks a server's certificate.
	options := u.Query()
	for _, name := range []string{"heartbeat", "connection_timeout", "channel_max", "frame_max", "fail_if_no_peer_cert"} {
		options.Del(name)
	}
	if options.Get("verify") == "verify_peer" {
		options.Del("verify")
	}
	if u.RawQuery = options.Encode(); u.Hostname() == "" {
		u.Host = "localhost" + u.Host
	}
	return End{URL: u.String()}
}

var escape = strings.NewReplacer("%", "%25", "/", "%2F", ",", "%2C").Replace

// queueEnd keeps a bridge from creating a queue without the shovel's arguments.
func (r *reader) queueEnd(s side) End {
	if strings.TrimSpace(*s.queue) != *s.queue {
		r.failf("a bridge cannot name a queue that starts or ends with a space, as %s-queue does", s.prefix)
	}
	s.Destination = "/amq/queue/" + escape(*s.queue)
	switch {
	case s.mustExist:
	case len(s.QueueArgs) == 0:
		s.Destination = "/queue/" + escape(*s.queue)
	case s.URL == "":
		s.Queue = *s.queue
	default:
		r.notes = append(r.notes, fmt.Sprintf("it waits for its %s-queue, and does not create that with %[1]s-queue-args", s.prefix))
	}
	return s.End
}

func (r *reader) source(s side) End {
	switch {
	case s.queue != nil:
		return r.queueEnd(s)
	case s.exchange == nil:
		r.failf("give src-queue or src-exchange")
	case len(s.QueueArgs) > 0:
		r.failf("a bridge's subscription to an exchange takes no src-queue-args: use a policy")
	default:
		s.Destination = "/exchange/" + escape(*s.exchange) + "/" + escape(*cmp.Or(s.key, new("")))
	}
	return s.End
}

// target follows RabbitMQ: a message keeps the exchange or key that the shovel does not name.
func (r *reader) target(s, source side) End {
	switch exchange := cmp.Or(s.exchange, source.exchange); {
	case s.queue != nil:
		return r.queueEnd(s)
	case exchange == nil || *exchange == "" && s.key == nil:
		r.failf("a bridge has one target: give dest-queue or dest-exchange")
	case *exchange == "":
		s.Destination = "/amq/queue/" + escape(*s.key)
	case s.key == nil:
		s.Destination, s.KeepKey = "/exchange/"+escape(*exchange), true
	default:
		s.Destination = "/exchange/" + escape(*exchange) + "/" + escape(*s.key)
	}
	return s.End
}
