GO ?= go
GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT ?= $(GO) run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# The race detector needs cgo and a C compiler.
RACE = $(shell [ "$$($(GO) env CGO_ENABLED)" = 1 ] && command -v $$($(GO) env CC) >/dev/null && echo -race)

# The detector watches Cairn, the standard library and Raft, but not the insides of Pebble
# and Argon2, where it costs most. Without intrinsics it still sees their atomics, and so
# the order that those give. Pebble's tag spares compiling zstd from C.
UNWATCHED := -race=false -d=ssa/intrinsics/off -dwarf=false
RACE_FLAGS := -tags pebblegozstd '-gcflags=github.com/cockroachdb/pebble/...=$(UNWATCHED)' '-gcflags=golang.org/x/crypto/...=$(UNWATCHED)'

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build dist run test lint interop differential bridges migration kubernetes deployment bench soak fuzz clean

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/cairn ./cmd/cairn

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/} CGO_ENABLED=0; \
		$(GO) build -trimpath -ldflags '-s -w' -o dist/cairn-$$GOOS-$$GOARCH$$($(GO) env GOEXE) ./cmd/cairn; \
	done
	cd dist && $(SHA256SUM) cairn-* >SHA256SUMS

run: build
	bin/cairn serve $(ARGS)

# `make lint` runs go vet. Tests of clusters mostly wait, so more packages run at once
# than there are cores.
test:
	$(GO) test -vet=off -timeout 20m -p $$(($$(getconf _NPROCESSORS_ONLN) + 2)) $(if $(RACE),-race $(RACE_FLAGS)) ./...

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run ./...

interop:
	conformance/interop/run $(ARGS)

differential:
	$(GO) test -tags differential -count=1 -timeout 0 -v ./conformance/differential $(ARGS)

# About an hour. The full disk is a tmpfs, so that part runs only as root on Linux. The
# power cuts run in four processes, because a store that is made to fail stays in memory.
soak:
	set -e; for seed in 2 3 4; do \
		$(GO) test -count=1 -timeout 0 -parallel 8 ./conformance/crash -run TestPowerCutsLose -cuts 2500 -seed $$seed; \
	done
	$(GO) test -count=1 -timeout 0 -parallel 8 -v ./conformance/crash -cuts 2500 -role-cuts 200 -value-cuts 200 -stream-failovers 20 -kills 300 -flips 200 \
		-cluster-faults 200 -cluster-cuts 200 -schedule-cuts 500 -schedule-failovers 20 -election-timeout 1s \
		$(if $(filter Linux0,$(shell uname)$(shell id -u)),-mount) $(ARGS)
	$(GO) test -count=1 -timeout 0 ./conformance -exhaustive
	$(GO) test -count=1 -timeout 0 ./conformance -cluster -election-timeout 2s -parallel 32
	$(GO) test -count=1 -timeout 0 -v ./conformance/bridge -run Failovers -faults 30 -messages 30000
	$(GO) test -count=1 -timeout 0 -v ./conformance/stress -run 'Churn|1GiB' -soak 30m $(if $(filter Linux,$(shell uname)),-capped)
	conformance/interop/run -timeout 0 -run 'TestSpring|TestFailover' -full-size

# `go test -fuzz` would measure the coverage of Pebble and the standard library too, which
# makes a session several times slower. So the test binary gets the flags itself.
FUZZTIME ?= 10m
SESSIONS ?= 1000000
fuzz:
	grep -roE --include='*_test.go' '^func Fuzz[A-Za-z]+' . | sed 's|/[^/]*:func||' | while read -r package target; do \
		case $$target in \
		*Session) length='$(SESSIONS)x -test.fuzzminimizetime 0 -sessions-per-broker 50';; \
		*) length='$(FUZZTIME) -test.fuzzminimizetime 20x';; \
		esac; \
		GOGC=400 $(GO) test '-gcflags=./...=-d=libfuzzer' -count=1 -timeout 0 -v -run '^$$' $$package -args \
			-test.fuzz "^$$target$$" -test.fuzzcachedir "$$($(GO) env GOCACHE)/fuzz/cairn/$$package" -test.fuzztime $$length || exit; \
	done

bridges:
	$(GO) test -tags peers -count=1 -timeout 0 -v ./conformance/bridge -messages 100000 -faults 30 $(ARGS)

# Moves a real RabbitMQ to one Cairn and to a cluster, and a real ActiveMQ to one Cairn, through kills.
migration:
	$(GO) test -tags peers -count=1 -timeout 0 -v ./conformance/migrate $(ARGS)
	conformance/interop/run -timeout 0 -run FromActiveMQ -activemq-backlog 100000

# Plays Kubernetes on real processes in network namespaces. It needs Linux and root.
kubernetes:
	$(GO) test -tags kubernetes -count=1 -timeout 0 -v ./conformance/kubernetes $(ARGS)

# Checks deploy/ against Kubernetes' types and a real Prometheus.
deployment:
	cd deploy/kubernetes/check && $(GO) test -count=1 .
	conformance/interop/run -run 'TestPromtool|TestDashboard' -full-size

bench:
	$(GO) run ./conformance/bench $(ARGS)

clean:
	rm -rf bin dist
