global:
  scrape_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamconf
    static_configs:
      - targets: ["worker:9464"]
