// Command bench measures Cairn beside RabbitMQ, ActiveMQ and NATS on this machine,
// and prints the medians as Markdown. It needs Linux, for /proc. The method is
// in docs/performance.md, and the workloads are in docs/benchmarks.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// shortSeconds lets the timed workloads run on two binaries in about four minutes.
const shortSeconds = 1.5

type options struct {
	runs        int
	duration    time.Duration
	count       int
	connections int
	size        float64
	limit       time.Duration
	peers       bool
	binary      string
	baseline    string
	dir         string
	chart       string
	port        int
}

func main() {
	log.SetFlags(log.Ltime)
	var o options
	names := flag.String("workloads", "", "comma-separated (default: all, or timed with -baseline), from: "+strings.Join(scenarioNames(), ", "))
	seconds := flag.Float64("seconds", 5, "length of a timed run")
	flag.IntVar(&o.runs, "runs", 3, "runs of each workload on each broker")
	flag.IntVar(&o.count, "count", 1_000_000, "messages in the backlog, failover, selector, delayed and dedup workloads")
	flag.IntVar(&o.connections, "connections", 5000, "connections in the idle workload")
	flag.BoolVar(&o.peers, "peers", true, "measure RabbitMQ, ActiveMQ and NATS too, installing them if need be")
	flag.StringVar(&o.binary, "cairn", "", "the cairn binary (default: build it)")
	flag.StringVar(&o.baseline, "baseline", "", "another cairn binary, to be the reference of every workload")
	flag.Float64Var(&o.size, "size", 1, "multiplies the sizes of the scaling workloads")
	flag.DurationVar(&o.limit, "limit", 30*time.Second, "when to cut one size of a scaling workload short")
	short := flag.Bool("short", false, fmt.Sprint("timed runs of ", shortSeconds, " s, in place of -seconds"))
	flag.StringVar(&o.dir, "dir", os.TempDir(), "where the brokers keep their data; it should be a real disk")
	flag.StringVar(&o.chart, "chart", "", "an SVG file to draw the ratios in")
	flag.IntVar(&o.port, "port", 0, "first of 100 ports for the brokers (default: free ones)")
	flag.Parse()
	if *short {
		*seconds = shortSeconds
	}
	if o.baseline != "" {
		*names = cmp.Or(*names, "timed")
	}
	o.duration = time.Duration(*seconds * float64(time.Second))
	if err := run(o, cmp.Or(*names, "all")); err != nil {
		log.Fatal(err)
	}
}

func run(o options, names string) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name workloads with -workloads", flag.Arg(0))
	}
	if o.runs < 1 || o.duration <= 0 || o.count < 1 || o.connections < 1 || o.size <= 0 || o.limit <= 0 {
		return errors.New("-runs, -seconds, -count, -connections, -size and -limit must be positive")
	}
	if o.baseline != "" {
		if _, err := exec.LookPath(o.baseline); err != nil {
			return fmt.Errorf("-baseline: %w", err)
		}
	}
	chosen, err := chooseScenarios(names)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	err = l.measureAll(ctx, chosen)
	return errors.Join(err, l.close(err != nil && ctx.Err() == nil))
}

// measureAll prints what it could measure even if some workloads fail.
func (l *lab) measureAll(ctx context.Context, chosen []scenario) error {
	disk, err := measureDisk(l.dir)
	loopback, loopbackErr := measureLoopback()
	if err := errors.Join(err, loopbackErr); err != nil {
		return err
	}
	var outcomes []outcome
	var failures []error
	for _, s := range chosen {
		if o, err := l.measure(ctx, s); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		} else {
			outcomes = append(outcomes, o)
		}
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Printf("Runs: %d of %s each; the figures are medians. Machine: %s/%s, %d cores.\n%s\n%s",
		l.runs, l.duration, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), disk+"\n"+loopback, tables(outcomes))
	if l.chart != "" {
		failures = append(failures, os.WriteFile(l.chart, []byte(chart(outcomes)), 0o644))
	}
	return errors.Join(failures...)
}

func (o options) sidesOf(s scenario) []side {
	switch ours := s.sides[0]; {
	case o.baseline != "":
		return []side{ours, {baselineOf[ours.product], baselineLabel, ours.flags}}
	case !o.peers:
		return slices.DeleteFunc(slices.Clone(s.sides), func(s side) bool {
			_, isCairn := baselineOf[s.product]
			return !isCairn
		})
	}
	return s.sides
}

// measure alternates between a scenario's sides, so that a change in the
// machine's mood reaches both.
func (l *lab) measure(ctx context.Context, s scenario) (outcome, error) {
	sides := l.sidesOf(s)
	trials := make([][]figures, len(sides))
	for n := range l.runs {
		for turn := range sides {
			i := (turn + n) % len(sides) // so that neither always runs in the other's wake
			side := sides[i]
			f, err := l.trial(ctx, s, side, n == 0)
			if err != nil {
				return outcome{}, fmt.Errorf("on %s: %w", side.label, err)
			}
			log.Printf("%s, %s, run %d: %s", s.name, side.label, n+1, f)
			trials[i] = append(trials[i], f)
		}
	}
	o := outcome{name: s.name, cairn: medians(trials[0])}
	if len(sides) > 1 {
		o.against, o.reference = sides[1].label, medians(trials[1])
	}
	return o, nil
}
