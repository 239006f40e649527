package main

import (
	"testing"
	"time"

	"github.com/cairnmq/cairn"
	"github.com/cairnmq/cairn/cmd/cairn/internal/exit"
	"github.com/cairnmq/cairn/protocol/admin/api"
)

func TestAnOperatorSeesFiresAndCancelsASchedule(t *testing.T) {
	b := startBroker(t, cairn.Config{})
	b.run("send", "q", "report", "-H", "AMQ_SCHEDULED_CRON=0 0 1 7 *")
	b.run("send", "q", "reminder", "--delay", "8760h", "-H", "customer=42")
	found := parsed[api.Messages](b.run("browse", "q", "--json", "-s", "scheduledJobId IS NOT NULL")).Messages[0]
	if due := time.UnixMilli(found.DueAt); due.Format("Jan 2 15:04:05.000") != "Jul 1 00:00:00.000" || due.Before(time.Now()) {
		t.Fatalf("the schedule is due at %v", due)
	}
	b.run("browse", "q").has("DUE", timeText(found.DueAt))
	b.run("browse", "q", "--id", found.ID).has("due " + timeText(found.DueAt))

	b.try("deliver-now", "q", "--selector", "").exits(exit.Usage, "--selector is empty")
	b.try("deliver-now", "q", "--selector", "n >").exits(exit.Failed, "selector")
	b.try("deliver-now", "q", "--id", "unknown").exits(exit.NotFound)
	b.run("deliver-now", "q", "--dry-run").is("would deliver 2 messages from q\n")
	b.run("deliver-now", "q", "--id", found.ID).is("made 1 message due\n")
	b.run("deliver-now", "q", "-s", "customer IS NOT NULL").is("made 1 message due\n")
	b.run("receive", "q", "-n", "2", patiently).is("report\nreminder\n")
	b.run("purge", "q", "--id", found.ID).is("deleted 1 message\n")
	b.run("browse", "q").exits(exit.OK, "No messages")
}
