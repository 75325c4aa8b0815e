rule_files: [../capacity.yml]
evaluation_interval: 5m

tests:
  - name: filesystems that fill within a day and within hours, but not slowly, mostly empty, unlikely or in another cluster
    interval: 5m
    input_series:
      - {series: 'loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5", cluster="eu", instance="a", mountpoint="/a&b"}', values: 12600-300x12}
      - {series: 'loadvane_series_value{forecast="filesystems", cluster="eu", instance="a", mountpoint="/a&b"}', values: 0.9x12}
      - {series: 'loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.1", cluster="us", instance="a", mountpoint="/a&b"}', values: 3600x12}
      - {series: 'loadvane_series_value{forecast="filesystems", cluster="us", instance="a", mountpoint="/a&b"}', values: 0.9x12}
      - {series: 'loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5", instance="today", mountpoint="/"}', values: 72000x12}
      - {series: 'loadvane_series_value{forecast="filesystems", instance="today", mountpoint="/"}', values: 0.9x12}
      - {series: 'loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5", instance="slow"}', values: 172800x12}
      - {series: 'loadvane_series_value{forecast="filesystems", instance="slow"}', values: 0.9x12}
      - {series: 'loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5", instance="empty"}', values: 3600x12}
      - {series: 'loadvane_series_value{forecast="filesystems", instance="empty"}', values: 0.2x12}
    alert_rule_test:
      - {eval_time: 5m, alertname: LoadvaneFilesystemRunningOut}
      - {eval_time: 25m, alertname: LoadvaneFilesystemFillingUp}
      - {eval_time: 1h, alertname: LoadvaneLimitApproaching}
      - eval_time: 10m
        alertname: LoadvaneFilesystemRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, forecast: filesystems, cluster: eu, instance: a, mountpoint: /a&b}
            exp_annotations:
              summary: A filesystem is forecast to run out of space within four hours.
              description: /a&b on a in eu is forecast to run out of space in 3h 20m.
              dashboard: /d/loadvane-series?var-cluster=eu&var-forecast=filesystems&var-instance=a&var-mountpoint=%2Fa%26b&
              runbook: docs/alerts.md#loadvanefilesystemrunningout
      - eval_time: 30m
        alertname: LoadvaneFilesystemFillingUp
        exp_alerts:
          - exp_labels: {severity: warning, forecast: filesystems, cluster: eu, instance: a, mountpoint: /a&b}
            exp_annotations:
              summary: A filesystem is forecast to run out of space within a day.
              description: /a&b on a in eu is forecast to run out of space in 3h 0m.
              dashboard: /d/loadvane-series?var-cluster=eu&var-forecast=filesystems&var-instance=a&var-mountpoint=%2Fa%26b&
              runbook: docs/alerts.md#loadvanefilesystemfillingup
          - exp_labels: {severity: warning, forecast: filesystems, instance: today, mountpoint: /}
            exp_annotations:
              summary: A filesystem is forecast to run out of space within a day.
              description: / on today is forecast to run out of space in 20h 0m.
              dashboard: /d/loadvane-series?var-forecast=filesystems&var-instance=today&var-mountpoint=%2F&
              runbook: docs/alerts.md#loadvanefilesystemfillingup

  - name: inodes, where the alerts outlast a restart of the forecaster but not a cleanup
    interval: 5m
    input_series:
      - {series: 'loadvane_series_seconds_to_limit{forecast="inodes", chance="0.5", instance="a", mountpoint="/"}', values: 7200x7 stale 7200x2 stale}
      - {series: 'loadvane_series_value{forecast="inodes", instance="a", mountpoint="/"}', values: 0.9x7 stale 0.9x2 0.1x12}
    alert_rule_test:
      - {eval_time: 100m, alertname: LoadvaneInodesFillingUp}
      - {eval_time: 100m, alertname: LoadvaneInodesRunningOut}
      - eval_time: 45m
        alertname: LoadvaneInodesFillingUp
        exp_alerts:
          - exp_labels: {severity: warning, forecast: inodes, instance: a, mountpoint: /}
            exp_annotations:
              summary: A filesystem is forecast to run out of inodes within a day.
              description: / on a is forecast to run out of inodes in 2h 0m.
              dashboard: /d/loadvane-series?var-forecast=inodes&var-instance=a&var-mountpoint=%2F&
              runbook: docs/alerts.md#loadvaneinodesfillingup
      - eval_time: 40m
        alertname: LoadvaneInodesRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, forecast: inodes, instance: a, mountpoint: /}
            exp_annotations:
              summary: A filesystem is forecast to run out of inodes within four hours.
              description: / on a is forecast to run out of inodes in 2h 0m.
              dashboard: /d/loadvane-series?var-forecast=inodes&var-instance=a&var-mountpoint=%2F&
              runbook: docs/alerts.md#loadvaneinodesrunningout

  - name: a volume that fills, but not one that is excluded from alerts
    interval: 5m
    input_series:
      - {series: 'loadvane_series_seconds_to_limit{forecast="volumes", chance="0.5", namespace="shop", persistentvolumeclaim="db", resource="inodes"}', values: 259200x8 3600x4}
      - {series: 'loadvane_series_value{forecast="volumes", namespace="shop", persistentvolumeclaim="db", resource="inodes"}', values: 0.9x13}
      - {series: 'loadvane_series_seconds_to_limit{forecast="volumes", chance="0.5", namespace="shop", persistentvolumeclaim="cache"}', values: 3600x13}
      - {series: 'loadvane_series_value{forecast="volumes", namespace="shop", persistentvolumeclaim="cache"}', values: 0.9x13}
      - {series: 'kube_persistentvolumeclaim_labels{namespace="shop", persistentvolumeclaim="cache", label_excluded_from_alerts="true"}', values: 1x13}
    alert_rule_test:
      - {eval_time: 25m, alertname: LoadvaneVolumeFillingUp}
      - {eval_time: 40m, alertname: LoadvaneVolumeRunningOut}
      - eval_time: 40m
        alertname: LoadvaneVolumeFillingUp
        exp_alerts:
          - exp_labels: {severity: warning, forecast: volumes, namespace: shop, persistentvolumeclaim: db, resource: inodes}
            exp_annotations:
              summary: A persistent volume is forecast to run out of space or inodes within four days.
              description: The claim shop/db is forecast to run out of inodes in 3d 0h 0m.
              dashboard: /d/loadvane-series?var-forecast=volumes&var-namespace=shop&var-persistentvolumeclaim=db&var-resource=inodes&
              runbook: docs/alerts.md#loadvanevolumefillingup
      - eval_time: 1h
        alertname: LoadvaneVolumeRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, forecast: volumes, namespace: shop, persistentvolumeclaim: db, resource: inodes}
            exp_annotations:
              summary: A persistent volume is forecast to run out of space or inodes within four hours.
              description: The claim shop/db is forecast to run out of inodes in 1h 0m.
              dashboard: /d/loadvane-series?var-forecast=volumes&var-namespace=shop&var-persistentvolumeclaim=db&var-resource=inodes&
              runbook: docs/alerts.md#loadvanevolumerunningout

  - name: an entry of the user's that nears its limit, but not a CPU
    interval: 5m
    input_series:
      - {series: 'loadvane_series_seconds_to_limit{forecast="checkout", chance="0.5", region="north"}', values: 36000x8}
      - {series: 'loadvane_series_seconds_to_limit{forecast="cpu", chance="0.5", instance="a"}', values: 600x8}
    alert_rule_test:
      - eval_time: 30m
        alertname: LoadvaneLimitApproaching
        exp_alerts:
          - exp_labels: {severity: warning, forecast: checkout, region: north}
            exp_annotations:
              summary: A series is forecast to reach its limit within a day.
              description: "checkout is forecast to reach its limit in 10h 0m: region=north"
              dashboard: /d/loadvane-series?var-forecast=checkout&var-region=north&
              runbook: docs/alerts.md#loadvanelimitapproaching

  - name: far outside the band, but not just outside it, nor a small move of a flat series with or without a limit
    interval: 5m
    input_series:
      - {series: 'loadvane_series_value{forecast="f", case="far"}', values: 100x2 10x5}
      - {series: 'loadvane_series_expected{forecast="f", case="far", quantile="0.001"}', values: 80x8}
      - {series: 'loadvane_series_expected{forecast="f", case="far", quantile="0.5"}', values: 100x8}
      - {series: 'loadvane_series_expected{forecast="f", case="far", quantile="0.999"}', values: 120x8}
      - {series: 'loadvane_series_value{forecast="f", case="near"}', values: 130x8}
      - {series: 'loadvane_series_expected{forecast="f", case="near", quantile="0.001"}', values: 80x8}
      - {series: 'loadvane_series_expected{forecast="f", case="near", quantile="0.5"}', values: 100x8}
      - {series: 'loadvane_series_expected{forecast="f", case="near", quantile="0.999"}', values: 120x8}
      - {series: 'loadvane_series_value{forecast="f", case="flat"}', values: 105x8}
      - {series: 'loadvane_series_expected{forecast="f", case="flat", quantile="0.001"}', values: 100x8}
      - {series: 'loadvane_series_expected{forecast="f", case="flat", quantile="0.5"}', values: 100x8}
      - {series: 'loadvane_series_expected{forecast="f", case="flat", quantile="0.999"}', values: 100x8}
      - {series: 'loadvane_series_value{forecast="f", case="idle"}', values: 0.05x8}
      - {series: 'loadvane_series_limit{forecast="f", case="idle"}', values: 1x8}
      - {series: 'loadvane_series_expected{forecast="f", case="idle", quantile="0.001"}', values: 0x8}
      - {series: 'loadvane_series_expected{forecast="f", case="idle", quantile="0.5"}', values: 0x8}
      - {series: 'loadvane_series_expected{forecast="f", case="idle", quantile="0.999"}', values: 0.01x8}
    alert_rule_test:
      - {eval_time: 25m, alertname: LoadvaneSeriesFarOutsideBand}
      - eval_time: 30m
        alertname: LoadvaneSeriesFarOutsideBand
        exp_alerts:
          - exp_labels: {severity: info, forecast: f, case: far}
            exp_annotations:
              summary: A series has been far outside its expected band for 15 minutes.
              description: "f is at 10, far from what was forecast: case=far"
              dashboard: /d/loadvane-series?var-case=far&var-forecast=f&
              runbook: docs/alerts.md#loadvaneseriesfaroutsideband

  - name: entries that fail, stall or drop series, but not a short failure or a slow clock
    interval: 5m
    input_series:
      - {series: 'loadvane_forecaster_entry_up{instance="i", forecast="failing"}', values: 0x12}
      - {series: 'loadvane_forecaster_last_success_timestamp_seconds{instance="i", forecast="failing"}', values: 0x12}
      - {series: 'loadvane_forecaster_entry_up{instance="i", forecast="blip"}', values: 1x10 0 0}
      - {series: 'loadvane_forecaster_entry_up{instance="i", forecast="stuck"}', values: 1x12}
      - {series: 'loadvane_forecaster_last_success_timestamp_seconds{instance="i", forecast="stuck"}', values: 0x12}
      - {series: 'loadvane_forecaster_entry_up{instance="i", forecast="behind"}', values: 1x12}
      - {series: 'loadvane_forecaster_last_success_timestamp_seconds{instance="i", forecast="behind"}', values: -7200+300x12}
      - {series: 'loadvane_forecaster_series_dropped{instance="i", forecast="large"}', values: 40x12}
      - {series: 'loadvane_forecaster_series_dropped{instance="i", forecast="small"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 10m, alertname: LoadvaneForecasterEntryFailing}
      - {eval_time: 30m, alertname: LoadvaneForecasterStalled}
      - {eval_time: 25m, alertname: LoadvaneForecasterDroppingSeries}
      - eval_time: 1h
        alertname: LoadvaneForecasterEntryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, forecast: failing}
            exp_annotations:
              summary: The forecaster cannot refresh an entry.
              description: i has failed to refresh failing for 15 minutes, so its alerts may not fire.
              dashboard: /d/loadvane-capacity
              runbook: docs/alerts.md#loadvaneforecasterentryfailing
      - eval_time: 1h
        alertname: LoadvaneForecasterStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, forecast: stuck}
            exp_annotations:
              summary: The forecaster answers, but has stopped refreshing an entry.
              description: i last refreshed stuck 1h 0m ago.
              dashboard: /d/loadvane-capacity
              runbook: docs/alerts.md#loadvaneforecasterstalled
      - eval_time: 1h
        alertname: LoadvaneForecasterDroppingSeries
        exp_alerts:
          - exp_labels: {severity: warning, instance: i, forecast: large}
            exp_annotations:
              summary: An entry has more series than its cap.
              description: i leaves out 40 series of large, so they have no forecasts and no alerts.
              dashboard: /d/loadvane-capacity
              runbook: docs/alerts.md#loadvaneforecasterdroppingseries

  - name: a forecaster with no series, but not an empty shard, and a cluster that vanishes
    interval: 5m
    input_series:
      - {series: 'loadvane_forecaster_series{job="j", cluster="eu", instance="0", forecast="memory"}', values: 0x12}
      - {series: 'loadvane_forecaster_series{job="j", cluster="us", instance="0", forecast="memory"}', values: 0x12}
      - {series: 'loadvane_forecaster_series{job="j", cluster="us", instance="1", forecast="memory"}', values: 1x12}
      - {series: 'loadvane_forecaster_entry_up{job="j", cluster="us", instance="1", forecast="memory"}', values: 1x12}
      - {series: 'loadvane_series_value{forecast="memory", cluster="eu", instance="a"}', values: 0.5x4 stale}
      - {series: 'loadvane_series_value{forecast="memory", cluster="us", instance="a"}', values: 0.5x12}
      - {series: 'loadvane_series_value{forecast="memory", cluster="us", instance="retired"}', values: 0.5x4 stale}
    alert_rule_test:
      - {eval_time: 25m, alertname: LoadvaneForecasterEmpty}
      - {eval_time: 35m, alertname: LoadvaneClusterNotForecast}
      - eval_time: 1h
        alertname: LoadvaneForecasterEmpty
        exp_alerts:
          - exp_labels: {severity: warning, job: j, cluster: eu}
            exp_annotations:
              summary: The forecaster has no series.
              description: No query of j in eu has found a series for half an hour.
              dashboard: /d/loadvane-capacity
              runbook: docs/alerts.md#loadvaneforecasterempty
      - eval_time: 1h
        alertname: LoadvaneClusterNotForecast
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: Every series of a cluster has vanished from the forecaster.
              description: The forecaster works, but has had no series of eu for 15 minutes.
              dashboard: /d/loadvane-capacity
              runbook: docs/alerts.md#loadvaneclusternotforecast
