# prometheus-adapter's configuration for hpa-peak.yaml; in its Helm chart, the list goes under rules.external.
# It needs the forecaster's entry that keda-peak.yaml shows.
externalRules:
  - seriesQuery: http_requests_total{job="checkout"}  # not the forecast, or the metric would vanish with the forecaster
    resources:
      namespaced: false  # the entry's series have no namespace, so the autoscaler's must not become a matcher
    name:
      as: checkout_requests_ahead
    # For each region, the greater of its forecast peak and its present traffic.
    # The autoscaler's matchers come last, since there may be none.
    metricsQuery: |
      sum(max by (region) (
        loadvane_series_peak{forecast="checkout", window="1h", quantile="0.9", <<.LabelMatchers>>}
        or sum by (region) (rate(http_requests_total{job="checkout", <<.LabelMatchers>>}[5m]))
      ))
