apiVersion: v2
name: loadvane
description: Forecasts of what nodes will have free and what jobs will need, with alert rules and dashboards
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [prometheus, exporter, forecasting, capacity]
