package suite

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Interlude marks the point of a scenario where what it has stored must survive.
// Under Plan.WithRestarts some runs restart the broker here, and some cut its
// power, so a scenario uses no connection from before this call after it.
func (w *World) Interlude() {
	w.Helper()
	switch w.condition {
	case restart:
		w.Restart()
	case powerCut:
		w.CutPower()
	}
}

// Restart stops a private broker cleanly and starts it again.
func (w *World) Restart() {
	w.Helper()
	w.Reconfigure(w.config)
}

// Reconfigure restarts a private broker with another TOML file.
func (w *World) Reconfigure(toml string) {
	w.Helper()
	w.Must(w.TryReconfigure(toml))
}

// TryReconfigure is Reconfigure where the broker may refuse to start.
func (w *World) TryReconfigure(toml string) error {
	if err := w.broker.Restart(toml); err != nil {
		return err
	}
	w.config = toml
	w.restarted()
	return nil
}

// Reload gives a private broker another TOML file while it serves.
func (w *World) Reload(toml string) {
	w.Helper()
	w.Must(w.broker.Reload(toml))
	w.config = toml
}

// CutPower starts a private broker again from only what it had synced.
func (w *World) CutPower() {
	w.Helper()
	w.Must(w.broker.CutPower())
	w.restarted()
}

func (w *World) restarted() {
	w.endpoint, w.sender = endpoint(w.broker), nil
	w.endpoint.Restarted = true
}

// WhileSyncing runs work against a disk whose syncs do not finish, and calls
// check once one is waiting. work must not end before the sync does.
func (w *World) WhileSyncing(work func() error, check func()) {
	w.Helper()
	done, resume := w.stallIn(work)
	defer resume()
	check()
	select {
	case err := <-done:
		w.Fatalf("the broker answered (error: %v) before its sync had finished", err)
	default:
	}
	resume()
	w.Must(<-done)
}

// SyncsAllWrites is true of a cluster, in which even a transient message that is
// stored passes through the log.
func (w *World) SyncsAllWrites() bool {
	_, ok := w.broker.(interface{ Replicated() })
	return ok
}

// CutPowerUnsynced runs work that must finish on a disk whose syncs do not, and then
// cuts the power. A single broker's janitor may sync at any moment and so hold the
// work up. Any sync therefore lets the disk go on, and the work is tried afresh: work
// that needs a sync gets one every time.
func (w *World) CutPowerUnsynced(prepare func() (work func())) {
	w.Helper()
	const tries = 10
	for range tries {
		work := prepare()
		stalled, resume := w.broker.StallDisk()
		w.Cleanup(resume)
		if w.SyncsAllWrites() {
			stalled = nil
		}
		done, synced := make(chan struct{}), make(chan bool, 1)
		go func() {
			select {
			case <-stalled:
				resume()
				synced <- true
			case <-done:
				synced <- false
			}
		}()
		work()
		if close(done); !<-synced {
			w.CutPower()
			return
		}
	}
	w.Fatalf("the broker synced in each of %d tries", tries)
}

// CutPowerWhileSyncing cuts the power when work has been written but not synced.
func (w *World) CutPowerWhileSyncing(work func() error) {
	w.Helper()
	done, _ := w.stallIn(work)
	w.CutPower()
	<-done // its answer, if any, came from a broker that had lost its disk
}

func (w *World) stallIn(work func() error) (done <-chan error, resume func()) {
	w.Helper()
	stalled, resume := w.broker.StallDisk()
	w.Cleanup(resume)
	result := make(chan error, 1)
	go func() { result <- work() }()
	select {
	case <-stalled:
	case <-time.After(w.endpoint.Patience):
		w.Fatal("the broker never synced")
	}
	return result, resume
}

// Metric adds up the samples of a metric that have all these labels, each given
// as name="value". It fails if there is none.
func (w *World) Metric(name string, labels ...string) float64 {
	w.Helper()
	scraper := http.Client{Timeout: w.endpoint.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := scraper.Get("http://" + w.HTTPAddr() + "/metrics")
	w.Must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	w.Must(err)

	sum, found := 0.0, false
	for line := range strings.Lines(string(page)) {
		if !isSample(line, name, labels) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		w.Must(err)
		sum, found = sum+value, true
	}
	if !found {
		w.Fatalf("/metrics has no %s%v", name, labels)
	}
	return sum
}

func isSample(line, name string, labels []string) bool {
	for _, label := range labels {
		if !strings.Contains(line, label) {
			return false
		}
	}
	return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
}

// HTTPAddr is where an embedded broker's API now listens.
func (w *World) HTTPAddr() string {
	_, _, addr := w.broker.Addrs()
	return addr
}
