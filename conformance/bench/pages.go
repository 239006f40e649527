package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cairnmq/cairn/protocol/admin/api"
)

const (
	// messagesPerQueue makes 10,000 queues beside the default backlog.
	messagesPerQueue = 100
	pageRepeats      = 20
)

// pages times the HTTP API beside a backlog and many queues that hold a message
// each. A figure is the slowest of its requests, the first included.
func pages(ctx context.Context, t *trial) (figures, error) {
	if _, err := t.perf(ctx, "backlog", t.countFlag(), "--label="+haystackLabel, "--phase=fill", "--header=kind=hay"); err != nil {
		return nil, err
	}
	if err := t.addQueues(ctx, t.count/messagesPerQueue); err != nil {
		return nil, err
	}
	if err := t.awaitQuiet(ctx); err != nil {
		return nil, err
	}
	const messages = "/api/queues/%2F/" + haystack + "/messages?limit=100"
	var result figures
	for _, page := range []struct{ name, path, want string }{
		{"a page of queues", "/api/queues?page=1", `"name":"page.0"`},
		{"a page of queues, fullest first", "/api/queues?page=1&sort=messages&sort_reverse=true", `[{"name":"` + haystack},
		{"a search of queues", "/api/queues?page=1&name=hay", `"filtered_count":1,`},
		{"one queue", "/api/queues/%2F/" + haystack, fmt.Sprintf(`"messages":%d,`, t.count)},
		{"a page of bindings", "/api/bindings?page=1", `"destination":"page.0"`},
		{"the overview", "/api/overview", fmt.Sprintf(`"queues":%d}`, t.count/messagesPerQueue+1)},
		{"a page of messages", messages, `"kind":"hay"`},
		{"a page of a search that finds nothing", messages + "&selector=" + url.QueryEscape("kind = 'needle'"), `"messages":[]`},
		{"a scrape of /metrics", "/metrics", "cairn_queue_messages"},
	} {
		slowest, err := t.slowest(ctx, page.path, page.want)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", page.name, err)
		}
		result = append(result, figure{page.name, "ms", millis(slowest)})
	}
	return result, nil
}

// slowest repeats a request, going on to the next page where there is one.
func (t *trial) slowest(ctx context.Context, path, want string) (slowest time.Duration, err error) {
	after := ""
	for range pageRepeats {
		began := time.Now()
		body, err := t.request(ctx, http.MethodGet, path+after, "")
		slowest = max(slowest, time.Since(began))
		if err != nil {
			return 0, err
		}
		if after == "" && !strings.Contains(body, want) {
			return 0, fmt.Errorf("the answer lacks %s", want)
		}
		var page api.Messages
		if after = ""; json.Unmarshal([]byte(body), &page) == nil && page.Next != "" {
			after = "&after=" + page.Next
		}
	}
	return slowest, nil
}

func (t *trial) addQueues(ctx context.Context, n int) error {
	var d api.Definitions
	for i := range n {
		name := fmt.Sprint("page.", i)
		d.Queues = append(d.Queues, api.QueueSpec{Name: name, Durable: true, Arguments: api.Table{"x-max-deliveries": json.RawMessage("5")}})
		d.Bindings = append(d.Bindings, api.Binding{Source: "amq.fanout", Destination: name, DestinationType: "queue"})
	}
	file, err := json.Marshal(d)
	if err != nil {
		return err
	}
	if _, err := t.request(ctx, http.MethodPost, "/api/definitions/%2F", string(file)); err != nil {
		return err
	}
	_, err = t.request(ctx, http.MethodPost, "/api/exchanges/%2F/amq.fanout/publish", `{"payload": "one", "properties": {"delivery_mode": 2}}`)
	return err
}

func (t *trial) request(ctx context.Context, method, path, body string) (string, error) {
	r, err := http.NewRequestWithContext(ctx, method, "http://guest:guest@"+t.broker.HTTPAddr+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return string(answer), err
}
