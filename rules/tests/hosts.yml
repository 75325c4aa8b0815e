# promtool test rules rules/tests/*.yml
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
# Without this, promtool takes the groups in random order, and an alert may see the previous recording.
group_eval_order: [loadvane.room, loadvane.accuracy, loadvane.hosts, loadvane.fleet, loadvane.health]

tests:
  - name: memory alert for a leak, not for a step, a sawtooth or a full but steady host
    interval: 1m
    input_series:
      - {series: 'free_mem{instance="leak"}', values: 70-0.5x120}
      - {series: 'free_mem_predicted{instance="leak", horizon="15m"}', values: 62.5-0.5x120}
      - {series: 'loadvane_memory_total_bytes{instance="leak"}', values: 100x120}
      - {series: 'loadvane_learned_seconds{instance="leak", signal="free_mem"}', values: 7200x120}
      - {series: 'free_mem{instance="step"}', values: 90x89 90-16x5 10x25}
      - {series: 'free_mem_predicted{instance="step", horizon="15m"}', values: 90x89 90-16x5 10x25}
      - {series: 'loadvane_memory_total_bytes{instance="step"}', values: 100x120}
      - {series: 'loadvane_learned_seconds{instance="step", signal="free_mem"}', values: 7200x120}
      - {series: 'free_mem{instance="sawtooth"}', values: 88-2x39 88-2x39 88-2x39}
      - {series: 'free_mem_predicted{instance="sawtooth", horizon="15m"}', values: 88-2x39 88-2x39 88-2x39}
      - {series: 'loadvane_memory_total_bytes{instance="sawtooth"}', values: 100x120}
      - {series: 'loadvane_learned_seconds{instance="sawtooth", signal="free_mem"}', values: 7200+60x120}
      - {series: 'free_mem{instance="steady"}', values: 5x120}
      - {series: 'free_mem_predicted{instance="steady", horizon="15m"}', values: 5x120}
      - {series: 'loadvane_memory_total_bytes{instance="steady"}', values: 100x120}
      - {series: 'loadvane_learned_seconds{instance="steady", signal="free_mem"}', values: 7200x120}
    alert_rule_test:
      - {eval_time: 70m, alertname: LoadvaneMemoryRunningOut}
      - eval_time: 119m
        alertname: LoadvaneMemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: leak}
            exp_annotations:
              summary: A host is about to run out of memory.
              description: leak is forecast to run out of memory in 21m.
              dashboard: /d/loadvane-host?var-instance=leak&var-cluster=
              runbook: docs/alerts.md#loadvanememoryrunningout

  - name: memory alert for a new node's leak and for next to nothing, not for a large host's 2% or a new node's wild forecast
    interval: 1m
    input_series:
      - {series: 'free_mem{instance="new"}', values: 90-1.8x50}
      - {series: 'loadvane_memory_total_bytes{instance="new"}', values: 100x50}
      - {series: 'loadvane_learned_seconds{instance="new", signal="free_mem"}', values: 0+60x50}
      - {series: 'loadvane_seconds_to_limit{instance="new", signal="free_mem", chance="0.5"}', values: 2880-60x47}
      - {series: 'free_mem{instance="newer"}', values: _x22 90-4x22}
      - {series: 'loadvane_memory_total_bytes{instance="newer"}', values: _x22 100x22}
      - {series: 'loadvane_learned_seconds{instance="newer", signal="free_mem"}', values: _x22 0+60x22}
      - {series: 'free_mem{instance="small"}', values: 100e6x50}
      - {series: 'loadvane_memory_total_bytes{instance="small"}', values: 8e9x50}
      - {series: 'loadvane_learned_seconds{instance="small", signal="free_mem"}', values: 7200x50}
      - {series: 'free_mem{instance="large"}', values: 19e9x50}
      - {series: 'loadvane_memory_total_bytes{instance="large"}', values: 1100e9x50}
      - {series: 'loadvane_learned_seconds{instance="large", signal="free_mem"}', values: 7200x50}
      - {series: 'free_mem{instance="wild"}', values: 50x50}
      - {series: 'free_mem_predicted{instance="wild", horizon="15m"}', values: 0x50}
      - {series: 'loadvane_memory_total_bytes{instance="wild"}', values: 100x50}
      - {series: 'loadvane_learned_seconds{instance="wild", signal="free_mem"}', values: 0+60x50}
    alert_rule_test:
      - eval_time: 40m
        alertname: LoadvaneMemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: new}
            exp_annotations:
              summary: A host is about to run out of memory.
              description: new is forecast to run out of memory in 8m.
              dashboard: /d/loadvane-host?var-instance=new&var-cluster=
              runbook: docs/alerts.md#loadvanememoryrunningout
          - exp_labels: {severity: critical, instance: newer}
            exp_annotations:
              summary: A host is about to run out of memory.
              description: newer is forecast to run out of memory in 4m.
              dashboard: /d/loadvane-host?var-instance=newer&var-cluster=
              runbook: docs/alerts.md#loadvanememoryrunningout
          - exp_labels: {severity: critical, instance: small}
            exp_annotations:
              summary: A host is about to run out of memory.
              description: small has, or will have within 15 minutes, next to no memory free.
              dashboard: /d/loadvane-host?var-instance=small&var-cluster=
              runbook: docs/alerts.md#loadvanememoryrunningout

  - name: CPU alert for the host that will be saturated, not the busy, the waiting or the young one
    interval: 1m
    input_series:
      - {series: 'cpu_idle_predicted{instance="full", horizon="15m"}', values: 0.5x9 0.02x20}
      - {series: 'load_avg_predicted{instance="full", horizon="15m"}', values: 2x9 6x20}
      - {series: 'loadvane_cpus{instance="full"}', values: 4x30}
      - {series: 'loadvane_learned_seconds{instance="full", signal="cpu_idle"}', values: 7200+60x30}
      - {series: 'cpu_idle_predicted{instance="busy", horizon="15m"}', values: 0.05x30}
      - {series: 'load_avg_predicted{instance="busy", horizon="15m"}', values: 3.8x30}
      - {series: 'loadvane_cpus{instance="busy"}', values: 4x30}
      - {series: 'loadvane_learned_seconds{instance="busy", signal="cpu_idle"}', values: 7200+60x30}
      - {series: 'cpu_idle_predicted{instance="waiting", horizon="15m"}', values: 0.7x30}
      - {series: 'load_avg_predicted{instance="waiting", horizon="15m"}', values: 9x30}
      - {series: 'loadvane_cpus{instance="waiting"}', values: 4x30}
      - {series: 'loadvane_learned_seconds{instance="waiting", signal="cpu_idle"}', values: 7200+60x30}
      - {series: 'cpu_idle_predicted{instance="young", horizon="15m"}', values: 0x30}
      - {series: 'load_avg_predicted{instance="young", horizon="15m"}', values: 9x30}
      - {series: 'loadvane_cpus{instance="young"}', values: 4x30}
      - {series: 'loadvane_learned_seconds{instance="young", signal="cpu_idle"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: LoadvaneCpuSaturating}
      - eval_time: 30m
        alertname: LoadvaneCpuSaturating
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: A host's CPUs are forecast to be saturated.
              description: In 15 minutes full is forecast to have 2% of its CPU idle, and more load than CPUs.
              dashboard: /d/loadvane-host?var-instance=full&var-cluster=
              runbook: docs/alerts.md#loadvanecpusaturating

  - name: far outside the band for long, but not briefly, on an idle host or on a young one
    interval: 1m
    input_series:
      - {series: 'load_avg{instance="odd"}', values: 1x69 4x50}
      - {series: 'loadvane_cpus{instance="odd"}', values: 4x120}
      - {series: 'loadvane_forecast_lower{instance="odd", signal="load_avg", horizon="1h"}', values: 0.5x120}
      - {series: 'loadvane_forecast_upper{instance="odd", signal="load_avg", horizon="1h"}', values: 1.5x120}
      - {series: 'loadvane_learned_seconds{instance="odd", signal="load_avg"}', values: 90000x120}
      - {series: 'load_avg{instance="brief"}', values: 1x89 4x30}
      - {series: 'loadvane_cpus{instance="brief"}', values: 4x120}
      - {series: 'loadvane_forecast_lower{instance="brief", signal="load_avg", horizon="1h"}', values: 0.5x120}
      - {series: 'loadvane_forecast_upper{instance="brief", signal="load_avg", horizon="1h"}', values: 1.5x120}
      - {series: 'loadvane_learned_seconds{instance="brief", signal="load_avg"}', values: 90000x120}
      - {series: 'load_avg{instance="idle"}', values: 0x69 0.3x50}
      - {series: 'loadvane_cpus{instance="idle"}', values: 4x120}
      - {series: 'loadvane_forecast_lower{instance="idle", signal="load_avg", horizon="1h"}', values: 0x120}
      - {series: 'loadvane_forecast_upper{instance="idle", signal="load_avg", horizon="1h"}', values: 0.01x120}
      - {series: 'loadvane_learned_seconds{instance="idle", signal="load_avg"}', values: 90000x120}
      - {series: 'load_avg{instance="young"}', values: 1x69 4x50}
      - {series: 'loadvane_cpus{instance="young"}', values: 4x120}
      - {series: 'loadvane_forecast_lower{instance="young", signal="load_avg", horizon="1h"}', values: 0.5x120}
      - {series: 'loadvane_forecast_upper{instance="young", signal="load_avg", horizon="1h"}', values: 1.5x120}
      - {series: 'loadvane_learned_seconds{instance="young", signal="load_avg"}', values: 3600+60x120}
    alert_rule_test:
      - {eval_time: 95m, alertname: LoadvaneFarOutsideBand}
      - eval_time: 110m
        alertname: LoadvaneFarOutsideBand
        exp_alerts:
          - exp_labels: {severity: info, instance: odd, signal: load_avg}
            exp_annotations:
              summary: A signal has been far from its forecast for half an hour.
              description: >-
                load_avg on odd is 75% of capacity away from the middle of the interval that was forecast an hour ago.
              dashboard: /d/loadvane-host?var-instance=odd&var-cluster=
              runbook: docs/alerts.md#loadvanefaroutsideband
