// Package crash tests what Cairn promises through a fault, as a client sees it
// over real sockets and every protocol: power cuts, failing and damaged disks
// and jumps of the clock under an embedded broker, and kill -9 and a full disk
// under the real binary. The package has no code of its own and is not offered
// as Go API.
//
// The seed fixes the workloads and the faults, though not how the clients
// interleave. `make soak` does the long runs. Another one:
//
//	go test ./conformance/crash -run PowerCuts -cuts 5000 -seed 7
package crash
