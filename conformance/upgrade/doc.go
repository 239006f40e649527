// Package upgrade tests this checkout against the last release: that it opens all
// that the release has stored, that the two serve side by side in a cluster, and
// that the release refuses newer data without harming it. It has only tests.
//
// The release is built from the git history. The fixtures in testdata were written
// by its binary, and are never written again: a later release adds its own.
package upgrade
