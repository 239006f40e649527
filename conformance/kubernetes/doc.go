// Package kubernetes plays Kubernetes on real Cairn processes, each in a network namespace.
// Its tests need Linux, root, and the programs ip and nsenter. Run them with `make kubernetes`.
package kubernetes
