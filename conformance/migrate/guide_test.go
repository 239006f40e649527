package migrate

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// runGuide runs a page's shell blocks as one script, with its addresses replaced.
func runGuide(t *testing.T, binary, page string, addresses *strings.Replacer) string {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	script := ""
	for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		script += addresses.Replace(block[1])
	}
	if strings.Contains(script, "CHANGE_ME") {
		t.Fatalf("the page has an address that this test does not know:\n%s", script)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-exc", script)
	shell.Dir, shell.Env = t.TempDir(), []string{"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")}
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

func TestTheRabbitMQGuideWithACairnAsTheOldBroker(t *testing.T) {
	binary := buildCairn(t)
	followRabbitMQGuide(serve(t, binary), binary)
}

func followRabbitMQGuide(old broker, binary string) {
	ch, _ := old.channel("guest", "/")
	old.must(ch.Tx())
	for _, queue := range []string{"orders", "outbox", "sent"} {
		old.call("PUT", object{"durable": true}, "queues", "/", queue)
	}
	old.call("PUT", shovel("/", "outbox", "sent"), "parameters", "shovel", "/", "outbox")
	for _, queue := range []string{"orders", "orders", "sent"} {
		old.must(ch.Publish("", queue, false, false, amqp.Publishing{Body: []byte("an order")}))
	}
	old.must(ch.TxCommit())

	cairn := serve(old.T, binary)
	output := runGuide(old.T, binary, "from-rabbitmq.md", strings.NewReplacer(
		"admin:CHANGE_ME@rabbit:15672", "guest:guest@"+old.HTTPAddr, "admin:CHANGE_ME@rabbit:5672", "guest:guest@"+old.AMQPAddr,
		"admin:CHANGE_ME@cairn:15672", "guest:guest@"+cairn.HTTPAddr))
	old.Log(output)
	for _, part := range []string{"Backlog: 3 messages", "Everything was carried", "stopped", "an order"} {
		if !strings.Contains(output, part) {
			old.Errorf("the commands did not print %q", part)
		}
	}
	here, _ := cairn.channel("guest", "/")
	if got := [4]int{old.ready(ch, "orders"), cairn.ready(here, "orders"), old.ready(ch, "sent"), cairn.ready(here, "sent")}; got != [4]int{2, 0, 0, 1} {
		old.Errorf("orders has gone back and sent has not, but their counts at both ends are %v", got)
	}
}
