version: "2"

run:
  build-tags: [differential, interop, kubernetes, peers]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way:
    # cmd -> cairn -> internal/assembly -> amqp/v091, stomp, protocol/admin -> protocol -> core -> persist
    # Tests may start a whole broker. "$" ends an exact package path.
    depguard:
      rules:
        root:
          files: ["${config-path}/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/cairnmq/cairn/core/auth
            - github.com/cairnmq/cairn/internal/assembly
            - github.com/cairnmq/cairn/internal/config$
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: the root package is only the offered API, and internal/assembly puts the parts together
        pebble:
          files: ["$all", "!${config-path}/persist/engine/*.go"]
          list-mode: lax
          allow: [github.com/cockroachdb/pebble/v2/vfs]
          deny:
            - pkg: github.com/cockroachdb/pebble
              desc: only persist/engine uses Pebble, apart from its filesystem interface
        engine:
          files: ["${config-path}/persist/engine/*.go"]
          list-mode: lax
          allow: [github.com/cairnmq/cairn/persist/codec, github.com/cairnmq/cairn/persist/internal/files]
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: the engine stores bytes, and knows no record and no queue
        persist:
          files: ["${config-path}/persist/*.go", "${config-path}/persist/**/*.go"]
          list-mode: lax
          allow: [github.com/cairnmq/cairn/internal/socket, github.com/cairnmq/cairn/persist]
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: persist knows no routing and no protocol
        core:
          files: ["${config-path}/core/*.go", "${config-path}/core/**/*.go"]
          list-mode: lax
          allow: [github.com/cairnmq/cairn/core, github.com/cairnmq/cairn/persist]
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: core knows no frame and no listener
        protocol:
          files: ["${config-path}/protocol/*.go", "${config-path}/protocol/**/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/cairnmq/cairn/core, github.com/cairnmq/cairn/internal/socket, github.com/cairnmq/cairn/protocol]
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: protocol stands on core, and knows no adapter
        xa:
          files: ["${config-path}/amqp/xa/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: amqp/xa is a client's library, and needs none of the broker
        v091:
          files: ["${config-path}/amqp/v091/*.go", "${config-path}/amqp/v091/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/cairnmq/cairn/amqp/v091
            - github.com/cairnmq/cairn/core
            - github.com/cairnmq/cairn/protocol$
            - github.com/cairnmq/cairn/protocol/jms
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: an adapter stands on protocol and core, never on another adapter
        v10:
          files: ["${config-path}/amqp/v10/*.go", "${config-path}/amqp/v10/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/cairnmq/cairn/amqp/v10
            - github.com/cairnmq/cairn/core
            - github.com/cairnmq/cairn/persist$ # for the format that first holds its messages
            - github.com/cairnmq/cairn/protocol$
            - github.com/cairnmq/cairn/protocol/jms
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: an adapter stands on protocol and core, never on another adapter
        openwire:
          files: ["${config-path}/openwire/*.go", "${config-path}/openwire/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/cairnmq/cairn/core
            - github.com/cairnmq/cairn/openwire
            - github.com/cairnmq/cairn/persist$ # for its storage format
            - github.com/cairnmq/cairn/protocol$
            - github.com/cairnmq/cairn/protocol/jms
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: an adapter stands on protocol and core, never on another adapter
        stomp:
          files: ["${config-path}/stomp/*.go", "${config-path}/stomp/**/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/cairnmq/cairn/core
            - github.com/cairnmq/cairn/protocol$
            - github.com/cairnmq/cairn/protocol/jms
            - github.com/cairnmq/cairn/stomp
          deny:
            - pkg: github.com/cairnmq/cairn
              desc: an adapter stands on protocol and core, never on another adapter
  exclusions:
    presets: [std-error-handling]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
