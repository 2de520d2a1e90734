global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and dashboards select these jobs by name.
  - job_name: berth
    file_sd_configs:
      - files: [targets.yml]
  - job_name: berth-relay
    file_sd_configs:
      - files: [relay-targets.yml]
