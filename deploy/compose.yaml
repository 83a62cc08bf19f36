# docker compose -f deploy/compose.yaml up --build
# Then open http://127.0.0.1:3000 to watch two months of flights go by in about half an hour.
name: streamconf

x-streamconf: &streamconf
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    STREAMCONF_KAFKA_BROKERS: kafka:19092
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      retries: 12

  topics:
    <<: *streamconf
    command: [topics, --config, /data/flights.toml, --partitions, "4"]
    volumes: ["../replay_data:/data:ro"]
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *streamconf
    # The learner's stored state is signed, with a key that is drawn on the first start.
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        test -s state-key || python -c 'import secrets; print(secrets.token_hex())' > state-key
        export STREAMCONF_STATE_KEY="$$(cat state-key)"
        exec streamconf serve --config /data/flights.toml
    volumes: ["../replay_data:/data:ro", "worker:/var/lib/streamconf"]
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=3)
      interval: 10s
      start_period: 120s
    depends_on:
      topics: {condition: service_completed_successfully}

  flights:
    <<: *streamconf
    command: [publish, /data/flights.csv.gz, --config, /data/flights.toml, --rate, "60"]
    volumes: ["../replay_data:/data:ro"]
    init: true
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    # There is no account, and so no password: whoever is on this machine may look.
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/streamconf.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/streamconf.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/streamconf.yml:ro
      - ./grafana/dashboard.json:/etc/dashboards/streamconf.json:ro
    depends_on: [prometheus]

volumes:
  kafka:
  worker:
  prometheus:
