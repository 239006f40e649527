package crash

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cairnmq/cairn/conformance/crash/internal/workload"
	"github.com/cairnmq/cairn/conformance/peers"
)

// underAlarm is how long clients go on once an alarm is raised. No verdict
// depends on it: it gives an ack the time to pass a publish that is held.
const underAlarm = 20 * time.Millisecond

// awaitAlarm asks the broker with this HTTP address until it has an alarm.
func (t trial) awaitAlarm(addr string) {
	_, err := peers.Await(t.Context(), addr, "/api/overview", func(o struct{ Alarm string }) bool { return o.Alarm != "" })
	t.must(err)
}

func (s *simulated) raiseAlarm() {
	for _, d := range s.disks {
		d.low.Store(true)
	}
	s.awaitAlarm(s.nodes[0].http)
	time.Sleep(underAlarm)
}

func (s *site) raiseAlarm() {
	_, raised := s.server.core.Alarm()
	s.disk.low.Store(true)
	select {
	case <-raised:
	case <-time.After(patience):
		s.Fatal("the broker raised no alarm")
	}
	time.Sleep(underAlarm)
}

// loadIntoAlarm raises the alarm under a load, and ends the broker: by a clean
// stop or a power cut during the alarm, or by a cut as it does the work that it held.
func (s *site) loadIntoAlarm() {
	s.must(s.work.Stock())
	load, err := s.work.Start(append(s.work.Mix(), workload.Relays...)...)
	s.must(err)
	s.raiseAlarm()
	if s.oneIn(2) {
		t := s.disk.set(&trap{}, 1+s.random.IntN(loadOps))
		s.disk.low.Store(false)
		select {
		case <-t.sprung:
		case <-time.After(lull):
		}
	} else if s.oneIn(2) {
		s.must(s.stop())
	}
	s.must(load.Stop())
	s.must(s.switchTo(s.disk.image(s.random)))
}

func TestAnAckDoesNotPassAPublishThatAnAlarmHolds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*peers.Broker) error{"stopped": (*peers.Broker).Stop, "killed": (*peers.Broker).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trial, file := newTrial(t, 0), filepath.Join(t.TempDir(), "cairn.toml")
			trial.must(os.WriteFile(file, nil, 0o600))
			p := serve(trial, "--config", file)
			w := p.newWorkload()
			restartWith := func(config string) {
				p.must(os.WriteFile(file, []byte(config), 0o600))
				p.must(p.broker.Restart(t.Context()))
				w.Restarted()
			}
			p.must(w.Stock())
			restartWith("disk-free-limit = 1_000_000_000_000_000")
			p.awaitAlarm(p.broker.HTTPAddr)

			load, err := w.Start(workload.Relays...)
			p.must(err)
			time.Sleep(10 * underAlarm)
			p.must(end(p.broker))
			p.must(load.Stop())
			restartWith("")
			p.must(w.Audit())
		})
	}
}
