# prometheus-adapter's configuration; in its Helm chart, the list goes under rules.external.
# An autoscaler reads `loadvane_busy_cores_ahead` as an External metric, and chooses the nodes by its selector.
externalRules:
  - seriesQuery: loadvane_window_mean{signal="cpu_idle", window="15m"}
    resources:
      namespaced: false  # nodes have no namespace, so the autoscaler's must not become a matcher
    name:
      as: loadvane_busy_cores_ahead
    # The autoscaler's matchers come last, since there may be none.
    metricsQuery: |
      sum(
        (1 - max by (instance) (<<.Series>>{signal="cpu_idle", window="15m", <<.LabelMatchers>>}))
        * max by (instance) (loadvane_cpus)
      )
