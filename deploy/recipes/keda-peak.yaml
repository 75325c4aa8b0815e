# Scales a Deployment for the peak of its traffic over the next hour. It needs this in the forecaster's settings:
#
#   series:
#     - name: checkout
#       query: sum by (region) (rate(http_requests_total{job="checkout"}[5m]))
#
# Forecast the demand, as here, and not a figure that scaling changes, such as the CPU of a pod.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: checkout
spec:
  scaleTargetRef:
    name: checkout
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        # For each region, the greater of its forecast peak and its present traffic. The second is the entry's own
        # query, so it still works while the forecaster is down.
        query: |
          sum(max by (region) (
            loadvane_series_peak{forecast="checkout", window="1h", quantile="0.9"}
            or sum by (region) (rate(http_requests_total{job="checkout"}[5m]))
          ))
        threshold: "100"  # requests a second for each replica
        ignoreNullValues: "false"  # or missing data would read as no load, and scale down
