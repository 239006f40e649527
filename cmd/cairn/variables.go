package main

import (
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairnmq/cairn"
)

// kubernetesVariable matches what Kubernetes sets for a service whose name starts
// with "cairn".
var kubernetesVariable = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT|PORT)(_|$)`)

// warnOfUnknownVariables names the CAIRN_ variables that no command reads, such as a
// misspelt CAIRN_PASSWORD. It never logs a value.
func warnOfUnknownVariables(serve *cobra.Command, log *slog.Logger) {
	known := map[string]bool{}
	for _, name := range []string{"URL", "URL_FILE", "CA", "CERT", "KEY", "VHOST", "TOKEN", "TOKEN_FILE"} { // the client commands'
		known["CAIRN_"+name] = true
	}
	serve.Flags().VisitAll(func(f *pflag.Flag) { known["CAIRN_"+strings.ToUpper(f.Name)] = true })
	_ = new(cairn.Config).ApplyEnvironment(func(name string) string { // with nothing set it cannot fail
		known[name] = true
		return ""
	})
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "CAIRN_") && !known[name] && !kubernetesVariable.MatchString(name) {
			log.Warn("an environment variable is unknown, and has no effect: check its spelling, or use the configuration file", "name", name)
		}
	}
}
