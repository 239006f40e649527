package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairnmq/cairn"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error %q; want one line with %q", err, part)
		}
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, text string) cairn.Config {
	t.Helper()
	c, err := cairn.LoadConfig(writeFile(t, t.TempDir(), "cairn.toml", text))
	check(t, err)
	return c
}
