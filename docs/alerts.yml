# Example alert rules for Cairn. The thresholds are starting points.
groups:
  - name: cairn
    rules:
      - alert: CairnDown
        expr: up{job="cairn"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Cairn on {{ $labels.instance }} does not answer.

      - alert: CairnPublishersHeld
        expr: cairn_alarm == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: An alarm holds publishers back. `cairn status` gives the reason.

      - alert: CairnDiskFilling
        expr: predict_linear(cairn_disk_free_bytes[1h], 4 * 3600) < cairn_disk_free_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: At this rate the disk alarm comes within four hours.

      - alert: CairnQueueNotMoving
        # Error queues and streams are meant to hold old messages.
        expr: cairn_queue_oldest_message_age_seconds > 900 unless cairn_queue_failed_messages unless cairn_stream_next_offset
        for: 5m
        labels: {severity: page}
        annotations:
          summary: A message has waited in {{ $labels.queue }} for more than 15 minutes.

      - alert: CairnQueueHasNoConsumer
        expr: >
          cairn_queue_messages{state="ready"} > 0
          and ignoring (state) cairn_queue_consumers == 0
          unless ignoring (state) cairn_queue_failed_messages
          unless ignoring (state) cairn_stream_next_offset
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nobody consumes {{ $labels.queue }}.

      - alert: CairnMessagesFailed
        expr: cairn_queue_failed_messages > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Failed messages wait in {{ $labels.queue }}. Browse them, mend the cause, and replay them.

      - alert: CairnErrorQueueFull
        expr: cairn_messages{state="stuck"} > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Undeliverable messages wait for room in an error queue.

      - alert: CairnMessagesDropped
        expr: increase(cairn_dropped_total{reason=~"maxlen|queue_full|delivery_limit"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages left a queue, or were refused, for the reason {{ $labels.reason }}.

      - alert: CairnCommitsSlow
        expr: histogram_quantile(0.99, rate(cairn_store_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes more than 250 ms.

      - alert: CairnTransactionInDoubt
        expr: cairn_oldest_prepared_age_seconds > 600
        labels: {severity: page}
        annotations:
          summary: A prepared transaction has held its messages for ten minutes. `cairn xa` lists it.

      - alert: CairnBridgeDown
        expr: cairn_bridge_state{state=~"reconnecting|failed"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The bridge {{ $labels.bridge }} moves nothing. `cairn bridge` gives the error.

      - alert: CairnNodeUnreachable
        expr: cairn_cluster_node_reachable == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The cluster's leader does not hear from node {{ $labels.node }}.

      - alert: CairnNodeBehind
        expr: cairn_cluster_node_lag_entries > 10000 and cairn_cluster_node_reachable == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} does not keep up with the cluster's leader.

      - alert: CairnConnectionsRefused
        expr: increase(cairn_connections_refused_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Clients were turned away at max-connections.
