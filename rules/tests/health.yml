rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
# Without this, promtool takes the groups in random order, and an alert may see the previous recording.
group_eval_order: [loadvane.room, loadvane.accuracy, loadvane.hosts, loadvane.fleet, loadvane.health]

tests:
  - name: down, but not for a restart or for another program's target
    interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="dead"}', values: 1x4 0x30}
      - {series: 'loadvane_build_info{job="pods", instance="dead"}', values: 1x4 stale}
      - {series: 'up{job="loadvane", instance="never"}', values: 0x35}
      - {series: 'up{job="loadvane", instance="restarted"}', values: 1x14 0x5 1x15}
      - {series: 'up{job="pods", instance="other"}', values: 0x35}
    alert_rule_test:
      - {eval_time: 9m, alertname: LoadvaneDown}
      - eval_time: 20m
        alertname: LoadvaneDown
        exp_alerts:
          - exp_labels: {severity: warning, job: pods, instance: dead}
            exp_annotations:
              summary: An exporter or sidecar cannot be scraped.
              description: Prometheus has not reached Loadvane on dead for ten minutes.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvanedown
          - exp_labels: {severity: warning, job: loadvane, instance: never}
            exp_annotations:
              summary: An exporter or sidecar cannot be scraped.
              description: Prometheus has not reached Loadvane on never for ten minutes.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvanedown

  - name: absent when a whole job vanishes, but not when one host is retired
    interval: 1m
    input_series:
      - {series: 'up{job="gone", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="gone", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="shrunk", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="shrunk", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="shrunk", instance="b"}', values: 1x30}
      - {series: 'loadvane_build_info{job="shrunk", instance="b"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: LoadvaneAbsent}
      - eval_time: 25m
        alertname: LoadvaneAbsent
        exp_alerts:
          - exp_labels: {severity: warning, job: gone}
            exp_annotations:
              summary: Every Loadvane target of a scrape job, a cluster or another group has vanished.
              description: Service discovery has found no target for gone for 15 minutes.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvaneabsent

  - name: absent when a cluster or a region vanishes, but not for a host with a label of its own, or a relabelling
    interval: 1m
    input_series:
      - {series: 'up{job="j", cluster="eu", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="j", cluster="eu", instance="a", version="1"}', values: 1x4 stale}
      - {series: 'up{job="j", cluster="us", instance="a"}', values: 1x30}
      - {series: 'loadvane_build_info{job="j", cluster="us", instance="a", version="1"}', values: 1x30}
      - {series: 'up{job="k", region="north", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="k", region="north", instance="a", version="1"}', values: 1x4 stale}
      - {series: 'up{job="k", region="north", instance="b"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="k", region="north", instance="b", version="1"}', values: 1x4 stale}
      - {series: 'up{job="k", region="south", instance="a"}', values: 1x30}
      - {series: 'loadvane_build_info{job="k", region="south", instance="a", version="1"}', values: 1x30}
      - {series: 'up{job="own", serial="1", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="own", serial="1", instance="a", version="1"}', values: 1x4 stale}
      - {series: 'up{job="own", serial="2", instance="b"}', values: 1x30}
      - {series: 'loadvane_build_info{job="own", serial="2", instance="b", version="1"}', values: 1x30}
      - {series: 'up{job="new", chart="1", instance="a"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="new", chart="1", instance="a", version="1"}', values: 1x4 stale}
      - {series: 'up{job="new", chart="1", instance="b"}', values: 1x4 stale}
      - {series: 'loadvane_build_info{job="new", chart="1", instance="b", version="1"}', values: 1x4 stale}
      - {series: 'up{job="new", chart="2", instance="a"}', values: _x5 1x25}
      - {series: 'loadvane_build_info{job="new", chart="2", instance="a", version="1"}', values: _x5 1x25}
      - {series: 'up{job="new", chart="2", instance="b"}', values: _x5 1x25}
      - {series: 'loadvane_build_info{job="new", chart="2", instance="b", version="1"}', values: _x5 1x25}
    alert_rule_test:
      - eval_time: 25m
        alertname: LoadvaneAbsent
        exp_alerts:
          - exp_labels: {severity: warning, job: j, cluster: eu}
            exp_annotations:
              summary: Every Loadvane target of a scrape job, a cluster or another group has vanished.
              description: Service discovery has found no target for j in eu for 15 minutes.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvaneabsent
          - exp_labels: {severity: warning, job: k, region: north}
            exp_annotations:
              summary: Every Loadvane target of a scrape job, a cluster or another group has vanished.
              description: Service discovery has found no target for k for 15 minutes.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvaneabsent

  - name: stalled, but not with a slow clock or a long interval
    interval: 1m
    input_series:
      - {series: 'loadvane_last_tick_timestamp_seconds{instance="stuck"}', values: 0+60x5 300x25}
      - {series: 'loadvane_interval_seconds{instance="stuck"}', values: 15x30}
      - {series: 'loadvane_last_tick_timestamp_seconds{instance="behind"}', values: -3600+60x30}
      - {series: 'loadvane_interval_seconds{instance="behind"}', values: 15x30}
      - {series: 'loadvane_last_tick_timestamp_seconds{instance="hourly"}', values: 0x30}
      - {series: 'loadvane_interval_seconds{instance="hourly"}', values: 3600x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: LoadvaneStalled}
      - eval_time: 25m
        alertname: LoadvaneStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations:
              summary: An exporter answers, but has stopped sampling.
              description: The forecasts of stuck are 20m 0s old.
              dashboard: /d/loadvane-host?var-instance=stuck&var-cluster=
              runbook: docs/alerts.md#loadvanestalled

  - name: a log that was lost, is all bad or was never found, but not a quiet one or an idle host's
    interval: 1m
    input_series:
      - {series: 'loadvane_job_log_up{job="j", instance="lost", log="l"}', values: 1x9 0x90}
      - {series: 'loadvane_job_history_jobs{job="j", instance="lost"}', values: 50x100}
      - {series: 'loadvane_job_log_skipped_total{job="j", instance="bad", log="l"}', values: 0+1x100}
      - {series: 'loadvane_job_log_jobs_total{job="j", instance="bad", log="l"}', values: 50x100}
      - {series: 'loadvane_job_log_up{job="typo", instance="never", log="l"}', values: 0x100}
      - {series: 'loadvane_job_history_jobs{job="typo", instance="never"}', values: 0x100}
      - {series: 'loadvane_job_log_up{job="j", instance="idle", log="l"}', values: 0x100}
      - {series: 'loadvane_job_history_jobs{job="j", instance="idle"}', values: 0x100}
      - {series: 'loadvane_job_log_up{job="j", instance="quiet", log="l"}', values: 1x100}
      - {series: 'loadvane_job_log_skipped_total{job="j", instance="quiet", log="l"}', values: 0x100}
      - {series: 'loadvane_job_log_jobs_total{job="j", instance="quiet", log="l"}', values: 50x100}
      - {series: 'loadvane_job_history_jobs{job="j", instance="quiet"}', values: 50x100}
    alert_rule_test:
      - {eval_time: 20m, alertname: LoadvaneJobLogNotRead}
      - eval_time: 90m
        alertname: LoadvaneJobLogNotRead
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: lost, log: l}
            exp_annotations:
              summary: A sidecar is not learning from its job log.
              description: l on lost is missing, unreadable or full of bad records.
              dashboard: /d/loadvane-jobs
              runbook: docs/alerts.md#loadvanejoblognotread
          - exp_labels: {severity: warning, job: j, instance: bad, log: l}
            exp_annotations:
              summary: A sidecar is not learning from its job log.
              description: l on bad is missing, unreadable or full of bad records.
              dashboard: /d/loadvane-jobs
              runbook: docs/alerts.md#loadvanejoblognotread
          - exp_labels: {severity: warning, job: typo, instance: never, log: l}
            exp_annotations:
              summary: A sidecar is not learning from its job log.
              description: l on never is missing, unreadable or full of bad records.
              dashboard: /d/loadvane-jobs
              runbook: docs/alerts.md#loadvanejoblognotread

  - name: state that cannot be saved for long, but not for a moment
    interval: 1m
    input_series:
      - {series: 'loadvane_state_ok{instance="full"}', values: 0x40}
      - {series: 'loadvane_job_history_up{instance="blip"}', values: 1x29 0x10}
    alert_rule_test:
      - {eval_time: 20m, alertname: LoadvaneStateNotSaved}
      - eval_time: 40m
        alertname: LoadvaneStateNotSaved
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: What Loadvane learns cannot be saved.
              description: The state folder on full has not been writable for half an hour.
              dashboard: /d/loadvane-fleet
              runbook: docs/alerts.md#loadvanestatenotsaved
