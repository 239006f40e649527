//go:build interop && linux

package interop

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stallLimit ends the wait for something that should take a moment.
const stallLimit = 5 * time.Minute

// jvm is a Java program that runs beside its test.
type jvm struct {
	t     *testing.T
	cmd   *exec.Cmd
	input io.WriteCloser
	lines chan string // its output, closed at the end
}

// start runs the program in dir. If the test fails, it shows the end of the program's log.
func (p javaProgram) start(t *testing.T, dir string, args ...string) *jvm {
	t.Helper()
	p.classPath = strings.Replace(p.classPath, "slf4j-nop", "slf4j-simple", 1)
	j := &jvm{t: t, cmd: exec.Command("java", p.args(args...)...), lines: make(chan string, 1024)}
	log, err := os.CreateTemp(dir, "log")
	succeed(t, err)
	defer log.Close()
	j.cmd.Dir, j.cmd.Stderr, j.cmd.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	j.input, err = j.cmd.StdinPipe()
	succeed(t, err)
	output, err := j.cmd.StdoutPipe()
	succeed(t, err)
	succeed(t, j.cmd.Start())
	go func() {
		defer close(j.lines)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			j.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		if j.kill(); t.Failed() {
			said, _ := os.ReadFile(log.Name())
			t.Logf("%s ends:\n%s", filepath.Base(log.Name()), said[max(0, len(said)-4000):])
		}
	})
	return j
}

// wait passes over the rest of the output.
func (j *jvm) wait() error {
	for range j.lines { //nolint:revive // it only empties the channel
	}
	return j.cmd.Wait()
}

func (j *jvm) kill() {
	_ = j.cmd.Process.Kill() // it may have ended
	_ = j.wait()
}

// showThreads logs where a program that hangs is.
func (j *jvm) showThreads() {
	stacks, err := execute(j.t, ".", nil, "jstack", strconv.Itoa(j.cmd.Process.Pid))
	j.t.Logf("its threads (error: %v):\n%s", err, stacks)
}

func (j *jvm) say(line string) {
	_, _ = io.WriteString(j.input, line+"\n") // if it has ended, next says so
}

func (j *jvm) next() string {
	j.t.Helper()
	select {
	case line, open := <-j.lines:
		if !open {
			j.t.Fatalf("the program has ended: %v", j.wait())
		}
		return line
	case <-time.After(stallLimit):
		j.showThreads()
		j.t.Fatal("the program hangs")
		return ""
	}
}
