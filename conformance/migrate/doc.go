// Package migrate holds the black-box tests of `cairn migrate` that need processes:
// the commands of the moving guides and, with the build tag peers, moves from a real
// broker through kills. It is not offered as Go API.
package migrate
