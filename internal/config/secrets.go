package config

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cairnmq/cairn/internal/configfile"
)

const longestSecret = 64 << 10

// secret is a key whose value may be in a file, which the key KEY-file names.
type secret struct {
	key         configfile.Path
	value, file *string
}

func (c *Config) secrets() []secret {
	list := []secret{{"cluster.secret", &c.Cluster.Secret, &c.Cluster.SecretFile}, {"oidc.client-secret", &c.OIDC.ClientSecret, &c.OIDC.ClientSecretFile}}
	for i := range c.Users {
		u, at := &c.Users[i], configfile.Path("user").Index(i)
		list = append(list, secret{at.Key("password"), &u.Password, &u.PasswordFile}, secret{at.Key("password-hash"), &u.PasswordHash, &u.PasswordHashFile})
	}
	for i := range c.Bridges {
		b, at := &c.Bridges[i], configfile.Path("bridge").Index(i)
		list = append(list, secret{at.Key("source").Key("url"), &b.Source.URL, &b.Source.URLFile}, secret{at.Key("target").Key("url"), &b.Target.URL, &b.Target.URLFile})
	}
	return list
}

// WithSecrets gives c with the contents of its secrets' files in place of their names.
func (c Config) WithSecrets() (Config, error) {
	c.Users, c.Bridges = slices.Clone(c.Users), slices.Clone(c.Bridges)
	for _, s := range c.secrets() {
		if *s.file == "" {
			continue
		}
		if *s.value != "" {
			return c, (s.key + "-file").Errorf("%s is given too: keep one of the two", s.key)
		}
		value, err := readSecret(*s.file)
		if err != nil {
			return c, (s.key + "-file").At(err)
		}
		*s.value, *s.file = value, ""
	}
	return c, nil
}

// WatchedFiles lists the files of c's secrets and certificates.
func (c *Config) WatchedFiles() []string {
	files := []string{c.TLS.CertFile, c.TLS.KeyFile, c.TLS.ClientCAFile}
	for _, s := range c.secrets() {
		files = append(files, *s.file)
	}
	return slices.DeleteFunc(files, func(name string) bool { return name == "" })
}

// readSecret gives the one line that a file holds. Its errors never quote that.
func readSecret(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, longestSecret+1))
	if err != nil {
		return "", err
	}
	text, err := configfile.Text(name, data)
	switch value := strings.TrimRight(string(text), "\r\n"); {
	case err != nil:
		return "", err
	case value == "": // as one that is being written may be
		return "", fmt.Errorf("%s is empty", name)
	case len(data) > longestSecret || strings.ContainsAny(value, "\r\n"):
		return "", fmt.Errorf("%s must hold the secret alone, on one line of at most 64 KiB", name)
	default:
		return value, nil
	}
}

// variableOrFile gives the variables NAME and NAME_FILE, of which at most one may be set.
func variableOrFile(getenv func(string) string, name string) (value, file string, err error) {
	if value, file = getenv(name), getenv(name+"_FILE"); value != "" && file != "" {
		err = fmt.Errorf("both %s and %[1]s_FILE are set: keep one of the two", name)
	}
	return value, file, err
}

// Variable gives the variable NAME, or what is now in the file that NAME_FILE names.
func Variable(getenv func(string) string, name string) (string, error) {
	value, file, err := variableOrFile(getenv, name)
	if err != nil || file == "" {
		return value, err
	}
	if value, err = readSecret(file); err != nil {
		return "", fmt.Errorf("%s_FILE: %w", name, err)
	}
	return value, nil
}
