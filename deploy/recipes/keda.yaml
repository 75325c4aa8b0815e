# Scales a Deployment by the cores that its nodes will keep busy over the next 15 minutes.
# Add matchers that choose those nodes to each selector, such as pool="web".
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: web
spec:
  scaleTargetRef:
    name: web
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        # A node without a forecast counts with its present load, and one whose exporter is down with its last.
        query: |
          sum(
            (
              1 - (
                max by (cluster, instance) (loadvane_window_mean{signal="cpu_idle", window="15m"})
                or max by (cluster, instance) (cpu_idle)
                or max by (cluster, instance) (last_over_time(cpu_idle[1d]) and up == 0)
              )
            )
            * max by (cluster, instance) (last_over_time(loadvane_cpus[1d]))
          )
        threshold: "2"  # busy cores for each replica
        ignoreNullValues: "false"  # or missing data would read as no load, and scale down
