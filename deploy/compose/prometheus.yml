global:
  scrape_interval: 15s

rule_files: [rules/*.yml]

scrape_configs:
  - job_name: loadvane
    static_configs:
      - targets: ["node:19876"]
        labels: {instance: localhost}

  # Found by name, so that there is no target, and no alert for it, without the `jobs` profile.
  - job_name: loadvane-jobs
    dns_sd_configs:
      - {names: [jobs], type: A, port: 19877}
    relabel_configs:
      - {target_label: instance, replacement: localhost}
