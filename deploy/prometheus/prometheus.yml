global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: hookwell-ingest
    static_configs: [{ targets: ["ingest:9090"] }]
  - job_name: hookwell-processor
    static_configs: [{ targets: ["processor:9091"] }]
