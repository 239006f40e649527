package audit

import "log/slog"

// Class is a kind of entry that has a share of the trail's size to itself, so that a flood
// of one kind pushes out no other. Its values are stored, and so do not change.
type Class uint8

// The classes.
const (
	Administration Class = iota // users, policies, bridges, exports and the like
	Destruction                 // messages, or something that has lasted, are gone
	ShortLived                  // the same for what a client has just made, or where nothing was lost
	Topology                    // declarations and bindings
	Reading                     // consumers, browsers and basic.get
	Refusal
	FailedLogin
	classes
)

// treatment is how the entries of a class are kept.
type treatment struct {
	percent int64 // of the trail's size
	level   slog.Level
	// singles is how many entries that are alike a window keeps apart. Further ones are
	// counted in the last of those.
	singles int
	// synced entries reach the disk at once. Others do with the next sync, which is no later
	// than the change that they tell of.
	synced bool
	// rationed is for what an ordinary client or a stranger can cause at any rate: see window.
	// Repeats of such an entry are stored at the next tick.
	rationed bool
}

var treatments = [classes]treatment{
	Administration: {percent: 20, level: slog.LevelWarn, singles: 10, synced: true},
	Destruction:    {percent: 30, level: slog.LevelWarn, singles: 10, synced: true},
	ShortLived:     {percent: 10, level: slog.LevelWarn, singles: 10, synced: true, rationed: true},
	Topology:       {percent: 10, level: slog.LevelInfo, singles: 10, rationed: true},
	Reading:        {percent: 10, level: slog.LevelInfo, singles: 1, rationed: true},
	Refusal:        {percent: 10, level: slog.LevelWarn, singles: 1, rationed: true},
	FailedLogin:    {percent: 10, level: slog.LevelWarn, singles: 1, rationed: true},
}
