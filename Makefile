VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.DEFAULT_GOAL := help

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/ticketsift
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ticketsift ./cmd/ticketsift

.PHONY: run
run: build ## Run everything on this machine, with sample tickets
	bin/ticketsift dev

.PHONY: test
test: test-deps ## Run the tests against real NATS, Postgres and PgBouncer
	go test -race ./...

.PHONY: test-browser
test-browser: ## Test the review desk in headless Chromium
	go test -tags browser -run '^TestBrowser' -count 1 ./internal/web

# One package at a time, since each loads a model of its own.
.PHONY: test-model
test-model: ## Run the tests that need a real local model
	go test -tags model -run '^TestModel' -count 1 -p 1 -timeout 60m ./...

.PHONY: soak
soak: build ## Run 200,000 tickets through replicas that are killed at random
	TICKETSIFT_TEST_BINARY=$(CURDIR)/bin/ticketsift go test -tags soak -run Soak -count 1 -v -timeout 30m ./cmd/ticketsift

BENCH ?= .

.PHONY: bench
bench: build ## Measure the figures in docs/performance.md, or those that match BENCH
	TICKETSIFT_TEST_BINARY=$(CURDIR)/bin/ticketsift go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m ./cmd/ticketsift
	go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 20x -timeout 60m ./internal/web

# The tests download Postgres by themselves if it is not installed.
.PHONY: test-deps
test-deps: ## Install PgBouncer if it is missing
	@if command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ]; then exit 0; fi; \
	if command -v brew >/dev/null; then exec brew install pgbouncer; \
	elif command -v apt-get >/dev/null; then install='apt-get install -y --no-install-recommends pgbouncer'; refresh='apt-get update'; \
	elif command -v dnf >/dev/null; then install='dnf install -y pgbouncer'; \
	else echo 'The tests need pgbouncer on PATH: see https://www.pgbouncer.org/install.html' >&2; exit 1; fi; \
	if [ "$$(id -u)" != 0 ]; then echo "The tests need PgBouncer. Run: sudo $$install" >&2; exit 1; fi; \
	$$refresh; DEBIAN_FRONTEND=noninteractive $$install

.PHONY: lint
lint: ## Look for bugs with golangci-lint 2
	golangci-lint run ./...

PLATFORMS ?= linux-amd64 linux-arm64 darwin-arm64
DIST ?= dist

.PHONY: dist
dist: $(PLATFORMS:%=$(DIST)/%/ticketsift) ## Build release archives in dist/
	cd $(DIST) && for platform in $(PLATFORMS); do \
		tar -czf ticketsift-$(VERSION)-$$platform.tar.gz -C $$platform ticketsift -C $(CURDIR) $(wildcard README.md LICENSE) docs || exit; \
	done && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) ticketsift-$(VERSION)-*.tar.gz > SHA256SUMS

.PHONY: image
image: $(DIST)/linux-amd64/ticketsift $(DIST)/linux-arm64/ticketsift ## Push the image to IMAGE=registry/name, without Docker
	@deploy/with-tools crane -- deploy/push-image $(DIST) '$(IMAGE)' '$(VERSION)'

.PHONY: test-deploy
test-deploy: ## Test the chart on a real API server, the alerts, the image and the database roles
	@deploy/with-tools helm kube-apiserver etcd crane docker-compose promtool psql -- \
		go test -tags deploy -count 1 -timeout 30m ./deploy

# Go's cache, and not make, knows whether a binary is stale.
$(DIST)/%/ticketsift: FORCE
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o $@ ./cmd/ticketsift

.PHONY: FORCE
FORCE:
