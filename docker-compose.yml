# Run deploy/make-env.sh once, then `docker compose up`. See docs/deployment.md.
name: sayagain

x-environment: &environment
  SAYAGAIN_REDIS_URL: redis://default:${SAYAGAIN_REDIS_PASSWORD:?run deploy/make-env.sh}@redis:6379
  SAYAGAIN_METRICS_HOST: 0.0.0.0
  SAYAGAIN_METRICS_PORT: "9100"
  SAYAGAIN_LIVE_DEADLINE_S: ${SAYAGAIN_LIVE_DEADLINE_S:-}
  SAYAGAIN_FILE_DEADLINE_S: ${SAYAGAIN_FILE_DEADLINE_S:-}
  SAYAGAIN_VOTE_DEADLINE_S: ${SAYAGAIN_VOTE_DEADLINE_S:-}
  SAYAGAIN_WINDOW: ${SAYAGAIN_WINDOW:-}
  SAYAGAIN_LOG_LEVEL: ${SAYAGAIN_LOG_LEVEL:-}

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-worker: &worker
  <<: *service
  # Each `up` builds from this checkout, so a pull takes effect. The images differ only in name.
  build: {context: ., dockerfile: deploy/Dockerfile}
  pull_policy: build
  init: true
  environment: *environment
  volumes: ["compiled:/var/cache/sayagain"]
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, sayagain, health]
    interval: 30s
    timeout: 10s
    start_period: 120s

services:
  redis:
    <<: *service
    image: redis:8.12.0-alpine
    user: redis
    command:
      - redis-server
      - --requirepass
      - ${SAYAGAIN_REDIS_PASSWORD:?run deploy/make-env.sh}
      - --maxmemory
      - ${SAYAGAIN_REDIS_MEMORY_MB:-1024}mb
      - --maxmemory-policy
      - noeviction
      - --appendonly
      - "yes"
      - --appendfsync
      - everysec
      - --auto-aof-rewrite-min-size
      - 256mb
      # A power cut can leave zeros in place of the last seconds of writes.
      - --aof-load-corrupt-tail-max-size
      - "67108864"
      - --rdbcompression
      - "no"
      - --save
      - ""
    environment:
      REDISCLI_AUTH: ${SAYAGAIN_REDIS_PASSWORD:?run deploy/make-env.sh}
    # Not 6379, where the machine may run a Redis of its own.
    ports: ["127.0.0.1:${SAYAGAIN_REDIS_PORT:-8379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s

  capture: {<<: *worker, command: [sayagain, worker, capture]}
  endpoint: {<<: *worker, command: [sayagain, worker, endpoint]}
  features: {<<: *worker, command: [sayagain, worker, features]}
  ccp: {<<: *worker, command: [sayagain, worker, ccp]}
  dtw: {<<: *worker, command: [sayagain, worker, dtw]}
  gmm: {<<: *worker, command: [sayagain, worker, gmm]}
  hmm: {<<: *worker, command: [sayagain, worker, hmm]}
  hybrid: {<<: *worker, command: [sayagain, worker, hybrid]}
  kohonen: {<<: *worker, command: [sayagain, worker, kohonen]}
  # These two are idle, and load nothing, until a vocabulary has several speakers or typed commands.
  encoder: {<<: *worker, command: [sayagain, worker, encoder]}
  text: {<<: *worker, command: [sayagain, worker, text]}
  vote: {<<: *worker, command: [sayagain, worker, vote]}

  trainer:
    <<: *worker
    command: [sayagain, worker, trainer]
    environment:
      <<: *environment
      SAYAGAIN_HOME: /var/lib/sayagain
      SAYAGAIN_REWRITE_S: "300"
      # The trainer alone fetches pretrained models. The voters get them through Redis.
      SAYAGAIN_MODELS: /var/lib/sayagain-models/models
      SAYAGAIN_MODELS_FROM: ${SAYAGAIN_MODELS_FROM:+/mnt/models}
      HF_HOME: /var/lib/sayagain-models/hub
      HF_ENDPOINT:
    volumes:
      - compiled:/var/cache/sayagain
      - home:/var/lib/sayagain
      - models:/var/lib/sayagain-models
      # A mount cannot be optional, so with no folder named a volume stands in, and is not read.
      - ${SAYAGAIN_MODELS_FROM:-models}:/mnt/models:ro

  gateway:
    <<: *worker
    command: [sayagain, worker, gateway]
    environment:
      <<: *environment
      SAYAGAIN_HOST: 0.0.0.0
      SAYAGAIN_PORT: "8750"
      SAYAGAIN_TOKEN: ${SAYAGAIN_TOKEN:?run deploy/make-env.sh}
    # A range such as 8750-8753 lets it run as replicas.
    ports: ["${SAYAGAIN_HOST:-127.0.0.1}:${SAYAGAIN_PORT:-8750}:8750"]

  outlets:
    <<: *worker
    profiles: [outlets]
    command: [sayagain, worker, outlets]
    # So that `localhost` in a URL is this machine. From any other network, a broker that listens only on
    # loopback cannot be reached by any name.
    network_mode: host
    environment:
      <<: *environment
      SAYAGAIN_REDIS_URL: redis://default:${SAYAGAIN_REDIS_PASSWORD:?run deploy/make-env.sh}@127.0.0.1:${SAYAGAIN_REDIS_PORT:-8379}
      SAYAGAIN_METRICS_HOST: 127.0.0.1
      SAYAGAIN_METRICS_PORT: ${SAYAGAIN_OUTLETS_METRICS_PORT:-0}
      SAYAGAIN_MQTT_URL: ${SAYAGAIN_MQTT_URL:-}
      SAYAGAIN_MQTT_DISCOVERY: ${SAYAGAIN_MQTT_DISCOVERY:-}
      SAYAGAIN_WEBHOOK_URL: ${SAYAGAIN_WEBHOOK_URL:-}

  wyoming:
    <<: *worker
    profiles: [wyoming]
    command: [sayagain, worker, wyoming]
    environment:
      <<: *environment
      SAYAGAIN_WYOMING_HOST: 0.0.0.0
      SAYAGAIN_WYOMING_PORT: "10300"
      SAYAGAIN_WYOMING_ANNOUNCE: "off"  # Multicast does not leave a container's network.
      SAYAGAIN_WYOMING_WAKE: ${SAYAGAIN_WYOMING_WAKE:-}
      SAYAGAIN_WYOMING_VOCAB: ${SAYAGAIN_WYOMING_VOCAB:-}
    ports: ["${SAYAGAIN_WYOMING_HOST:-127.0.0.1}:${SAYAGAIN_WYOMING_PORT:-10300}:10300"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      # By default any web page could read it.
      - --web.cors.origin=http://127\.0\.0\.1:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
      interval: 30s

  grafana:
    <<: *service
    image: grafana/grafana:13.3.2
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-env.sh}
      # Left alone, Grafana downloads plugins as it starts, and calls its makers.
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pipeline.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
      interval: 30s

volumes:
  home:  # the recordings: the one to back up
  compiled:
  models:
  redis:
  prometheus:
  grafana:
