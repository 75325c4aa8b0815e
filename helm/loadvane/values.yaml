# docs/deployment.md explains the modes. `helm install` refuses keys that are not in values.schema.json.

image:
  # No image is published: build deploy/Containerfile and push it to your own registry.
  repository: localhost/loadvane
  tag: "" # the chart's appVersion by default
  digest: "" # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  imageRegistry: "" # takes the place of every image's own registry

fullnameOverride: ""
commonLabels: {} # on every object and pod
logLevel: info

# Meet the `restricted` pod security level: nothing is mounted from the host and nothing runs as root.
# A new pod then relearns from Prometheus, so prometheus.url is needed.
restricted: false
# Refuse to install into a namespace whose pod security level would reject the pods. Needs `get` on the namespace.
checkNamespace: true

# The exporter, on every node.
node:
  enabled: true
  config: {} # its settings file, such as {interval: 30s}. If you set horizons, keep 15m and 1h for the alerts
  state:
    # What a node has learned is kept in <hostPath>/<namespace>/<release>.
    hostPath: /var/lib/loadvane
    # Kubernetes creates that folder for root, so an init container hands it over. Turn off if you create it yourself.
    chown: true
  # The exporter takes about 60 MiB, and as much again for a few seconds while it warms up from Prometheus.
  # There is no CPU limit, since throttling would delay the samples.
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 192Mi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  maxUnavailable: 10%
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists, effect: NoSchedule}]
  affinity: {}
  priorityClassName: ""

# Forecasts any series in Prometheus, and says when each runs out. Needs prometheus.url, and no rights in the cluster.
forecaster:
  enabled: false
  config: {} # its settings file. Without one it runs every preset that has data
  shards: 1 # pods, each with its part of the series: about one for every 10,000
  # Without a claim, a new pod fetches its history from Prometheus again.
  persistence:
    enabled: false
    storageClass: "" # the cluster's default
    size: 2Gi
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1536Mi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# A small Prometheus that only reads the forecaster's paths. It is a second data source for Grafana, for those who cannot
# add remote_read to their own.
paths:
  enabled: false
  image: docker.io/prom/prometheus:v3.5.0
  remoteRead: {} # added to each remote_read entry, such as basic_auth
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# The job estimator. It runs once `kubernetes.enabled` is set or `volume` is given.
jobs:
  # Learn from the cluster's Jobs and CronJobs, in one pod. Needs prometheus.url, and no rights in the cluster.
  kubernetes:
    enabled: false
    match: "" # which Jobs, such as cluster="eu",namespace=~"etl|reports"
    clusterLabel: cluster
    history: 30d # how far back an empty history is filled
  # The folder with the job logs, as any volume source: {hostPath: {path: /var/log/jobs}}, {nfs: ...},
  # {persistentVolumeClaim: {claimName: logs}}. It is mounted read-only.
  volume: {}
  logs: [.] # files or folders within the volume
  # sidecar: beside each exporter, with its history on the host. central: one pod, with its history on a claim.
  mode: sidecar
  config: {} # its settings file
  # Serve every pod that `web` and `networkPolicy` let connect. If false, a client without a password or a certificate
  # is served only while the logs are readable by all.
  allowAnyone: true
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # The rest is for `central` and `kubernetes` alone.
  persistence:
    # Job logs always get a claim. Without them and without this, a new pod reads its history from Prometheus again.
    enabled: false
    existingClaim: ""
    storageClass: "" # the cluster's default
    size: 2Gi
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Serves the forecasts to Trimaran's scheduler plugins. Needs prometheus.url.
watcher:
  enabled: false
  replicas: 1
  flags: [] # such as --window=1h
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# TLS and authentication for the exporter, the forecaster and the estimator. The watcher has neither, as Trimaran cannot log in.
web:
  tlsSecret: "" # a Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it
  clientCertificates: false # accept only clients with a certificate signed by that ca.crt
  # A Secret with a web-config.yml in exporter-toolkit's format, for basic auth. It replaces the file that the chart
  # writes for the two values above; tlsSecret's files lie beside it.
  configSecret: ""

prometheus:
  # Where the exporter warms up from, and where the forecaster, the watcher and jobs.kubernetes read.
  url: ""
  secret: "" # mounted at /etc/loadvane/prometheus, for the files that `flags` name
  flags: [] # more --prometheus.* flags
  monitor:
    enabled: auto # true, false, or auto: where the Prometheus Operator is installed
    additionalLabels: {} # kube-prometheus-stack needs {release: <its release's name>}
    namespace: ""
    interval: 15s # the rules need 1m or less
    scrapeTimeout: "" # at most the interval; Prometheus's own by default
    sampleLimit: 0
    tlsConfig: {} # made from web.tlsSecret by default
    basicAuth: {}
    relabelings: []
    metricRelabelings: []
  rules:
    enabled: auto # a PrometheusRule; auto: whenever there is a ServiceMonitor
    additionalLabels: {} # on top of the monitor's
    namespace: ""
    # These three also change the rules in the ConfigMap for a plain Prometheus.
    alertLabels: {} # on every alert
    # By alert: enabled, within (its time to the limit), threshold (the first fraction that it compares with), for,
    # labels, annotations or expr. Such as {LoadvaneFilesystemFillingUp: {within: 48h, threshold: 0.8}}.
    alerts: {}
    keepFiringFor: true # turn off before Prometheus 2.42 or Operator 0.66, which do not know keep_firing_for
  grafanaUrl: "" # makes each alert's `dashboard` annotation a link
  # Where your people can read docs/alerts.md. Each alert then links to its entry, as `runbook_url`.
  runbookUrl: ""
  # Without a ServiceMonitor, the Services are annotated with prometheus.io/scrape, and a ConfigMap holds a scrape
  # config and the rules. Turn the annotations off if you use that scrape config.
  annotations: true
  scrapeConfig: {} # added to its jobs for the exporter and the estimator, such as tls_config and basic_auth

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  from: [] # NetworkPolicy peers that may connect: Prometheus, and whoever uses the APIs

podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
  # supplementalGroups: [4]  # a group that may read the job logs
containerSecurityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

test:
  hostAliases: [] # for `helm test` on a cluster without DNS
