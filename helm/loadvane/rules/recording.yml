# Figures that the dashboards and alerts share. docs/dashboards.md explains each.
# They keep your labels, such as `cluster`. They drop `pod`, so that a host's series stays whole through a rollout,
# and the figures across hosts drop `instance` and `node` too.
groups:
  - name: loadvane.room
    rules:
      - record: instance:loadvane_memory_free:ratio
        expr: max without (pod) (free_mem / loadvane_memory_total_bytes)

      # For the alert, so it keeps every label, and takes the sample itself if there is no such horizon.
      - record: instance:loadvane_memory_free_15m:ratio
        expr: (max without (horizon) (free_mem_predicted{horizon="15m"}) or free_mem) / loadvane_memory_total_bytes

      # These two fall back on what is always published, so that a host without window gauges is still judged.
      - record: instance:loadvane_memory_free_1h:min_ratio
        expr: |
          min without (pod) (
            (
              min without (signal, window) (loadvane_window_worst{signal="free_mem", window="1h"})
              or min without (horizon) (free_mem or free_mem_predicted{horizon=~"[1-5]?[0-9]m|1h"})
            )
            / loadvane_memory_total_bytes
          )

      - record: instance:loadvane_cpu_idle_1h:mean_ratio
        expr: |
          min without (pod, signal, window) (loadvane_window_mean{signal="cpu_idle", window="1h"})
          or avg without (pod, horizon) (cpu_idle or cpu_idle_predicted{horizon=~"[1-5]?[0-9]m|1h"})

      - record: instance_signal:loadvane_sample:max
        expr: |
          max without (pod) (
               label_replace(load_avg, "signal", "load_avg", "", "")
            or label_replace(free_mem, "signal", "free_mem", "", "")
            or label_replace(cpu_idle, "signal", "cpu_idle", "", "")
          )

      # Dividing by this makes large and small hosts comparable.
      - record: instance_signal:loadvane_capacity:max
        expr: |
          max without (pod) (
               label_replace(loadvane_cpus, "signal", "load_avg", "", "")
            or label_replace(loadvane_memory_total_bytes, "signal", "free_mem", "", "")
            or label_replace(loadvane_cpus ^ 0, "signal", "cpu_idle", "", "")
          )

  - name: loadvane.accuracy
    interval: 1m
    rules:
      # The yardstick. A signal has none until it has been learned for six hours, or while it moves by less than a
      # thousandth of capacity: ratios of such errors are noise. Each rule below leaves those signals out.
      - record: instance_signal_horizon:loadvane_last_error:mse
        expr: |
          max without (pod, method) (
            loadvane_forecast_mean_squared_error{method="last"}
            and ignoring (method, horizon) loadvane_learned_seconds >= 6 * 3600
          )
          > ignoring (horizon) group_left () (instance_signal:loadvane_capacity:max / 1000) ^ 2

      - record: instance_signal_horizon:loadvane_error_over_last:ratio
        expr: |
          max without (pod, method) (
            loadvane_forecast_mean_squared_error and ignoring (horizon) loadvane_shown_method_info
          )
          / instance_signal_horizon:loadvane_last_error:mse

      - record: instance_signal:loadvane_typical_error_15m:ratio
        expr: |
          sqrt(
            instance_signal_horizon:loadvane_error_over_last:ratio * instance_signal_horizon:loadvane_last_error:mse
            and on (horizon) label_replace(vector(1), "horizon", "15m", "", "")
          )
          / ignoring (horizon) instance_signal:loadvane_capacity:max

      - record: job_signal_horizon:loadvane_scored_hosts:count
        expr: count without (instance, node) (instance_signal_horizon:loadvane_last_error:mse)

      # Geometric means of ratios, each kept within a factor of ten: no host counts for more than another.
      - record: job_signal_horizon:loadvane_error_over_last:geomean
        expr: |
          exp(avg without (instance, node) (ln(clamp(instance_signal_horizon:loadvane_error_over_last:ratio, 0.1, 10))))

      - record: job_method_signal_horizon:loadvane_error_over_last:geomean
        expr: |
          exp(avg without (instance, node, pod) (ln(clamp(
            loadvane_forecast_mean_squared_error
            / ignoring (pod, method) group_left () instance_signal_horizon:loadvane_last_error:mse,
            0.1, 10
          ))))

      - record: job_signal_horizon:loadvane_coverage:mean_ratio
        expr: |
          avg without (instance, node, pod) (
            loadvane_forecast_coverage_ratio and ignoring (pod) instance_signal_horizon:loadvane_last_error:mse
          )
