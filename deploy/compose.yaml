# One host: NATS, Postgres, a worker and the review desk. docs/deploy.md says what .env needs.
#   docker compose --env-file .env -f deploy/compose.yaml up --build --detach
name: ticketsift

x-ticketsift: &ticketsift
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: ../.env
  environment:
    NATS_URL: nats://nats:4222
    DATABASE_URL: postgres://ticketsift@postgres:5432/ticketsift?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    TICKETSIFT_HTTP_ADDR: ":8080"
    TICKETSIFT_METRICS_ADDR: ":9090"
    GOMEMLIMIT: 614MiB
  depends_on: [nats, postgres]
  restart: unless-stopped
  stop_grace_period: 165s # the default drain of 2 minutes, and the steps around it
  mem_limit: 768m
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  worker:
    <<: *ticketsift
    command: [worker]

  serve:
    <<: *ticketsift
    command: [serve]
    ports: ["127.0.0.1:8080:8080"]

  nats:
    image: nats:2-alpine
    command: [--config, /etc/nats/ticketsift.conf]
    configs: [{source: nats, target: /etc/nats/ticketsift.conf}]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: ticketsift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

configs:
  nats:
    content: |
      authorization { token: "${TICKETSIFT_NATS_TOKEN:?set it in .env}" }
      # With one server, only fsync keeps a confirmed ticket through a power cut.
      jetstream { store_dir: "/data", sync_interval: always }

volumes:
  nats:
  postgres:
