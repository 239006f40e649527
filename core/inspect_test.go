package core

import (
	"testing"

	"github.com/cairnmq/cairn/core/fault"
	"github.com/cairnmq/cairn/core/props"
)

// browseAll pages through a queue, and gives each message as "body state".
func (r *rig) browseAll(name, selector string, limit int) (shown []string) {
	r.t.Helper()
	for after := ""; ; {
		page, next, err := r.client.Browse(name, selector, after, limit)
		r.must(err)
		if len(page) > limit || next == after && next != "" {
			r.t.Fatalf("a page has %d messages with a limit of %d, and leads from %q to %q", len(page), limit, after, next)
		}
		for _, m := range page {
			shown = append(shown, string(m.Message.Body)+" "+m.State.String())
		}
		if after = next; next == "" {
			return shown
		}
	}
}

func TestBrowseShowsEveryStateOnceWhateverThePageSize(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("errors", tableOf("x-max-length", 0, "x-overflow", "reject-publish"))
		r.declare("q", tableOf("x-jms-priorities", true, "x-redelivery-delay", hourMS, "x-error-queue", "errors"))
		r.fill("q", 4)
		s, got := r.take(ConsumerSpec{Queue: "q", Selector: "n < 3"})
		r.must(s.Settle(One(got[0].Tag), Rejected, "", nil))
		r.must(s.Settle(One(got[1].Tag), Failed, "", nil))
		highest := props.View{Flags: props.HasPriority, Priority: 9}
		urgent := &Publishing{RoutingKey: "q", Props: highest.AppendTo(nil), Body: []byte("urgent")}
		r.put(transient("q", "t1", nil), transient("q", "t2", tableOf("odd", true)), persistent("q", "p", nil), urgent,
			persistent("q", "later", tableOf("x-delay", 2000, "odd", true)), transient("q", "soon", tableOf("x-delay", 1000)))

		before := r.stats("q")
		for _, limit := range []int{1, 2, 3, 100} {
			r.same("the messages shown", r.browseAll("q", "", limit), []string{
				"urgent ready", "1 delayed", "2 unacked", "3 ready", "t1 ready", "t2 ready", "p ready", "soon delayed", "later delayed", "0 stuck",
			})
			r.same("the matches", r.browseAll("q", "odd", limit), []string{"1 delayed", "3 ready", "t2 ready", "later delayed"})
		}
		if after := r.stats("q"); after != before {
			r.t.Errorf("browsing changed %+v to %+v", before, after)
		}
		if r.drain("q", "urgent", "3", "t1", "t2", "p")[1].Redelivered {
			r.t.Error("a message that was only browsed is marked as redelivered")
		}
	})
}

func TestABookmarkOutlivesItsMessageAndARestart(t *testing.T) {
	eachBudget(t, func(r *rig) {
		r.declare("q", nil)
		r.fill("q", 6)
		_, next, err := r.client.Browse("q", "", "", 2)
		r.must(err)
		_, err = r.client.PurgeMatching("q", "n = 0 OR n = 2")
		r.must(err)
		r.restart()
		page, _, err := r.client.Browse("q", "", next, 1)
		r.must(err)
		if len(page) != 1 || string(page[0].Message.Body) != "3" {
			r.t.Errorf("the page after the bookmark is %+v, want the message 3", page)
		}
	})
}

func TestBrowseFindsAMatchFarAlongAShelf(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fillDelayed("q", shelfStepMessages+10)
	r.same("the matches", r.browseAll("q", "n = 5 OR n = 2050", 10), []string{"5 delayed", "2050 delayed"})
}

func TestBrowseRefusesOrSurvivesAnyBookmark(t *testing.T) {
	r := newRig(t, Options{})
	r.declare("q", nil)
	r.fill("q", 1)
	for _, bad := range []string{"x", "0-0", "3-0-0-0-0-0", "0-100-0-0-0-0", "1-0-0-0--1-0"} {
		_, _, err := r.client.Browse("q", "", bad, 1)
		r.refused(err, fault.Invalid, "not a place")
	}
	const most = "ffffffffffffffff"
	for _, far := range []string{"0-0-" + most + "-" + most + "-0-0", "2-ff-0-0-7" + most[1:] + "-" + most} {
		page, next, err := r.client.Browse("q", "", far, 1)
		if err != nil || len(page) != 0 || next != "" {
			t.Errorf("%s gave %v, %q and %v, want the end", far, page, next, err)
		}
	}
}
