# One machine's forecasts, with Prometheus and Grafana. All ports are on loopback, as nothing here asks for a password.
#
#   docker compose up -d                                        # Grafana is at http://127.0.0.1:3000
#   JOB_LOGS=/var/log/jobs docker compose --profile jobs up -d  # with the job estimator
name: loadvane

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-loadvane: &loadvane
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Containerfile}

services:
  node:
    <<: *loadvane
    mem_limit: 192m
    ports: ["127.0.0.1:19876:19876"]
    volumes: ["node:/var/lib/loadvane"]

  forecaster:
    <<: *loadvane
    command:
      - forecaster
      - --prometheus.url=http://prometheus:9090
      - --web.listen-address=:19879
    mem_limit: 1536m
    ports: ["127.0.0.1:19879:19879"]
    volumes: ["forecaster:/var/lib/loadvane"]

  # Gives the forecaster this machine's disks and memory.
  node-exporter:
    <<: *confined
    image: docker.io/prom/node-exporter:v1.9.1
    command: [--path.rootfs=/host]
    pid: host
    ports: ["127.0.0.1:9100:9100"]
    volumes: ["/:/host:ro,rslave"]

  jobs:
    <<: *loadvane
    profiles: [jobs]
    # Clients in other containers cannot be told apart. Every user of this machine can read what Prometheus has, too.
    command: [jobs, serve, /logs, "--web.listen-address=:19877", --web.allow-anyone]
    mem_limit: 512m
    ports: ["127.0.0.1:19877:19877"]
    volumes:
      - jobs:/var/lib/loadvane
      - {type: bind, source: "${JOB_LOGS:-./logs}", target: /logs, read_only: true}

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../rules:/etc/prometheus/rules:ro

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/loadvane/dashboards/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/loadvane.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/loadvane.yml:ro
      - ../../dashboards:/etc/loadvane/dashboards:ro

volumes:
  node:
  forecaster:
  jobs:
  prometheus:
  grafana:
