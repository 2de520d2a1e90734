# Two nodes on one Postgres, with a relay and monitoring. docs/deployment.md shows how to write .env.
name: berth

x-environment: &environment
  BERTH_DATABASE_URL: postgres://berth:${POSTGRES_PASSWORD:?set it in .env}@postgres/berth
  BERTH_MASTER_KEY: ${BERTH_MASTER_KEY:?set it in .env}
  BERTH_ADMIN_TOKEN: ${BERTH_ADMIN_TOKEN:?set it in .env}
  # For the relay, whose address Docker picks from these. Only the stack and this machine can reach the nodes.
  BERTH_TRUSTED_PROXY: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-berth: &berth
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the drain's 25 s.
  stop_grace_period: 35s

x-node: &node
  <<: *berth
  depends_on:
    postgres:
      condition: service_healthy

services:
  berth-1:
    <<: *node
    environment:
      <<: *environment
      BERTH_PUBLIC_URL: http://localhost:7400
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]
    volumes: ["berth-1:/var/lib/berth"]

  berth-2:
    <<: *node
    environment:
      <<: *environment
      BERTH_PUBLIC_URL: http://localhost:7410
    ports: ["127.0.0.1:7410:7400", "127.0.0.1:7411:7401"]
    volumes: ["berth-2:/var/lib/berth"]

  # It has an image of its own and depends on nothing, so that building or replacing a node leaves it running.
  relay:
    <<: *berth
    command: [relay]
    environment:
      BERTH_LISTEN: 0.0.0.0:7410
      BERTH_METRICS_LISTEN: 0.0.0.0:7412
      BERTH_UPSTREAM: http://berth-1:7400,http://berth-2:7400
    ports: ["127.0.0.1:7420:7410"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that initialises the database does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=berth]
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../../ops/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../ops/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./targets.yml:/etc/prometheus/targets.yml:ro
      - ./relay-targets.yml:/etc/prometheus/relay-targets.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/berth.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/berth.yml:ro
      - ../../ops/grafana/dashboards:/etc/grafana/dashboards:ro

  jaeger:
    image: jaegertracing/jaeger:2.9.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

volumes:
  berth-1:
  berth-2:
  postgres:
  prometheus:
