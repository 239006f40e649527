rule_files: [../../../docs/alerts.yml]
tests:
  - name: an error queue is reported as that, and not as a queue that is stuck
    interval: 1m
    input_series:
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="orders"}', values: 1000+60x20}
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="errors"}', values: 1000+60x20}
      - {series: 'cairn_queue_messages{vhost="/", queue="orders", state="ready"}', values: 3x20}
      - {series: 'cairn_queue_messages{vhost="/", queue="errors", state="ready"}', values: 1x20}
      - {series: 'cairn_queue_consumers{vhost="/", queue="orders"}', values: 0x20}
      - {series: 'cairn_queue_consumers{vhost="/", queue="errors"}', values: 0x20}
      - {series: 'cairn_queue_failed_messages{vhost="/", queue="errors"}', values: 1x20}
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="events"}', values: 1000+60x20}
      - {series: 'cairn_queue_messages{vhost="/", queue="events", state="ready"}', values: 1x20}
      - {series: 'cairn_queue_consumers{vhost="/", queue="events"}', values: 0x20}
      - {series: 'cairn_stream_next_offset{vhost="/", queue="events"}', values: 1x20}
    alert_rule_test:
      - alertname: CairnQueueNotMoving
        eval_time: 15m
        exp_alerts:
          - exp_labels: {vhost: /, queue: orders, severity: page}
            exp_annotations: {summary: A message has waited in orders for more than 15 minutes.}
      - alertname: CairnQueueHasNoConsumer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {vhost: /, queue: orders, severity: warning}
            exp_annotations: {summary: Nobody consumes orders.}
      - alertname: CairnMessagesFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {vhost: /, queue: errors, severity: warning}
            exp_annotations: {summary: "Failed messages wait in errors. Browse them, mend the cause, and replay them."}

  - name: what every node reports fires once
    interval: 1m
    input_series:
      - {series: 'cairn_alarm{cluster="shop", instance="a"}', values: 1x20}
      - {series: 'cairn_alarm{cluster="shop", instance="b"}', values: 1x20}
      - {series: 'cairn_alarm{cluster="shop", instance="c"}', values: 1x20}
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="orders", cluster="shop", instance="a"}', values: 1000x20}
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="orders", cluster="shop", instance="b"}', values: 1000x20}
      - {series: 'cairn_queue_oldest_message_age_seconds{vhost="/", queue="orders", cluster="shop", instance="c"}', values: 1000x20}
      - {series: 'cairn_cluster_node_reachable{node="c", cluster="shop", instance="a"}', values: 0x20}
      - {series: 'cairn_cluster_node_reachable{node="c", cluster="shop", instance="b"}', values: 0x20}
      - {series: 'up{job="cairn-node", cluster="shop", instance="a"}', values: 1x20}
      - {series: 'up{job="cairn-node", cluster="shop", instance="b"}', values: 1x20}
      - {series: 'up{job="cairn-node", cluster="shop", instance="c"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="CairnPublishersHeld"}', value: 1}
          - {labels: '{alertname="CairnQueueNotMoving"}', value: 1}
          - {labels: '{alertname="CairnNodeUnreachable"}', value: 1}

  - name: a lost majority names the missing nodes of its own cluster
    interval: 1m
    input_series:
      - {series: 'cairn_node_has_leader{cluster="shop", node="a"}', values: 0x20}
      - {series: 'cairn_node_missing_peer{cluster="shop", node="a", peer="c"}', values: 1x20}
      - {series: 'cairn_node_missing_peer{cluster="shop", node="a", peer="b"}', values: 1x20}
      - {series: 'cairn_node_has_leader{cluster="bank", node="x"}', values: 1x20}
      - {series: 'cairn_node_has_leader{cluster="bank", node="y"}', values: 0x20}
      - {series: 'cairn_node_missing_peer{cluster="bank", node="y", peer="x"}', values: 1x20}
    alert_rule_test:
      - alertname: CairnNoMajority
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cluster: shop, severity: page}
            exp_annotations: {summary: "The cluster has no leader, and confirms nothing. Missing nodes: b c."}
