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
          - exp_labels: {vhost: /, queue: orders, state: ready, severity: warning}
            exp_annotations: {summary: Nobody consumes orders.}
      - alertname: CairnMessagesFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {vhost: /, queue: errors, severity: warning}
            exp_annotations: {summary: "Failed messages wait in errors. Browse them, mend the cause, and replay them."}
