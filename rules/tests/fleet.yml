rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 5m
# Without this, promtool takes the groups in random order, and an alert may see the previous recording.
group_eval_order: [loadvane.room, loadvane.accuracy, loadvane.hosts, loadvane.fleet, loadvane.health]

tests:
  - name: two hosts with bad forecasts and intervals make one alert of each kind
    interval: 5m
    input_series:
      - series: loadvane_memory_total_bytes{job="j", instance="a"}
        values: 100x40
      - series: loadvane_learned_seconds{job="j", instance="a", signal="free_mem"}
        values: 90000x40
      - series: loadvane_shown_method_info{job="j", instance="a", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="a", signal="free_mem", horizon="5m", method="last"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="a", signal="free_mem", horizon="5m", method="auto"}
        values: 2x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="a", signal="free_mem", horizon="5m"}
        values: 0.6x40
      - series: loadvane_memory_total_bytes{job="j", instance="b"}
        values: 100x40
      - series: loadvane_learned_seconds{job="j", instance="b", signal="free_mem"}
        values: 90000x40
      - series: loadvane_shown_method_info{job="j", instance="b", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="b", signal="free_mem", horizon="5m", method="last"}
        values: 4x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="b", signal="free_mem", horizon="5m", method="auto"}
        values: 8x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="b", signal="free_mem", horizon="5m"}
        values: 0.5x40
    alert_rule_test:
      - {eval_time: 1h, alertname: LoadvaneForecastsWorseThanLast}
      - {eval_time: 1h, alertname: LoadvaneIntervalsNotHolding}
      - eval_time: 3h
        alertname: LoadvaneForecastsWorseThanLast
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: The forecasts are worse than assuming that nothing changes.
              description: Across j, one signal's forecasts have 2.00 times the squared error of the last value.
              dashboard: /d/loadvane-accuracy
              runbook: docs/alerts.md#loadvaneforecastsworsethanlast
      - eval_time: 3h
        alertname: LoadvaneIntervalsNotHolding
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: The 90% intervals hold far less often than they should.
              description: Across j, one signal's intervals held 55% of the time.
              dashboard: /d/loadvane-accuracy
              runbook: docs/alerts.md#loadvaneintervalsnotholding

  - name: a big host with bad forecasts counts no more than a small one with good forecasts
    interval: 5m
    input_series:
      - series: loadvane_memory_total_bytes{job="j", instance="big"}
        values: 100000x40
      - series: loadvane_learned_seconds{job="j", instance="big", signal="free_mem"}
        values: 90000x40
      - series: loadvane_shown_method_info{job="j", instance="big", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="big", signal="free_mem", horizon="5m", method="last"}
        values: 1000000x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="big", signal="free_mem", horizon="5m", method="auto"}
        values: 2000000x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="big", signal="free_mem", horizon="5m"}
        values: 0.8x40
      - series: loadvane_memory_total_bytes{job="j", instance="small"}
        values: 100x40
      - series: loadvane_learned_seconds{job="j", instance="small", signal="free_mem"}
        values: 90000x40
      - series: loadvane_shown_method_info{job="j", instance="small", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="small", signal="free_mem", horizon="5m", method="last"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="small", signal="free_mem", horizon="5m", method="auto"}
        values: 0.5x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="small", signal="free_mem", horizon="5m"}
        values: 0.9x40
    alert_rule_test:
      - {eval_time: 3h, alertname: LoadvaneForecastsWorseThanLast}
      - {eval_time: 3h, alertname: LoadvaneIntervalsNotHolding}
    promql_expr_test:
      - eval_time: 10m
        expr: round(job_signal_horizon:loadvane_error_over_last:geomean, 0.01)
        exp_samples: [{labels: '{job="j", signal="free_mem", horizon="5m"}', value: 1}]

  - name: an idle host and a young one are not judged
    interval: 5m
    input_series:
      - series: loadvane_memory_total_bytes{job="j", instance="idle"}
        values: 100x40
      - series: loadvane_learned_seconds{job="j", instance="idle", signal="free_mem"}
        values: 90000x40
      - series: loadvane_shown_method_info{job="j", instance="idle", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="idle", signal="free_mem", horizon="5m", method="last"}
        values: 0.0001x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="idle", signal="free_mem", horizon="5m", method="auto"}
        values: 0.01x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="idle", signal="free_mem", horizon="5m"}
        values: 0.1x40
      - series: loadvane_memory_total_bytes{job="j", instance="young"}
        values: 100x40
      - series: loadvane_learned_seconds{job="j", instance="young", signal="free_mem"}
        values: 0+300x40
      - series: loadvane_shown_method_info{job="j", instance="young", signal="free_mem", method="auto"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="young", signal="free_mem", horizon="5m", method="last"}
        values: 1x40
      - series: loadvane_forecast_mean_squared_error{job="j", instance="young", signal="free_mem", horizon="5m", method="auto"}
        values: 5x40
      - series: loadvane_forecast_coverage_ratio{job="j", instance="young", signal="free_mem", horizon="5m"}
        values: 0.1x40
    alert_rule_test:
      - {eval_time: 3h, alertname: LoadvaneForecastsWorseThanLast}
      - {eval_time: 3h, alertname: LoadvaneIntervalsNotHolding}

  - name: job bounds, where they are missed often, rarely, by few jobs, or in a new sidecar's backlog
    interval: 5m
    input_series:
      - {series: 'loadvane_job_bound_target_miss_ratio{job="often"}', values: 0.05x320}
      - {series: 'loadvane_job_bounds_scored_total{job="often", method="auto", resource="memory"}', values: 100+10x320}
      - {series: 'loadvane_job_bound_misses_total{job="often", method="auto", resource="memory"}', values: 20+2x320}
      - {series: 'loadvane_job_bound_target_miss_ratio{job="rarely"}', values: 0.05x320}
      - {series: 'loadvane_job_bounds_scored_total{job="rarely", method="auto", resource="memory"}', values: 0+20x200 0+20x120}
      - {series: 'loadvane_job_bound_misses_total{job="rarely", method="auto", resource="memory"}', values: 0+1x200 0+1x120}
      - {series: 'loadvane_job_bound_target_miss_ratio{job="few"}', values: 0.05x320}
      - {series: 'loadvane_job_bounds_scored_total{job="few", method="auto", resource="memory"}', values: 0x300 20x20}
      - {series: 'loadvane_job_bound_misses_total{job="few", method="auto", resource="memory"}', values: 0x300 9x20}
      - {series: 'loadvane_job_bound_target_miss_ratio{job="new"}', values: _x280 0.05x40}
      - {series: 'loadvane_job_bounds_scored_total{job="new", method="auto", resource="memory"}', values: _x280 0 500x40}
      - {series: 'loadvane_job_bound_misses_total{job="new", method="auto", resource="memory"}', values: _x280 0 99x40}
    alert_rule_test:
      - {eval_time: 2h, alertname: LoadvaneJobBoundsMissed}
      - eval_time: 26h
        alertname: LoadvaneJobBoundsMissed
        exp_alerts:
          - exp_labels: {severity: warning, job: often}
            exp_annotations:
              summary: Jobs outgrow their safe requests more than twice as often as intended.
              description: Across often, 20% of the last day's jobs used more of one resource than the safe request.
              dashboard: /d/loadvane-jobs
              runbook: docs/alerts.md#loadvanejobboundsmissed
