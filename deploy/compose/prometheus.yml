global:
  scrape_interval: 15s

rule_files: [rules/*.yml]

remote_read:
  - url: http://forecaster:19879/api/v1/read
    read_recent: true
    required_matchers: {__name__: loadvane_series_path}

scrape_configs:
  - job_name: loadvane
    static_configs:
      - targets: ["node:19876"]
        labels: {instance: localhost}

  - job_name: node
    static_configs:
      - targets: ["node-exporter:9100"]
        labels: {instance: localhost}

  - job_name: loadvane-forecaster
    honor_labels: true
    static_configs:
      - targets: ["forecaster:19879"]

  # Found by name, so that there is no target, and no alert for it, without the `jobs` profile.
  - job_name: loadvane-jobs
    dns_sd_configs:
      - {names: [jobs], type: A, port: 19877}
    relabel_configs:
      - {target_label: instance, replacement: localhost}
