# Each alert has a runbook under its name in docs/alerts.md. Several need recording.yml.
# A `dashboard` annotation is a path: put your Grafana's address before it.
groups:
  - name: loadvane.hosts
    rules:
      # The value is the seconds that are left: the node's own figure or, where it sees no near end, that of the last
      # ten minutes' fall. It fires when little is forecast to be free, and either next to nothing, or memory is falling
      # fast enough to be gone within the hour, now and in each of three spans before (a step is not), and is at a
      # new low (a sawtooth is not). A new node has no earlier low. The forecast follows any fall of five minutes,
      # so next to nothing counts only if the sample is low too, and very low in a node's first hour.
      - alert: LoadvaneMemoryRunningOut
        expr: |
          (
            max without (signal, chance) (loadvane_seconds_to_limit{signal="free_mem", chance="0.5"}) < 2 * 3600
            or free_mem / clamp_min(-deriv(free_mem[10m]), 1e-6)
          )
          and instance:loadvane_memory_free_15m:ratio < 0.25
          and (
            (
              (instance:loadvane_memory_free_15m:ratio < 0.02) * loadvane_memory_total_bytes < 2 * 2 ^ 30
              and (
                free_mem < 0.02 * loadvane_memory_total_bytes
                or (
                  free_mem < 0.1 * loadvane_memory_total_bytes
                  and max without (signal) (loadvane_learned_seconds{signal="free_mem"}) >= 3600
                )
              )
            )
            or (
              free_mem < 30 * (max_over_time(free_mem[3m]) - free_mem)
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 3m) - max_over_time(free_mem[3m]))
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 6m) - max_over_time(free_mem[3m] offset 3m))
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 9m) - max_over_time(free_mem[3m] offset 6m))
              and (
                free_mem < 0.9 * min_over_time(free_mem[6h] offset 30m)
                or max without (signal) (loadvane_learned_seconds{signal="free_mem"}) < 1800
              )
            )
          )
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: A host is about to run out of memory.
          description: >-
            {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            {{ if lt $value 7200.0 }}is forecast to run out of memory in
            {{ $value | humanizeDuration | reReplaceAll " [0-9]+s$" "" }}{{ else }}has, or will have within 15 minutes,
            next to no memory free{{ end }}.
          dashboard: /d/loadvane-host?var-instance={{ $labels.instance | urlquery }}&var-cluster={{ $labels.cluster | urlquery }}
          runbook: docs/alerts.md#loadvanememoryrunningout

      # A busy host is no trouble until work queues up, so the load must pass the number of CPUs too.
      - alert: LoadvaneCpuSaturating
        expr: |
          max without (horizon) (cpu_idle_predicted{horizon="15m"}) < 0.1
          and max without (horizon) (load_avg_predicted{horizon="15m"}) > loadvane_cpus
          and ignoring (signal) loadvane_learned_seconds{signal="cpu_idle"} >= 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A host's CPUs are forecast to be saturated.
          description: >-
            In 15 minutes {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is forecast to have {{ $value | humanizePercentage }} of its CPU idle,
            and more load than CPUs.
          dashboard: /d/loadvane-host?var-instance={{ $labels.instance | urlquery }}&var-cluster={{ $labels.cluster | urlquery }}
          runbook: docs/alerts.md#loadvanecpusaturating

      # The band is the one from an hour ago, since newer ones follow the value. Far is a band's width beyond its edge,
      # and a fifth of capacity: an idle host's band has almost no width.
      - alert: LoadvaneFarOutsideBand
        expr: |
          (
            abs(
              instance_signal:loadvane_sample:max
              - max without (pod, horizon) (
                  loadvane_forecast_upper{horizon="1h"} offset 1h + loadvane_forecast_lower{horizon="1h"} offset 1h
                ) / 2
            )
            > 1.5 * max without (pod, horizon) (
                loadvane_forecast_upper{horizon="1h"} offset 1h - loadvane_forecast_lower{horizon="1h"} offset 1h
              )
          ) / instance_signal:loadvane_capacity:max > 0.2
          and ignoring (pod) loadvane_learned_seconds offset 1h >= 86400
        for: 30m
        labels:
          severity: info
        annotations:
          summary: A signal has been far from its forecast for half an hour.
          description: >-
            {{ $labels.signal }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is {{ $value | humanizePercentage }} of capacity away from
            the middle of the interval that was forecast an hour ago.
          dashboard: /d/loadvane-host?var-instance={{ $labels.instance | urlquery }}&var-cluster={{ $labels.cluster | urlquery }}
          runbook: docs/alerts.md#loadvanefaroutsideband

  # These fire once for the hosts that share their labels, on its worst signal or resource.
  - name: loadvane.fleet
    rules:
      - alert: LoadvaneForecastsWorseThanLast
        expr: |
          max without (signal) (exp(avg without (horizon) (ln(job_signal_horizon:loadvane_error_over_last:geomean)))) > 1.25
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The forecasts are worse than assuming that nothing changes.
          description: >-
            Across {{ $labels.job }}{{ with $labels.cluster }} in {{ . }}{{ end }},
            one signal's forecasts have {{ $value | printf "%.2f" }} times the squared error
            of the last value.
          dashboard: /d/loadvane-accuracy
          runbook: docs/alerts.md#loadvaneforecastsworsethanlast

      - alert: LoadvaneIntervalsNotHolding
        expr: min without (signal) (avg without (horizon) (job_signal_horizon:loadvane_coverage:mean_ratio)) < 0.75
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The 90% intervals hold far less often than they should.
          description: >-
            Across {{ $labels.job }}{{ with $labels.cluster }} in {{ . }}{{ end }},
            one signal's intervals held {{ $value | humanizePercentage }} of the time.
          dashboard: /d/loadvane-accuracy
          runbook: docs/alerts.md#loadvaneintervalsnotholding

      # A new sidecar scores its whole backlog at once, so it counts only after a day.
      - alert: LoadvaneJobBoundsMissed
        expr: |
          max without (resource, method) (
            sum without (instance, node, pod) (increase(loadvane_job_bound_misses_total{method="auto"}[1d]))
            / (sum without (instance, node, pod) (increase(loadvane_job_bounds_scored_total{method="auto"}[1d])) >= 100)
          )
          > 2 * max without (instance, node, pod) (loadvane_job_bound_target_miss_ratio)
          and ignoring (instance, node, pod) loadvane_job_bound_target_miss_ratio offset 1d
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Jobs outgrow their safe requests more than twice as often as intended.
          description: >-
            Across {{ $labels.job }}{{ with $labels.cluster }} in {{ . }}{{ end }},
            {{ $value | humanizePercentage }} of the last day's jobs used more of one resource
            than the safe request.
          dashboard: /d/loadvane-jobs
          runbook: docs/alerts.md#loadvanejobboundsmissed

  - name: loadvane.health
    rules:
      # A target is ours if its job's name says so, or if it answered as Loadvane within six hours.
      - alert: LoadvaneDown
        expr: |
          up{job=~"(?i).*loadvane.*"} == 0
          or (up == 0 and on (job, cluster, instance) last_over_time(loadvane_build_info[6h]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An exporter or sidecar cannot be scraped.
          description: >-
            Prometheus has not reached Loadvane on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            for ten minutes.
          dashboard: /d/loadvane-fleet
          runbook: docs/alerts.md#loadvanedown

      # One host that leaves service discovery was retired. All of a job's or a cluster's at once is a fault. So are
      # several that share their other labels, unless the job has as many targets as before: then they were relabelled.
      - alert: LoadvaneAbsent
        expr: |
          (
            count without (instance, node) (
              group without (pod, version) (last_over_time(loadvane_build_info[6h]))
            ) > 1
            unless group without (instance, node, pod, version) (up or loadvane_build_info)
            and on (job, cluster) (
              count by (job, cluster) (loadvane_build_info)
              < max_over_time((count by (job, cluster) (loadvane_build_info))[6h:5m])
            )
          )
          or (group by (job, cluster) (last_over_time(loadvane_build_info[6h])) unless group by (job, cluster) (up))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Every Loadvane target of a scrape job, a cluster or another group has vanished.
          description: >-
            Service discovery has found no target for {{ $labels.job }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            for 15 minutes.
          dashboard: /d/loadvane-fleet
          runbook: docs/alerts.md#loadvaneabsent

      # A host whose clock is behind has old timestamps too, but they change.
      - alert: LoadvaneStalled
        expr: |
          time() - loadvane_last_tick_timestamp_seconds > 3 * loadvane_interval_seconds
          and changes(loadvane_last_tick_timestamp_seconds[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An exporter answers, but has stopped sampling.
          description: >-
            The forecasts of {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            are {{ $value | humanizeDuration }} old.
          dashboard: /d/loadvane-host?var-instance={{ $labels.instance | urlquery }}&var-cluster={{ $labels.cluster | urlquery }}
          runbook: docs/alerts.md#loadvanestalled

      # A host that has run no job may have no log yet, so one that was never read counts only if no sidecar has any job.
      - alert: LoadvaneJobLogNotRead
        expr: |
          max without () (
            (loadvane_job_log_up == 0 and ignoring (log) loadvane_job_history_jobs > 0)
            or (
              loadvane_job_log_up == 0 and loadvane_job_log_up offset 1h == 0
              unless on (job, cluster) loadvane_job_history_jobs > 0
            )
            or (increase(loadvane_job_log_skipped_total[1h]) >= 10 and increase(loadvane_job_log_jobs_total[1h]) == 0)
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A sidecar is not learning from its job log.
          description: >-
            {{ $labels.log }} on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            is missing, unreadable or full of bad records.
          dashboard: /d/loadvane-jobs
          runbook: docs/alerts.md#loadvanejoblognotread

      - alert: LoadvaneStateNotSaved
        expr: loadvane_state_ok == 0 or loadvane_job_history_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: What Loadvane learns cannot be saved.
          description: >-
            The state folder on {{ $labels.instance }}{{ with $labels.cluster }} in {{ . }}{{ end }}
            has not been writable for half an hour.
          dashboard: /d/loadvane-fleet
          runbook: docs/alerts.md#loadvanestatenotsaved
