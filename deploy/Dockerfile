# From the repository's root: docker build -f deploy/Dockerfile -t ticketsift .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
ENV GOTOOLCHAIN=auto
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/root/.cache/go-build \
    make dist/linux-$TARGETARCH/ticketsift VERSION=$VERSION && \
    install -D -t /image dist/linux-$TARGETARCH/ticketsift && \
    install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt && \
    mkdir -m 1777 /image/tmp

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.version=$VERSION
COPY --from=build /image /
USER 65532:65532
ENV TICKETSIFT_HTTP_ADDR=:8080
ENV TICKETSIFT_METRICS_ADDR=:9090
ENTRYPOINT ["/ticketsift"]
CMD ["worker"]
