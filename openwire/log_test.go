package openwire

import (
	"context"
	"log/slog"
	"testing"
)

// failOnError fails a test in which the broker logs an error, as it does for a panic.
type failOnError struct{ t testing.TB }

func (failOnError) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
func (h failOnError) WithAttrs([]slog.Attr) slog.Handler             { return h }
func (h failOnError) WithGroup(string) slog.Handler                  { return h }

func (h failOnError) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		r.Message += " " + a.String()
		return true
	})
	h.t.Error(r.Message)
	return nil
}
