# Moves pods off the nodes that will be busy over the next hour.
# If your Prometheus holds several clusters, add this one's matcher to each selector, such as cluster="eu".
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - source: Prometheus
    prometheus:
      url: https://prometheus:9090  # descheduler 0.33 refuses http
profiles:
  - name: loadvane
    plugins:
      balance:
        enabled: [LowNodeUtilization]
    pluginConfig:
      - name: LowNodeUtilization
        args:
          thresholds:
            MetricResource: 30
          targetThresholds:
            MetricResource: 70
          metricsUtilization:
            source: Prometheus
            prometheus:
              # One missing node, or one value outside 0 to 1, fails the whole pass. So a node without a forecast
              # gets its present load, and one whose exporter is down gets 0.5, which neither gives nor takes pods.
              query: |
                max by (instance) (label_replace(
                  clamp(1 - (
                    max by (instance, node) (loadvane_window_mean{signal="cpu_idle", window="1h"})
                    or max by (instance, node) (cpu_idle)
                    or max by (instance, node) (
                      up{job="loadvane"} or up and on (job, instance) last_over_time(cpu_idle[1d])
                    ) * 0 + 0.5
                  ), 0, 1),
                  "instance", "$1", "node", "(.+)"
                ))
