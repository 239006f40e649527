package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	answerTime = 2 * time.Minute
	// statisticsLag is a little more than the interval at which RabbitMQ's queues report their counts.
	statisticsLag = 6 * time.Second
)

// rabbitMQ is a broker with RabbitMQ's management API, which a Cairn has too. That
// gives the definitions and the queues. Its counts are seconds old, so the ready
// messages are counted over AMQP.
type rabbitMQ struct {
	api       url.URL // with the login
	client    *http.Client
	uniqueIDs bool
	overview  overview
	defined   defined
	amqp      amqpVhosts
}

type overview struct {
	Product     string `json:"product_name"`
	Version     string `json:"product_version"`
	OldVersion  string `json:"rabbitmq_version"` // before 3.8 there is no product
	ClusterName string `json:"cluster_name"`
	Node        string `json:"node"`
	Listeners   []struct {
		Node, Protocol string
		Port           int
	} `json:"listeners"`
}

// defined is what the migration itself reads of the definitions.
type defined struct {
	Permissions []api.Permission
	Queues      []api.QueueSpec
	Exchanges   []listedExchange
}

func (o *overview) isCairn() bool { return o.Product == "Cairn" }

// parseURL never quotes text, which may hold a password.
func parseURL(flag, text, example string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, exit.Usage.Errorf("%s is not a valid URL: write %s, with any of @ / ? # %% in the password percent-encoded", flag, example)
	}
	return u, nil
}

func openRabbitMQ(from From) (Source, error) {
	u, err := parseURL("--from", from.URL, "http://user:password@host:15672")
	if err != nil {
		return nil, err
	}
	r := &rabbitMQ{uniqueIDs: from.UniqueIDs, api: url.URL{
		Scheme: u.Scheme, Host: u.Host, User: cmp.Or(u.User, url.UserPassword("guest", "guest")),
		Path: strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api"),
	}}
	secure, authorities := &tls.Config{}, u.Query().Get("cacertfile")
	if authorities != "" {
		pem, err := os.ReadFile(authorities)
		if secure.RootCAs = x509.NewCertPool(); err != nil || !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, exit.Usage.Errorf("--from: cacertfile %s cannot be read, or holds no PEM certificate", authorities)
		}
		r.amqp.url.RawQuery = url.Values{"cacertfile": {authorities}}.Encode()
	}
	r.client = &http.Client{Timeout: answerTime, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure}}
	if given := strings.TrimSpace(from.AMQP); given != "" {
		if !strings.Contains(given, "://") {
			given = "amqp://" + given
		}
		if u, err = parseURL("--from-amqp", given, "amqp://user:password@host:5672"); err != nil {
			return nil, err
		}
		if u.Scheme != "amqp" && u.Scheme != "amqps" {
			return nil, exit.Usage.Errorf("--from-amqp must begin with amqp:// or amqps://")
		}
		r.amqp.url = url.URL{Scheme: u.Scheme, Host: u.Host, User: u.User, RawQuery: u.RawQuery}
	}
	r.amqp.url.User = cmp.Or(r.amqp.url.User, r.api.User)
	return r, nil
}

func (r *rabbitMQ) address() string {
	u := r.api
	u.User = nil
	return u.String()
}

// get reads /api/PATH, of which the parts are escaped already.
func get[T any](ctx context.Context, r *rabbitMQ, path string) (value T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address()+"/api/"+path, nil)
	if err != nil {
		return value, err
	}
	password, _ := r.api.User.Password()
	request.SetBasicAuth(r.api.User.Username(), password)
	response, err := r.client.Do(request)
	if err != nil {
		return value, exit.Unreachable.Errorf("no answer from the old broker at %s: %w", r.address(), errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return value, exit.Refused.Errorf("the old broker refuses %q: give --from the login of a user with the tag administrator", r.api.User.Username())
	case status == http.StatusNotFound && path != "overview":
		return value, exit.NotFound.Errorf("the old broker has no /api/%s", path)
	case status != http.StatusOK || json.NewDecoder(response.Body).Decode(&value) != nil:
		return value, exit.Unreachable.Errorf("%s answered /api/%s with %s, and not as RabbitMQ does: check that --from names its management port",
			r.address(), path, response.Status)
	}
	return value, nil
}

func (r *rabbitMQ) Survey(ctx context.Context) (s *Survey, err error) {
	if r.overview, err = get[overview](ctx, r, "overview"); err != nil {
		return nil, err
	}
	o := &r.overview
	s = &Survey{Product: cmp.Or(o.Product, "RabbitMQ") + " " + cmp.Or(o.Version, o.OldVersion), Address: r.address()}
	if !o.isCairn() {
		s.Lag = statisticsLag
	}
	if s.Definitions, err = get[json.RawMessage](ctx, r, "definitions"); err != nil {
		return nil, err
	}
	_ = json.Unmarshal(s.Definitions, &r.defined) // the import reports a fault
	s.Findings, r.amqp.overview = r.brokerFindings(), o
	return s, r.findAMQP()
}

// findAMQP takes the management API's host, and the port of a listener of the node that answered.
func (r *rabbitMQ) findAMQP() error {
	if r.amqp.url.Host != "" {
		return nil
	}
	protocols := []string{"amqp", "amqp/ssl"}
	if r.api.Scheme == "https" {
		slices.Reverse(protocols)
	}
	for _, protocol := range protocols {
		for _, l := range r.overview.Listeners {
			if l.Protocol != protocol || l.Node != r.overview.Node {
				continue
			}
			r.amqp.url.Scheme, r.amqp.url.Host = "amqps", net.JoinHostPort(r.api.Hostname(), strconv.Itoa(l.Port))
			if protocol == "amqp" {
				r.amqp.url.Scheme, r.amqp.url.RawQuery = "amqp", ""
			}
			return nil
		}
	}
	return fmt.Errorf("%s names no AMQP port: give it with --from-amqp", r.address())
}

func (r *rabbitMQ) Close() {
	r.amqp.close()
	r.client.CloseIdleConnections()
}
