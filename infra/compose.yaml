# Paylatch on one machine, paying through the sandbox bank. docs/reference/operations.md says how to start it.
name: paylatch

x-settings: &settings
  PAYLATCH_KAFKA: kafka:9092
  PAYLATCH_PUBLIC_URL: ${PAYLATCH_PUBLIC_URL:-http://localhost:8400}
  PAYLATCH_LOG_LEVEL: ${PAYLATCH_LOG_LEVEL:-info}
  PAYLATCH_METRICS_HOST: 0.0.0.0
  PAYLATCH_METRICS_PORT: "9400"

x-role: &role
  image: paylatch
  pull_policy: never
  environment: *settings
  logging: &rotated {driver: local} # Docker's default driver never deletes a line.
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
    logging: *rotated
    stop_grace_period: 60s
    networks: [inside]
    volumes: [kafka:/var/lib/kafka/data]
    secrets: [kafka_admin]
    command:
      - sh
      - -c
      - |
        password=$$(cat /run/secrets/kafka_admin)
        login="org.apache.kafka.common.security.plain.PlainLoginModule required"
        login="$$login username=\"paylatch-admin\" password=\"$$password\""
        login="$$login user_paylatch-admin=\"$$password\";"
        export KAFKA_LISTENER_NAME_CLIENTS_PLAIN_SASL_JAAS_CONFIG="$$login"
        export KAFKA_LISTENER_NAME_CONTROLLER_PLAIN_SASL_JAAS_CONFIG="$$login"
        exec /etc/kafka/docker/run
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CLIENTS://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENTS://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENTS:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CLIENTS
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN,SCRAM-SHA-512
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_SASL_MECHANISM_CONTROLLER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_CONTROLLER_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_LISTENER_NAME_CLIENTS_SCRAM___SHA___512_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.scram.ScramLoginModule required;
      KAFKA_AUTHORIZER_CLASS_NAME: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      KAFKA_SUPER_USERS: User:paylatch-admin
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
      test: [CMD, bash, -c, 'exec 3<> /dev/tcp/kafka/9092']
      interval: 60s
      start_period: 120s
      start_interval: 3s

  redis:
    image: redis:8-alpine
    user: redis
    logging: *rotated
    # A cache, so it saves nothing.
    command:
      - sh
      - -c
      - |
        reads="+@connection +@transaction +@read"
        exec redis-server - <<END
        save ""
        user default on >$$(cat /run/secrets/redis_password) ~* +@all -@admin
        user gateway on >$$(cat /run/secrets/redis_gateway) ~paylatch[/:]* $$reads -@dangerous (~paylatch:*:purchases:* +set +incrby +del) (~paylatch:*:drafts* +set +lpush +ltrim +expire)
        user views on >$$(cat /run/secrets/redis_views) ~paylatch/* $$reads +@write -@dangerous
        user watch on >$$(cat /run/secrets/redis_watch) ~paylatch:*:watch:* $$reads +@write -@dangerous
        user notify on >$$(cat /run/secrets/redis_notify) ~paylatch:*:webhooks:* $$reads +@write -@dangerous
        END
    restart: unless-stopped
    networks: [inside]
    secrets: [redis_password, redis_gateway, redis_views, redis_watch, redis_notify]

  init:
    <<: *role
    command: [init, --shards, "${PAYLATCH_SHARDS:-4}", --acls, --passwords, /run/secrets]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-admin
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_admin
      PAYLATCH_KAFKA_MECHANISM: PLAIN
      PAYLATCH_TRUSTED_NETWORK: "true" # Lets PLAIN go without TLS, on the inner network.
    secrets:
      [kafka_admin, kafka_auditor, kafka_backup, kafka_finance, kafka_gateway, kafka_intake, kafka_ledger,
       kafka_notary, kafka_notify, kafka_platform, kafka_publisher, kafka_settler, kafka_views, kafka_watch]
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}

  gateway:
    <<: *role
    command: [serve, gateway]
    stop_grace_period: 160s # Above the longest paid request, or its response is lost.
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-gateway
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_gateway
      PAYLATCH_REDIS: redis://gateway@redis:6379/0
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_gateway
      PAYLATCH_HOST: 0.0.0.0
      PAYLATCH_RAILS: /etc/paylatch/rails.yaml
      PAYLATCH_OPERATOR_TOKEN_FILE: /run/secrets/operator_token
      PAYLATCH_WEBHOOK_KEY_FILE: /run/secrets/webhook_key
    secrets: [kafka_gateway, redis_gateway, operator_token, webhook_key, bank_secret]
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
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-ledger
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_ledger
    secrets: [kafka_ledger]
    volumes: [ledger:/data]

  settler:
    <<: *role
    command: [serve, settler]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-settler
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_settler
      PAYLATCH_RAILS: /etc/paylatch/rails.yaml
    secrets: [kafka_settler, bank_secret]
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
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-intake
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_intake
    secrets: [kafka_intake]
    volumes: [intake:/data]

  views:
    <<: *role
    command: [serve, views]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-views
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_views
      PAYLATCH_REDIS: redis://views@redis:6379/0
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_views
    secrets: [kafka_views, redis_views]
    volumes: [views:/data]

  publisher:
    <<: *role
    command: [serve, publisher]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-publisher
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_publisher
      PAYLATCH_MIRRORS: ${PAYLATCH_MIRRORS-json}
      # For a schema registry of your own, add PAYLATCH_SCHEMA_REGISTRY_FILE with its secret,
      # and networks: [inside, outside].
    secrets: [kafka_publisher]
    volumes: [publisher:/data]

  notary:
    <<: *role
    command: [serve, notary]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-notary
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_notary
      PAYLATCH_NOTARY_KEYS: /run/secrets/notary_keys
    secrets: [kafka_notary, notary_keys]
    volumes: [notary:/data]

  notify:
    <<: *role
    command: [serve, notify]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-notify
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_notify
      PAYLATCH_REDIS: redis://notify@redis:6379/0
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_notify
      PAYLATCH_WEBHOOK_KEY_FILE: /run/secrets/webhook_key
    secrets: [kafka_notify, redis_notify, webhook_key]
    volumes: [notify:/data]
    networks: [inside, outside]

  watch:
    <<: *role
    command: [serve, watch]
    environment:
      <<: *settings
      PAYLATCH_KAFKA_USER: paylatch-watch
      PAYLATCH_KAFKA_PASSWORD_FILE: /run/secrets/kafka_watch
      PAYLATCH_REDIS: redis://watch@redis:6379/0
      PAYLATCH_REDIS_PASSWORD_FILE: /run/secrets/redis_watch
    secrets: [kafka_watch, redis_watch]
    volumes: [watch:/data]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    logging: *rotated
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
  kafka_admin: {file: secrets/kafka_admin}
  kafka_auditor: {file: secrets/kafka_auditor}
  kafka_backup: {file: secrets/kafka_backup}
  kafka_finance: {file: secrets/kafka_finance}
  kafka_gateway: {file: secrets/kafka_gateway}
  kafka_intake: {file: secrets/kafka_intake}
  kafka_ledger: {file: secrets/kafka_ledger}
  kafka_notary: {file: secrets/kafka_notary}
  kafka_notify: {file: secrets/kafka_notify}
  kafka_platform: {file: secrets/kafka_platform}
  kafka_publisher: {file: secrets/kafka_publisher}
  kafka_settler: {file: secrets/kafka_settler}
  kafka_views: {file: secrets/kafka_views}
  kafka_watch: {file: secrets/kafka_watch}
  notary_keys: {file: secrets/notary_keys}
  operator_token: {file: secrets/operator_token}
  redis_gateway: {file: secrets/redis_gateway}
  redis_notify: {file: secrets/redis_notify}
  redis_password: {file: secrets/redis_password}
  redis_views: {file: secrets/redis_views}
  redis_watch: {file: secrets/redis_watch}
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
