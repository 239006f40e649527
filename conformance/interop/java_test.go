//go:build interop && unix

package interop

import (
	"cmp"
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairnmq/cairn/conformance/peers"
)

var useActiveMQ = flag.Bool("activemq", false, "run the JMS cases against ActiveMQ, to check the cases themselves")

// activeMQClientJars are the jars in /usr/share/java that ActiveMQ's JMS client needs.
var activeMQClientJars = []string{
	"activemq-client", "hawtbuf", "geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "slf4j-api", "slf4j-nop",
}

// quickJVM suits a short run on few cores.
var quickJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// javaProgram is compiled Java, which lasts as long as the test that compiled it.
type javaProgram struct{ classPath string }

// compileJava compiles a folder of testdata, or an absolute one, against ActiveMQ's
// client and any further jars of /usr/share/java, which are named without ".jar".
func compileJava(t *testing.T, folder string, jars ...string) javaProgram {
	t.Helper()
	if !filepath.IsAbs(folder) {
		folder = filepath.Join("testdata", folder)
	}
	sources, err := filepath.Glob(filepath.Join(folder, "*.java"))
	if err != nil || len(sources) == 0 {
		t.Fatalf("%s has no Java files (error: %v)", folder, err)
	}
	classes := t.TempDir()
	path := []string{classes}
	for _, jar := range slices.Concat(activeMQClientJars, jars) {
		path = append(path, "/usr/share/java/"+jar+".jar")
	}
	program := javaProgram{strings.Join(path, ":")}
	args := []string{"-encoding", "UTF-8", "-proc:none", "-cp", program.classPath, "-d", classes}
	for _, option := range quickJVM {
		args = append(args, "-J"+option)
	}
	if output, err := execute(t, ".", nil, "javac", append(args, sources...)...); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	return program
}

// args returns the arguments for java. The given ones are JVM options, the main class, and its arguments.
func (p javaProgram) args(args ...string) []string {
	return slices.Concat(quickJVM, []string{"-cp", p.classPath}, args)
}

// run runs the program to its end, as execute does.
func (p javaProgram) run(t *testing.T, env []string, args ...string) (string, error) {
	t.Helper()
	return execute(t, ".", env, "java", p.args(args...)...)
}

// openWireURL is where ActiveMQ's client reaches b. Cairn's STOMP port takes OpenWire too.
func openWireURL(b *peers.Broker) string { return "tcp://" + cmp.Or(b.OpenWireAddr, b.STOMPAddr) }
