// Package config reads a broker's configuration, checks it, and compiles it to a Plan.
// It starts nothing. Its types are a copy of those that package config offers.
package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/cairnmq/cairn/internal/configfile"
)

// Default is what `cairn serve` runs with when it is told nothing.
func Default() Config {
	return Config{
		DataDir:       "./cairn-data",
		AMQPAddr:      "127.0.0.1:5672",
		STOMPAddr:     defaultSTOMPAddr,
		OpenWireAddr:  autoAddr,
		HTTPAddr:      "127.0.0.1:15672",
		DiskFreeLimit: 128 << 20,
		Log:           LogConfig{Level: "info"},
	}
}

// Load reads a TOML file over Default, lets override change the result, and checks it.
func Load(path string, override func(*Config) error) (Config, error) {
	file, err := configfile.Read(path)
	if err != nil {
		return Config{}, err
	}
	// The flags --stomp and --http are keys too, but TOML lets a name be a
	// value or a table, not both. So `http = "..."` is short for the table.
	file.Expand("stomp", "address")
	file.Expand("http", "address")
	c := Default()
	if err := file.Decode(&c); err != nil {
		return Config{}, err
	}
	for _, p := range []*string{&c.TLS.CertFile, &c.TLS.KeyFile, &c.TLS.ClientCAFile} {
		*p = beside(path, *p)
	}
	for _, s := range c.secrets() {
		*s.file = beside(path, *s.file)
	}
	if file.Has("data") {
		c.DataDir = beside(path, c.DataDir)
	}
	// An override may remove a user, after which the others' lines cannot be found.
	if _, err := c.userSpecs(); err != nil {
		return Config{}, file.Locate(err)
	}
	inFile := configfile.Flatten(c)
	if err := override(&c); err != nil {
		return Config{}, err
	}
	if err := c.asAnyNode().rehearse(); err != nil {
		if overridden := inFile.Differences(configfile.Flatten(c)); slices.Contains(overridden, string(configfile.Blamed(err))) {
			return Config{}, err
		}
		return Config{}, file.Locate(err)
	}
	return c, nil
}

func beside(file, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// ApplyEnvironment overrides c with the CAIRN_ variables.
func (c *Config) ApplyEnvironment(getenv func(name string) string) error {
	for name, field := range map[string]*string{
		"CAIRN_DATA": &c.DataDir, "CAIRN_AMQP": &c.AMQPAddr, "CAIRN_STOMP": &c.STOMPAddr, "CAIRN_HTTP": &c.HTTPAddr,
		"CAIRN_OPENWIRE": &c.OpenWireAddr, "CAIRN_NODE": &c.Node, "CAIRN_PEERS": &c.Peers,
		"CAIRN_LOG_LEVEL": &c.Log.Level, "CAIRN_LOG_FORMAT": &c.Log.Format,
	} {
		*field = cmp.Or(getenv(name), *field)
	}
	secret, secretFile, secretErr := variableOrFile(getenv, "CAIRN_CLUSTER_SECRET")
	password, passwordFile, passwordErr := variableOrFile(getenv, "CAIRN_PASSWORD")
	name, nameErr := Variable(getenv, "CAIRN_USER")
	if err := cmp.Or(secretErr, passwordErr, nameErr); err != nil {
		return err
	}
	if secret+secretFile != "" {
		c.Cluster.Secret, c.Cluster.SecretFile = secret, secretFile
	}
	if (name == "") != (password+passwordFile == "") {
		return errors.New("only one of CAIRN_USER and CAIRN_PASSWORD is set: set both, or neither")
	}
	if name != "" {
		others := slices.DeleteFunc(slices.Clone(c.Users), func(u User) bool { return u.Name == name || u.Name == guest.Name })
		c.Users = slices.Concat(others, []User{{Name: name, Password: password, PasswordFile: passwordFile, Tags: []string{administrator}}})
	}
	return nil
}
