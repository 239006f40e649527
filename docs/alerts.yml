# Example alert rules for Cairn. The thresholds are starting points.
#
# They expect the jobs of deploy/prometheus.yml, and a `cluster` label that tells clusters and
# single brokers apart. Every node's /metrics has the leader's figures, so each rule on
# those takes the `max` of a cluster, and fires once.
groups:
  - name: cairn
    rules:
      - alert: CairnDown
        expr: max by (cluster) (up{job=~"cairn|cairn-node"}) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No node of Cairn answers.

      - alert: CairnNoMajority
        expr: max by (cluster) (cairn_node_has_leader) == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: >-
            The cluster has no leader, and confirms nothing. Missing nodes:
            {{- range printf "max by (peer) (cairn_node_missing_peer{cluster=%q})" $labels.cluster | query | sortByLabel "peer" }}
            {{ .Labels.peer }}{{ else }} none{{ end }}.

      - alert: CairnPublishersHeld
        expr: max by (cluster) (cairn_alarm) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: An alarm holds publishers back. `cairn status` gives the reason.

      - alert: CairnDiskFilling
        expr: predict_linear(cairn_node_disk_free_bytes[1h], 4 * 3600) < cairn_node_disk_free_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: At this rate node {{ $labels.node }} reaches its disk-free-limit within four hours.

      - alert: CairnQueueNotMoving
        # Error queues and streams are meant to hold old messages.
        expr: >
          max by (cluster, vhost, queue) (
            cairn_queue_oldest_message_age_seconds > 900 unless cairn_queue_failed_messages unless cairn_stream_next_offset
          )
        for: 5m
        labels: {severity: page}
        annotations:
          summary: A message has waited in {{ $labels.queue }} for more than 15 minutes.

      - alert: CairnQueueHasNoConsumer
        expr: >
          max by (cluster, vhost, queue) (
            cairn_queue_messages{state="ready"} > 0
            and ignoring (state) cairn_queue_consumers == 0
            unless ignoring (state) cairn_queue_failed_messages
            unless ignoring (state) cairn_stream_next_offset
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nobody consumes {{ $labels.queue }}.

      - alert: CairnMessagesFailed
        expr: max by (cluster, vhost, queue) (cairn_queue_failed_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Failed messages wait in {{ $labels.queue }}. Browse them, mend the cause, and replay them.

      - alert: CairnErrorQueueFull
        expr: max by (cluster) (cairn_messages{state="stuck"}) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Undeliverable messages wait for room in an error queue.

      - alert: CairnMessagesDropped
        expr: max by (cluster, reason) (increase(cairn_dropped_total{reason=~"maxlen|queue_full|delivery_limit"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages left a queue, or were refused, for the reason {{ $labels.reason }}.

      - alert: CairnCommitsSlow
        expr: max by (cluster) (histogram_quantile(0.99, rate(cairn_store_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes more than 250 ms.

      - alert: CairnTransactionInDoubt
        expr: max by (cluster) (cairn_oldest_prepared_age_seconds) > 600
        labels: {severity: page}
        annotations:
          summary: A prepared transaction has held its messages for ten minutes. `cairn xa` lists it.

      - alert: CairnBridgeDown
        expr: max by (cluster, bridge) (cairn_bridge_state{state=~"reconnecting|failed"}) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The bridge {{ $labels.bridge }} moves nothing. `cairn bridge` gives the error.

      - alert: CairnNodeUnreachable
        expr: max by (cluster, node) (cairn_cluster_node_reachable) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The cluster's leader does not hear from node {{ $labels.node }}.

      - alert: CairnNodeBehind
        expr: max by (cluster, node) (cairn_cluster_node_lag_entries > 10000 and cairn_cluster_node_reachable == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} does not keep up with the cluster's leader.

      - alert: CairnConnectionsRefused
        expr: max by (cluster) (increase(cairn_connections_refused_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Clients were turned away at max-connections.

      - alert: CairnNodeNotScraped
        # A node that the leader misses too is CairnNodeUnreachable.
        expr: up{job="cairn-node"} == 0 and on (cluster) min by (cluster) (cairn_cluster_node_reachable) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cluster is whole, but {{ $labels.instance }} does not give its own metrics.

      - alert: CairnCertificateExpiring
        expr: min by (cluster) (cairn_node_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A TLS certificate expires within two weeks.

      - alert: CairnReloadFailed
        expr: max by (cluster) (cairn_node_reload_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed configuration, certificate or secret is not in effect. The log says why.

      - alert: CairnLoginsFailing
        expr: sum by (cluster) (increase(cairn_node_failed_logins_total[10m])) > 100
        labels: {severity: warning}
        annotations:
          summary: More than a hundred logins have failed in ten minutes.
