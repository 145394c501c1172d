# From the project's root: docker build -f deploy/docker/Dockerfile -t weir:0.1.0 .

FROM swift:6.3-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    g++ libcurl4-openssl-dev libdeflate-dev libisal-dev libmaxminddb-dev libsqlite3-dev libssl-dev \
    libcctz-dev libsnappy-dev libsystemd-dev libtomlplusplus-dev libuv1-dev libxxhash-dev libyajl-dev zlib1g-dev
WORKDIR /src
COPY Package.swift Package.swift
COPY Sources Sources
COPY Tests Tests
RUN swift build -c release --static-swift-stdlib --product weir \
    && strip --strip-debug -o /weir .build/release/weir

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends \
    ca-certificates libcurl4 libdeflate0 libisal2 libmaxminddb0 libsqlite3-0 libssl3 libstdc++6 \
    libcctz2 libsnappy1v5 libsystemd0 libtomlplusplus3 libuv1 libyajl2 tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 8186 -g 8186 /var/lib/weir
COPY --from=build /weir /usr/bin/weir
USER 8186:8186
# Mount weir.toml here, where every weir command looks for it.
WORKDIR /etc/weir
VOLUME /var/lib/weir
EXPOSE 8186 8187
ENTRYPOINT ["weir"]
CMD ["serve", "--config", "/etc/weir/weir.toml"]
