# Each alert has a runbook under its name in docs/alerts.md. Several need recording.yml.
groups:
  - name: loadvane.hosts
    rules:
      # Little is forecast to be free, and either next to nothing, or memory is at a new low (a sawtooth is not) and
      # falling fast enough to be gone within the hour, now and in each of three spans before (a step is not).
      - alert: LoadvaneMemoryRunningOut
        expr: |
          instance:loadvane_memory_free_15m:ratio < 0.25
          and (
            instance:loadvane_memory_free_15m:ratio < 0.02
            or (
              free_mem < 0.9 * min_over_time(free_mem[6h] offset 30m)
              and free_mem < 30 * (max_over_time(free_mem[3m]) - free_mem)
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 3m) - max_over_time(free_mem[3m]))
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 6m) - max_over_time(free_mem[3m] offset 3m))
              and free_mem < 20 * (max_over_time(free_mem[3m] offset 9m) - max_over_time(free_mem[3m] offset 6m))
            )
          )
          and ignoring (signal) loadvane_learned_seconds{signal="free_mem"} >= 3600
        keep_firing_for: 30m
        labels:
          severity: critical
        annotations:
          summary: A host is about to run out of memory.
          description: >-
            {{ $labels.instance }} is forecast to have {{ $value | humanizePercentage }} of its memory free in 15 minutes,
            and looks set to run out within the hour.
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
            In 15 minutes {{ $labels.instance }} is forecast to have {{ $value | humanizePercentage }} of its CPU idle,
            and more load than CPUs.
          runbook: docs/alerts.md#loadvanecpusaturating

      # The band is the one from an hour ago, since newer ones follow the value. Far is a band's width beyond its edge,
      # and a fifth of capacity: an idle host's band has almost no width.
      - alert: LoadvaneFarOutsideBand
        expr: |
          (
            abs(
              instance_signal:loadvane_sample:max
              - max by (job, instance, signal) (
                  loadvane_forecast_upper{horizon="1h"} offset 1h + loadvane_forecast_lower{horizon="1h"} offset 1h
                ) / 2
            )
            > 1.5 * max by (job, instance, signal) (
                loadvane_forecast_upper{horizon="1h"} offset 1h - loadvane_forecast_lower{horizon="1h"} offset 1h
              )
          ) / instance_signal:loadvane_capacity:max > 0.2
          and on (job, instance, signal) loadvane_learned_seconds offset 1h >= 86400
        for: 30m
        labels:
          severity: info
        annotations:
          summary: A signal has been far from its forecast for half an hour.
          description: >-
            {{ $labels.signal }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} of capacity away from
            the middle of the interval that was forecast an hour ago.
          runbook: docs/alerts.md#loadvanefaroutsideband

  # These fire once for a scrape job, on its worst signal or resource.
  - name: loadvane.fleet
    rules:
      - alert: LoadvaneForecastsWorseThanLast
        expr: |
          max by (job) (exp(avg by (job, signal) (ln(job_signal_horizon:loadvane_error_over_last:geomean)))) > 1.25
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The forecasts are worse than assuming that nothing changes.
          description: >-
            Across {{ $labels.job }}, one signal's forecasts have {{ $value | printf "%.2f" }} times the squared error
            of the last value.
          runbook: docs/alerts.md#loadvaneforecastsworsethanlast

      - alert: LoadvaneIntervalsNotHolding
        expr: min by (job) (avg by (job, signal) (job_signal_horizon:loadvane_coverage:mean_ratio)) < 0.75
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The 90% intervals hold far less often than they should.
          description: Across {{ $labels.job }}, one signal's intervals held {{ $value | humanizePercentage }} of the time.
          runbook: docs/alerts.md#loadvaneintervalsnotholding

      # A new sidecar scores its whole backlog at once, so it counts only after a day.
      - alert: LoadvaneJobBoundsMissed
        expr: |
          max by (job) (
            sum by (job, resource) (increase(loadvane_job_bound_misses_total{method="auto"}[1d]))
            / (sum by (job, resource) (increase(loadvane_job_bounds_scored_total{method="auto"}[1d])) >= 100)
          )
          > 2 * max by (job) (loadvane_job_bound_target_miss_ratio)
          and on (job) loadvane_job_bound_target_miss_ratio offset 1d
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Jobs outgrow their safe requests more than twice as often as intended.
          description: >-
            Across {{ $labels.job }}, {{ $value | humanizePercentage }} of the last day's jobs used more of one resource
            than the safe request.
          runbook: docs/alerts.md#loadvanejobboundsmissed

  - name: loadvane.health
    rules:
      # A target is ours if its job's name says so, or if it answered as Loadvane within six hours.
      - alert: LoadvaneDown
        expr: |
          up{job=~"(?i).*loadvane.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(loadvane_build_info[6h]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An exporter or sidecar cannot be scraped.
          description: Prometheus has not reached Loadvane on {{ $labels.instance }} for ten minutes.
          runbook: docs/alerts.md#loadvanedown

      # One host that leaves service discovery was retired. All of them at once is a fault.
      - alert: LoadvaneAbsent
        expr: group by (job) (last_over_time(loadvane_build_info[6h])) unless group by (job) (up)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Every Loadvane target of a scrape job has vanished.
          description: Service discovery has found no target for {{ $labels.job }} for 15 minutes.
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
          description: The forecasts of {{ $labels.instance }} are {{ $value | humanizeDuration }} old.
          runbook: docs/alerts.md#loadvanestalled

      # A host that has run no job may have no log yet, so one that was never read counts only if no sidecar has any job.
      - alert: LoadvaneJobLogNotRead
        expr: |
          max without () (
            (loadvane_job_log_up == 0 and ignoring (log) loadvane_job_history_jobs > 0)
            or (
              loadvane_job_log_up == 0 and loadvane_job_log_up offset 1h == 0
              unless on (job) loadvane_job_history_jobs > 0
            )
            or (increase(loadvane_job_log_skipped_total[1h]) >= 10 and increase(loadvane_job_log_jobs_total[1h]) == 0)
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A sidecar is not learning from its job log.
          description: "{{ $labels.log }} on {{ $labels.instance }} is missing, unreadable or full of bad records."
          runbook: docs/alerts.md#loadvanejoblognotread

      - alert: LoadvaneStateNotSaved
        expr: loadvane_state_ok == 0 or loadvane_job_history_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: What Loadvane learns cannot be saved.
          description: The state folder on {{ $labels.instance }} has not been writable for half an hour.
          runbook: docs/alerts.md#loadvanestatenotsaved
