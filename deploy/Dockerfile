# From the repository's root: docker build -f deploy/Dockerfile -t berth:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin berth && cp target/release/berth /berth

FROM debian:bookworm-slim
# The roots are for plugins' HTTPS requests, OAuth issuers, Postgres and the trace collector.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/berth --shell /usr/sbin/nologin berth \
    && install -d -o berth -g berth -m 0700 /var/lib/berth
COPY --from=build /berth /usr/local/bin/berth
COPY LICENSE /usr/share/doc/berth/

# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
ENV BERTH_DATA_DIR=/var/lib/berth \
    BERTH_LISTEN=0.0.0.0:7400 \
    BERTH_ADMIN_LISTEN=0.0.0.0:7401 \
    BERTH_METRICS_LISTEN=0.0.0.0:7402 \
    BERTH_LOG_FORMAT=json
VOLUME /var/lib/berth
EXPOSE 7400 7400/udp 7401 7402

# Bash asks, so that the image needs no HTTP client.
HEALTHCHECK --interval=10s --timeout=3s --start-period=60s \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${BERTH_METRICS_LISTEN##*:} && printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [ \"$status\" = 200 ]"]
ENTRYPOINT ["berth"]
CMD ["serve"]
