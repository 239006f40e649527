# Scrapes the cluster of kubernetes/cairn.yaml from its namespace. For another cluster, or a
# single broker, add its addresses under a `cluster` label of its own.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../docs/alerts.yml

scrape_configs:
  # The queues. Every node gives the leader's figures, so queries take one with `max by (cluster)`.
  - job_name: cairn
    basic_auth: &login
      username: prometheus
      password_file: /etc/prometheus/cairn-password
    static_configs: &nodes
      - labels: {cluster: cairn}
        targets:
          - cairn-0.cairn-nodes:15672
          - cairn-1.cairn-nodes:15672
          - cairn-2.cairn-nodes:15672

  # Each node's own health, with or without a leader.
  - job_name: cairn-node
    metrics_path: /metrics/node
    basic_auth: *login
    static_configs: *nodes
