# Flagline with a Kafka and a Redis of its own, on one machine. Ports are open to that machine only.
name: flagline

x-flagline: &flagline
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 512m
  stop_grace_period: 45s
  # The folder, not the file: an editor replaces a file, and its mount would keep the old one.
  volumes: ["./config:/etc/flagline:ro"]

x-kafka-settings: &kafka-settings
  FLAGLINE_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  FLAGLINE_KAFKA__DECISIONS_TOPIC: decisions
  FLAGLINE_KAFKA__REVIEW_TOPIC: review

services:
  worker:
    <<: *flagline
    command: [run, --config, /etc/flagline/flagline.toml]
    environment:
      <<: *kafka-settings
      FLAGLINE_REDIS__URL: redis://redis:6379/0
      FLAGLINE_MONITORING__HOST: 0.0.0.0
      FLAGLINE_MONITORING__PORT: "9464"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      start_period: 30s
    depends_on:
      topics: { condition: service_completed_successfully }
      redis: { condition: service_healthy }

  http:
    <<: *flagline
    command: [serve, --config, /etc/flagline/flagline.toml]
    environment:
      <<: *kafka-settings
      FLAGLINE_SERVE__HOST: 0.0.0.0
      FLAGLINE_SERVE__API_KEYS: ${API_KEY:?set API_KEY to a long random string}
    ports: ["127.0.0.1:8080:8080"]
    networks:
      default:
        aliases: [flagline.internal]  # Coral's settings refuse a host name without a dot
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      start_period: 30s

  desk:
    <<: *flagline
    command: [desk, --config, /etc/flagline/flagline.toml]
    environment:
      <<: *kafka-settings
      FLAGLINE_DESK__HOST: 0.0.0.0
      FLAGLINE_DESK__DATABASE: sqlite:////var/lib/flagline/flagline.db
    ports: ["127.0.0.1:8090:8090"]
    volumes: ["./config:/etc/flagline:ro", "desk:/var/lib/flagline"]
    mem_limit: 768m
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8090/healthz')"]
      start_period: 30s
    depends_on:
      topics: { condition: service_completed_successfully }

  kafka:
    image: &kafka-image apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  topics:
    image: *kafka-image
    entrypoint: [sh, -ec]
    command:
      - |
        create="/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists"
        $$create --topic comments --partitions 6
        $$create --topic flags --partitions 6
        $$create --topic review --partitions 1
        $$create --topic comments.dead --partitions 1
        # Decisions are the labels that `flagline train` learns from, so they never expire.
        $$create --topic decisions --partitions 1 --config retention.ms=-1
    depends_on:
      kafka: { condition: service_healthy }

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # An evicted or lost receipt would let a redelivered comment count twice.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  desk:
  kafka:
  redis:
