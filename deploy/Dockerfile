# From the repository's root: docker build -f deploy/Dockerfile --target ingest -t hookwell-ingest .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked -p hookwell-ingest -p hookwell-processor -p hookwell \
    && mkdir /out && cp target/release/hookwell target/release/hookwell-ingest target/release/hookwell-processor /out

# No shell and no package manager; it has glibc and the usual certificate authorities.
FROM gcr.io/distroless/cc-debian12:nonroot AS base
USER 65532:65532
ENV HOOKWELL_CONFIG=/etc/hookwell/config/hookwell.toml

FROM base AS ingest
COPY --from=build /out/hookwell-ingest /usr/local/bin/
EXPOSE 8080 9090
ENTRYPOINT ["hookwell-ingest"]

FROM base AS processor
COPY --from=build /out/hookwell-processor /usr/local/bin/
EXPOSE 8081 9091
ENTRYPOINT ["hookwell-processor"]

FROM base AS cli
COPY --from=build /out/hookwell /usr/local/bin/
ENTRYPOINT ["hookwell"]
