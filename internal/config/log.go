package config

import (
	"cmp"
	"io"
	"log/slog"
	"strings"

	"github.com/cairnmq/cairn/internal/configfile"
)

// adjustable is a handler whose level a reload can change.
type adjustable struct {
	slog.Handler
	level *slog.LevelVar
}

// NewLogger makes the logger that l describes.
func (l LogConfig) NewLogger(w io.Writer) (*slog.Logger, error) {
	level := new(slog.LevelVar)
	if err := level.UnmarshalText([]byte(cmp.Or(l.Level, "warn"))); err != nil {
		return nil, configfile.Path("log.level").At(configfile.Unknown("level", l.Level, []string{"debug", "info", "warn", "error"}))
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(l.Format) {
	case "", "text":
		return slog.New(adjustable{slog.NewTextHandler(w, options), level}), nil
	case "json":
		return slog.New(adjustable{slog.NewJSONHandler(w, options), level}), nil
	}
	return nil, configfile.Path("log.format").At(configfile.Unknown("format", l.Format, []string{"text", "json"}))
}

// SetLevel gives l's level to a logger that NewLogger has made. Any other logger, and
// a level that Compile refuses, change nothing.
func (l LogConfig) SetLevel(log *slog.Logger) {
	if h, ok := log.Handler().(adjustable); ok {
		_ = h.level.UnmarshalText([]byte(cmp.Or(l.Level, "warn")))
	}
}
