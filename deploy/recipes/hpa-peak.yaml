# Scales a Deployment for the peak of its traffic over the next hour. It needs prometheus-adapter-peak.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: checkout
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: checkout
  minReplicas: 2
  maxReplicas: 50
  metrics:
    - type: External
      external:
        metric:
          name: checkout_requests_ahead
          selector:  # only labels that the entry's query keeps; leave it out for all regions
            matchLabels:
              region: north
        target:
          type: AverageValue
          averageValue: "100"  # requests a second for each replica
