package main

import (
	"errors"
	"time"

	"github.com/prometheus/procfs"
)

// sampleInterval is twice the tick in which Linux counts CPU time.
const sampleInterval = 20 * time.Millisecond

// sample is what a process has used at one moment.
type sample struct {
	at      time.Time
	cpu     time.Duration // user and system
	rss     int64
	written int64 // bytes, to the disk
}

func takeSample(pid int) (sample, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return sample{}, err
	}
	stat, err := p.Stat()
	io, ioErr := p.IO()
	cpu := time.Duration(stat.CPUTime() * float64(time.Second))
	return sample{time.Now(), cpu, int64(stat.ResidentMemory()), int64(io.WriteBytes)}, errors.Join(err, ioErr)
}

// preciseCPU is a process's CPU time to the nanosecond, where a sample has ticks of
// 10 ms. It leaves out threads that have ended, which Go's do not.
func preciseCPU(pid int) (total time.Duration, err error) {
	threads, err := procfs.AllThreads(pid)
	for _, thread := range threads {
		stat, err := thread.Schedstat()
		if err != nil {
			return 0, err
		}
		total += time.Duration(stat.RunningNanoseconds)
	}
	return total, err
}

func peakRSS(pid int) (int64, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := p.NewStatus()
	return int64(status.VmHWM), err
}

// timeline is a process's samples, oldest first. It is never empty.
type timeline []sample

// watchUsage samples a process before, during and after work.
func watchUsage(pid int, work func() error) (timeline, error) {
	first, err := takeSample(pid)
	if err != nil {
		return nil, err
	}
	done := make(chan error)
	go func() { done <- work() }()
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for t := (timeline{first}); ; {
		select {
		case <-ticker.C:
			if s, err := takeSample(pid); err == nil { // a process that has died fails the last sample too
				t = append(t, s)
			}
		case workErr := <-done:
			last, err := takeSample(pid)
			return append(t, last), errors.Join(workErr, err)
		}
	}
}

// around returns the closest samples that enclose a period.
func (t timeline) around(from, to time.Time) (start, end sample) {
	start = t[0]
	for _, end = range t {
		if !end.at.After(from) {
			start = end
		} else if !end.at.Before(to) {
			break
		}
	}
	return start, end
}
