package peers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	startTimeout = 5 * time.Minute // recovering a large backlog counts as starting
	stopTimeout  = time.Minute
	// dialInterval bounds the error of a restart time that is measured from outside.
	dialInterval = 2 * time.Millisecond
)

// process is a child whose output goes to a log file.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func spawn(logPath string, env []string, program string, args ...string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// awaitPorts returns once every address accepts a connection.
func (p *process) awaitPorts(ctx context.Context, addrs ...string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var dialer net.Dialer
	for len(addrs) > 0 {
		if c, err := dialer.DialContext(ctx, "tcp", addrs[0]); err == nil {
			_ = c.Close()
			addrs = addrs[1:]
			continue
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended with %s", p.cmd.Path, p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", addrs[0], ctx.Err())
		case <-time.After(dialInterval):
		}
	}
	return nil
}

// end signals pid and waits for p to exit. The pid is p's own, or that of a
// child which p waits for; 0 means p's own.
func (p *process) end(pid int, signal syscall.Signal) error {
	select {
	case <-p.exited:
		return nil // pid may be someone else's by now
	default:
	}
	target := p.cmd.Process
	if pid != 0 && pid != target.Pid {
		var err error
		if target, err = os.FindProcess(pid); err != nil {
			return err
		}
		defer func() { _ = target.Release() }()
	}
	if err := target.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		_, _ = target.Kill(), p.cmd.Process.Kill()
		<-p.exited
		return fmt.Errorf("%s did not stop within %s and was killed", p.cmd.Path, stopTimeout)
	}
}

// cacheFolder is where a peer is installed.
func cacheFolder(name string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "cairn-peers", name), err
}

// install runs one step of an installation, showing its output on stderr.
func install(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}
