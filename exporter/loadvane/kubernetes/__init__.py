"""What a Prometheus knows of a Kubernetes cluster, from cAdvisor and kube-state-metrics."""
