# prometheus-adapter's configuration; in its Helm chart, the list goes under rules.external.
# An autoscaler reads `loadvane_busy_cores_ahead` as an External metric, and chooses the nodes by its selector.
externalRules:
  - seriesQuery: cpu_idle  # not the forecast, or the metric would not exist while no node has one
    resources:
      namespaced: false  # nodes have no namespace, so the autoscaler's must not become a matcher
    name:
      as: loadvane_busy_cores_ahead
    # A node without a forecast counts with its present load, and one whose exporter is down with its last.
    # The autoscaler's matchers come last, since there may be none.
    metricsQuery: |
      sum(
        (
          1 - (
            max by (cluster, instance) (loadvane_window_mean{signal="cpu_idle", window="15m", <<.LabelMatchers>>})
            or max by (cluster, instance) (cpu_idle{<<.LabelMatchers>>})
            or max by (cluster, instance) (last_over_time(cpu_idle{<<.LabelMatchers>>}[1d]) and up == 0)
          )
        )
        * max by (cluster, instance) (last_over_time(loadvane_cpus[1d]))
      )
