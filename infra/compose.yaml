# Paylatch on one machine, paying through the sandbox bank. docs/operations.md says how to start it.
name: paylatch

x-settings: &settings
  PAYLATCH_KAFKA: kafka:9092
  PAYLATCH_REDIS: redis://redis:6379/0
  PAYLATCH_PUBLIC_URL: ${PAYLATCH_PUBLIC_URL:-http://localhost:8400}
  PAYLATCH_LOG_LEVEL: ${PAYLATCH_LOG_LEVEL:-info}
  PAYLATCH_METRICS_HOST: 0.0.0.0
  PAYLATCH_METRICS_PORT: "9400"

x-role: &role
  image: paylatch
  pull_policy: never
  environment: *settings
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  stop_grace_period: 30s # Above a rail's timeout_s, or a call in flight becomes unknown.
  networks: [inside]
  depends_on:
    init: {condition: service_completed_successfully}
    kafka: {condition: service_healthy}
    redis: {condition: service_started}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 60s
    networks: [inside]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1" # No replica stands in for the disk.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:9092
      interval: 60s
      start_period: 120s
      start_interval: 3s

  redis:
    image: redis:8-alpine
    user: redis
    # A cache, so it saves nothing.
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$(cat /run/secrets/redis_password)"']
    restart: unless-stopped
    networks: [inside]
    secrets: [redis_password]

  init:
    <<: *role
    command: [init, --shards, "${PAYLATCH_SHARDS:-4}"]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}

  gateway:
    <<: *role
    command: [serve, gateway]
    environment:
      <<: *settings
      PAYLATCH_HOST: 0.0.0.0
      PAYLATCH_RAILS: /etc/paylatch/rails.yaml
      PAYLATCH_OPERATOR_TOKEN_FILE: /run/secrets/operator_token
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_password
      PAYLATCH_WEBHOOK_KEY_FILE: /run/secrets/webhook_key
    secrets: [operator_token, redis_password, webhook_key, bank_secret]
    volumes: [gateway:/data, ./rails.yaml:/etc/paylatch/rails.yaml:ro]
    networks: [inside, outside]
    ports: ["127.0.0.1:8400:8400"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8400/readyz')"]
      interval: 10s
      start_period: 60s

  ledger:
    <<: *role
    command: [serve, ledger]
    volumes: [ledger:/data]

  settler:
    <<: *role
    command: [serve, settler]
    environment:
      <<: *settings
      PAYLATCH_RAILS: /etc/paylatch/rails.yaml
    secrets: [bank_secret]
    volumes: [./rails.yaml:/etc/paylatch/rails.yaml:ro]
    # The sandbox bank listens only on loopback, so the settler shares its network.
    # With real rails, remove the bank and network_mode, and give networks: [inside, outside].
    network_mode: service:bank
    networks: []
    depends_on: # It stops first, so the ledger hears how its last calls ended.
      ledger: {condition: service_started}

  bank:
    <<: *role
    entrypoint: [sh, -c, 'PAYLATCH_BANK_SECRET=$$(cat /run/secrets/bank_secret) exec paylatch serve bank']
    environment:
      PAYLATCH_BANK_PORT: "8401"
    secrets: [bank_secret]
    volumes: [bank:/data]
    networks:
      inside: {aliases: [settler]}

  intake:
    <<: *role
    command: [serve, intake]
    volumes: [intake:/data]

  views:
    <<: *role
    command: [serve, views]
    environment: &with-redis
      <<: *settings
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_password
    secrets: [redis_password]
    volumes: [views:/data]

  publisher:
    <<: *role
    command: [serve, publisher]
    volumes: [publisher:/data]

  notary:
    <<: *role
    command: [serve, notary]
    environment:
      <<: *settings
      PAYLATCH_NOTARY_KEYS: /run/secrets/notary_keys
    secrets: [notary_keys]
    volumes: [notary:/data]

  notify:
    <<: *role
    command: [serve, notify]
    environment:
      <<: *with-redis
      PAYLATCH_WEBHOOK_KEY_FILE: /run/secrets/webhook_key
    secrets: [redis_password, webhook_key]
    volumes: [notify:/data]
    networks: [inside, outside]

  watch:
    <<: *role
    command: [serve, watch]
    environment: *with-redis
    secrets: [redis_password]
    volumes: [watch:/data]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    networks: [inside]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

networks:
  inside: {internal: true}
  outside: {}

secrets:
  bank_secret: {file: secrets/bank_secret}
  notary_keys: {file: secrets/notary_keys}
  operator_token: {file: secrets/operator_token}
  redis_password: {file: secrets/redis_password}
  webhook_key: {file: secrets/webhook_key}

volumes:
  bank:
  gateway:
  intake:
  kafka:
  ledger:
  notary:
  notify:
  prometheus:
  publisher:
  views:
  watch:
