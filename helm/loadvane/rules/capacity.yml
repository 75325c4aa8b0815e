# Alerts on the metrics of `loadvane forecaster`. They need no other file. Each has a runbook in docs/alerts.md.
# A `dashboard` annotation is a path: put your Grafana's address before it.
groups:
  # In place of the predict_linear rules of the node and Kubernetes mixins, with their times and their shares in use.
  # The value of each alert is the seconds that are left.
  - name: loadvane.capacity
    rules:
      - alert: LoadvaneFilesystemFillingUp
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5"}) < 24 * 3600
          and loadvane_series_value{forecast="filesystems"} > 0.6
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: A filesystem is forecast to run out of space within a day.
          description: >-
            {{ $labels.mountpoint }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of space in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvanefilesystemfillingup

      - alert: LoadvaneFilesystemRunningOut
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="filesystems", chance="0.5"}) < 4 * 3600
          and loadvane_series_value{forecast="filesystems"} > 0.8
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: A filesystem is forecast to run out of space within four hours.
          description: >-
            {{ $labels.mountpoint }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of space in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvanefilesystemrunningout

      - alert: LoadvaneInodesFillingUp
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="inodes", chance="0.5"}) < 24 * 3600
          and loadvane_series_value{forecast="inodes"} > 0.6
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: A filesystem is forecast to run out of inodes within a day.
          description: >-
            {{ $labels.mountpoint }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of inodes in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvaneinodesfillingup

      - alert: LoadvaneInodesRunningOut
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="inodes", chance="0.5"}) < 4 * 3600
          and loadvane_series_value{forecast="inodes"} > 0.8
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: A filesystem is forecast to run out of inodes within four hours.
          description: >-
            {{ $labels.mountpoint }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of inodes in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvaneinodesrunningout

      - alert: LoadvaneVolumeFillingUp
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="volumes", chance="0.5"}) < 96 * 3600
          and loadvane_series_value{forecast="volumes"} > 0.85
          unless on (cluster, namespace, persistentvolumeclaim)
            kube_persistentvolumeclaim_labels{label_excluded_from_alerts="true"}
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: A persistent volume is forecast to run out of space or inodes within four days.
          description: >-
            The claim {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of {{ $labels.resource }} in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvanevolumefillingup

      - alert: LoadvaneVolumeRunningOut
        expr: |
          max without (chance) (loadvane_series_seconds_to_limit{forecast="volumes", chance="0.5"}) < 4 * 3600
          and loadvane_series_value{forecast="volumes"} > 0.85
          unless on (cluster, namespace, persistentvolumeclaim)
            kube_persistentvolumeclaim_labels{label_excluded_from_alerts="true"}
        for: 10m
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: A persistent volume is forecast to run out of space or inodes within four hours.
          description: >-
            The claim {{ $labels.namespace }}/{{ $labels.persistentvolumeclaim }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to run out of {{ $labels.resource }} in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}.
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvanevolumerunningout

      # Memory, a cluster's requests and your own entries. CPU, network and pressure often touch their limits without harm.
      - alert: LoadvaneLimitApproaching
        expr: |
          max without (chance) (
            loadvane_series_seconds_to_limit{forecast!~"filesystems|inodes|volumes|cpu|network|pressure", chance="0.5"}
          ) < 24 * 3600
        for: 30m
        keep_firing_for: 30m
        labels:
          severity: warning
        annotations:
          summary: A series is forecast to reach its limit within a day.
          description: >-
            {{ $labels.forecast }} is forecast to reach its limit
            in {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}:{{ range $k, $v := $labels }}{{ if ne $k "forecast" }} {{ $k }}={{ $v }}{{ end }}{{ end }}
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvanelimitapproaching

      # Far is further from the median than the whole band is wide, and over a tenth of the limit (or, with no limit, of
      # the median): a flat series' band has almost no width.
      - alert: LoadvaneSeriesFarOutsideBand
        expr: |
          max without () (loadvane_series_value)
          and (
            abs(loadvane_series_value - ignoring (quantile) loadvane_series_expected{quantile="0.5"})
            > ignoring (quantile) (
                loadvane_series_expected{quantile="0.999"} - ignoring (quantile) loadvane_series_expected{quantile="0.001"}
              )
            > ignoring (quantile) 0.1 * abs(
                loadvane_series_limit != 0 or ignoring (quantile) loadvane_series_expected{quantile="0.5"}
              )
          )
        for: 15m
        labels:
          severity: info
        annotations:
          summary: A series has been far outside its expected band for 15 minutes.
          description: >-
            {{ $labels.forecast }} is at {{ $value | printf "%.4g" }}, far from what was
            forecast:{{ range $k, $v := $labels }}{{ if ne $k "forecast" }} {{ $k }}={{ $v }}{{ end }}{{ end }}
          dashboard: /d/loadvane-series?{{ range $k, $v := $labels }}var-{{ $k }}={{ $v | urlquery }}&{{ end }}
          runbook: docs/alerts.md#loadvaneseriesfaroutsideband

  - name: loadvane.forecaster
    rules:
      - alert: LoadvaneForecasterEntryFailing
        expr: |
          loadvane_forecaster_entry_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The forecaster cannot refresh an entry.
          description: >-
            {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            has failed to refresh {{ $labels.forecast }} for 15 minutes, so its alerts may not fire.
          dashboard: /d/loadvane-capacity
          runbook: docs/alerts.md#loadvaneforecasterentryfailing

      # A forecaster whose clock is behind has old timestamps too, but they change.
      - alert: LoadvaneForecasterStalled
        expr: |
          time() - loadvane_forecaster_last_success_timestamp_seconds > 1800
          and changes(loadvane_forecaster_last_success_timestamp_seconds[30m]) == 0
          and loadvane_forecaster_entry_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The forecaster answers, but has stopped refreshing an entry.
          description: >-
            {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            last refreshed {{ $labels.forecast }} {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }} ago.
          dashboard: /d/loadvane-capacity
          runbook: docs/alerts.md#loadvaneforecasterstalled

      - alert: LoadvaneForecasterDroppingSeries
        expr: |
          loadvane_forecaster_series_dropped > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: An entry has more series than its cap.
          description: >-
            {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            leaves out {{ $value }} series of {{ $labels.forecast }}, so they have no forecasts and no alerts.
          dashboard: /d/loadvane-capacity
          runbook: docs/alerts.md#loadvaneforecasterdroppingseries

      # Summed over shards, since one of them may rightly have no series.
      - alert: LoadvaneForecasterEmpty
        expr: |
          sum without (forecast, instance, node, pod) (loadvane_forecaster_series) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The forecaster has no series.
          description: >-
            No query of {{ $labels.job }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            has found a series for half an hour.
          dashboard: /d/loadvane-capacity
          runbook: docs/alerts.md#loadvaneforecasterempty

      - alert: LoadvaneClusterNotForecast
        expr: |
          (
            last_over_time((group by (cluster) (loadvane_series_value{cluster!=""}))[6h:15m])
            unless group by (cluster) (loadvane_series_value)
          )
          and on () loadvane_forecaster_entry_up == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Every series of a cluster has vanished from the forecaster.
          description: >-
            The forecaster works, but has had no series of {{ $labels.cluster }} for 15 minutes.
          dashboard: /d/loadvane-capacity
          runbook: docs/alerts.md#loadvaneclusternotforecast
